"""Mean Jaccard distances between items' attribute sets and those of a history."""

import numpy as np

from ppnw_lib._kernels.compiling import compiled

# A history is padded to whole vector instructions.
_LANES = 16


@compiled(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
def fill_jaccard_distances(
    distances: np.ndarray,
    n_features: int,
    item_starts: np.ndarray,
    features: np.ndarray,
    history_starts: np.ndarray,
    members: np.ndarray,
    owners: np.ndarray,
    items: np.ndarray,
) -> None:
    zero, one = np.float32(0), np.float32(1)
    # The history's own features get rows of ``holders`` from 1 up. Row 0 stands for all the others.
    row_of = np.zeros(n_features, np.uint32)
    for row, owner in enumerate(owners):
        history = members[history_starts[owner] : history_starts[owner + 1]]
        if len(history) == 0:
            continue
        width, used = -(-len(history) // _LANES) * _LANES, 0
        for member in history:
            for feature in features[item_starts[member] : item_starts[member + 1]]:
                if row_of[feature] == 0:
                    used += 1
                    row_of[feature] = used
        holders = np.zeros((used + 1, width), np.float32)
        sizes, shared = np.zeros(width, np.float32), np.zeros(width, np.float32)
        for place, member in enumerate(history):
            for feature in features[item_starts[member] : item_starts[member + 1]]:
                holders[row_of[feature], place] = 1
                sizes[place] += 1

        for column in range(items.shape[1]):
            first, end = item_starts[items[row, column]], item_starts[items[row, column] + 1]
            for entry in range(first, end):
                held = row_of[features[entry]]
                if held:
                    for place in range(width):
                        shared[place] += holders[held, place]
            size, similarity = max(np.float32(end - first), one), zero
            for place in range(width):
                similarity += shared[place] / (sizes[place] + size - shared[place])
            for place in range(width):
                shared[place] = zero
            distances[row, column] = 1 - similarity / len(history)

        for member in history:
            for feature in features[item_starts[member] : item_starts[member + 1]]:
                row_of[feature] = 0
