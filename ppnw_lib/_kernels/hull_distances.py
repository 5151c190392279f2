"""Loops that run the hull solver over many users and items."""

import numpy as np

from ppnw_lib._kernels.compiling import compiled
from ppnw_lib._kernels.top_k import EMPTY
from ppnw_lib._kernels.wolfe import distance_to, hull_of


@compiled()
def hull_distances(
    points: np.ndarray,
    vertices: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    owners: np.ndarray,
    wanted: np.ndarray,
) -> np.ndarray:
    """The distance of each row of ``wanted`` points from its owner's hull. The CSR arrays list each hull's vertices."""
    distances = np.zeros(wanted.shape)
    for row, owner in enumerate(owners):
        if indptr[owner] < indptr[owner + 1]:
            if row == 0 or owner != owners[row - 1]:
                hull = hull_of(vertices, indices[indptr[owner] : indptr[owner + 1]])
            for column, point in enumerate(wanted[row]):
                if point != EMPTY:
                    distances[row, column] = distance_to(hull, points[point], 0.0)
    return distances


@compiled()
def refine_top_k(
    utilities: np.ndarray,
    relevance: np.ndarray,
    weights: np.ndarray,
    unsolved: np.ndarray,
    leaders: np.ndarray,
    vectors: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Replace upper bounds by exact utilities until each row's top k are exact. ``leaders`` is the top k by bound."""
    k = leaders.shape[1]
    for row in range(len(utilities)):
        if weights[row] == 0 or indptr[row] == indptr[row + 1]:
            continue
        hull = hull_of(vectors, indices[indptr[row] : indptr[row + 1]])
        best, cut = np.full(k, -np.inf), -np.inf
        # The highest bounds go first. They raise the cut, which then rules out most other items unsolved.
        for turn in range(k + len(vectors)):
            item = leaders[row, turn] if turn < k else turn - k
            if item == EMPTY or utilities[row, item] < cut:
                continue
            if unsolved[row, item]:
                unsolved[row, item] = False
                needed = (cut - relevance[row, item]) / weights[row]
                utilities[row, item] = relevance[row, item] + weights[row] * distance_to(hull, vectors[item], needed)
            elif turn >= k:
                continue
            if utilities[row, item] > cut:
                best[np.argmin(best)] = utilities[row, item]
                cut = best.min()
