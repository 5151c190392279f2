"""Item-to-item scores for shortlisted pairs only, so that their cost does not grow with the catalogue."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib._kernels.compiling import compiled


def add_neighbour_scores(
    scores: np.ndarray, history: csr_array, weights: np.ndarray, neighbours: csr_array, items: np.ndarray
) -> None:
    """``scores[u, c, p] += Σ weights[e, p] · neighbours[h, items[u, c]]`` over the entries e, of item h, in row u.

    ``items`` is negative in the padding.
    """
    rows = (array.astype(np.int32, copy=False) for array in (history.indptr, history.indices))
    links = (array.astype(np.int32, copy=False) for array in (neighbours.indptr, neighbours.indices))
    _add(scores, *rows, weights, *links, neighbours.data, items, np.zeros(neighbours.shape[1], np.int32))


@compiled()
def _add(
    scores: np.ndarray,
    starts: np.ndarray,
    owned: np.ndarray,
    weights: np.ndarray,
    link_starts: np.ndarray,
    linked: np.ndarray,
    strengths: np.ndarray,
    items: np.ndarray,
    slots: np.ndarray,
) -> None:
    # Slot 0 takes the sums of the items that are not shortlisted, which spares the inner loop a branch.
    sums = np.zeros((items.shape[1] + 1, weights.shape[1]), np.float32)
    for user in range(len(items)):
        for column, item in enumerate(items[user]):
            if item >= 0:
                slots[item] = column + 1
        for entry in range(starts[user], starts[user + 1]):
            for link in range(np.uint64(link_starts[owned[entry]]), np.uint64(link_starts[owned[entry] + 1])):
                slot = np.uint64(slots[np.uint64(linked[link])])
                if slot:
                    for profile in range(weights.shape[1]):
                        sums[slot, profile] += weights[entry, profile] * strengths[link]
        for column, item in enumerate(items[user]):
            slots[item] = 0
            for profile in range(weights.shape[1]):
                scores[user, column, profile] += sums[column + 1, profile]
                sums[column + 1, profile] = 0
