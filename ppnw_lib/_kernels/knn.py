"""KNN's sums over each item's most similar raters, one user at a time."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib._kernels.compiling import compiled


def neighbour_offsets(
    user_idx: np.ndarray, by_user: csr_array, by_item: csr_array, residuals: np.ndarray, neighbours: int
) -> np.ndarray:
    """For the given users and every item, the similarity-weighted mean residual of its nearest raters."""
    offsets = np.zeros((len(user_idx), by_user.shape[1]), np.float32)
    # Unsigned indices spare the compiled loops a check for negative ones.
    rows, columns = ((m.indptr.astype(np.uint64), m.indices.astype(np.uint32), m.data) for m in (by_user, by_item))
    _fill(offsets, user_idx.astype(np.int64), *rows, *columns, residuals, neighbours)
    return offsets


@compiled(error_model="numpy")
def _fill(
    offsets: np.ndarray,
    users: np.ndarray,
    user_starts: np.ndarray,
    items: np.ndarray,
    user_ratings: np.ndarray,
    item_starts: np.ndarray,
    raters: np.ndarray,
    item_ratings: np.ndarray,
    residuals: np.ndarray,
    neighbours: int,
) -> None:
    n_users, n_items = len(user_starts) - 1, len(item_starts) - 1
    for row, user in enumerate(users):
        shared, squares = np.zeros(n_users), np.zeros(n_users)
        for own in range(user_starts[user], user_starts[user + 1]):
            for other in range(item_starts[items[own]], item_starts[items[own] + 1]):
                shared[raters[other]] += 1
                squares[raters[other]] += (user_ratings[own] - item_ratings[other]) ** 2
        similar = np.flatnonzero(shared)
        similarity = 1 / (squares[similar] / shared[similar] + 1)

        # The most similar come first, so that each item takes its first few raters. Ties go to the earlier user.
        taken, total, weight = np.zeros(n_items, np.int32), np.zeros(n_items), np.zeros(n_items)
        for place in np.argsort(-similarity, kind="mergesort"):
            closeness = similarity[place]
            for entry in range(user_starts[similar[place]], user_starts[similar[place] + 1]):
                item = items[entry]
                counted = closeness * (taken[item] < neighbours)
                taken[item] += 1
                total[item] += counted * residuals[entry]
                weight[item] += counted
        for item in range(n_items):
            offsets[row, item] = total[item] / max(weight[item], 1e-300)
