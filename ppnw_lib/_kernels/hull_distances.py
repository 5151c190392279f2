"""Loops that run the hull solver over many users and items.

They share a table of what is ``known``, with a row for each hull and a column for each point. A cell holds the
distance or, if it is negative, minus an upper bound of it. The loops read it first, and write down what they solve.
"""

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
    known: np.ndarray,
) -> np.ndarray:
    """The distance of each row of ``wanted`` points from its owner's hull. The CSR arrays list each hull's vertices.

    ``known`` has no rows if nothing is to be kept.
    """
    distances, prepared = np.zeros(wanted.shape), -1
    for row, owner in enumerate(owners):
        for column, point in enumerate(wanted[row]):
            if point == EMPTY or indptr[owner] == indptr[owner + 1]:
                continue
            if len(known) and known[owner, point] >= 0:
                distances[row, column] = known[owner, point]
                continue
            if prepared != owner:
                hull, prepared = hull_of(vertices, indices[indptr[owner] : indptr[owner + 1]]), owner
            distances[row, column] = distance_to(hull, points[point], 0.0)
            if len(known):
                known[owner, point] = distances[row, column]
    return distances


@compiled()
def utility_bounds(relevance: np.ndarray, weights: np.ndarray, owners: np.ndarray, known: np.ndarray) -> np.ndarray:
    """``relevance + weights[:, None] * abs(known[owners])``, in one pass."""
    utilities = np.empty(relevance.shape)
    for row, owner in enumerate(owners):
        weight = weights[row]
        for item in range(relevance.shape[1]):
            utilities[row, item] = relevance[row, item] + weight * abs(known[owner, item])
    return utilities


@compiled()
def refine_top_k(
    utilities: np.ndarray,
    relevance: np.ndarray,
    weights: np.ndarray,
    waiting: np.ndarray,
    leaders: np.ndarray,
    vectors: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    owners: np.ndarray,
    known: np.ndarray,
) -> None:
    """Replace ``utility_bounds`` by exact utilities until each row's top k of the ``waiting`` cells are exact.

    ``leaders`` is the top k by bound.
    """
    k, prepared = leaders.shape[1], -1
    for row, owner in enumerate(owners):
        if weights[row] == 0:
            continue
        best, cut = np.full(k, -np.inf), -np.inf
        # The highest bounds go first. They raise the cut, which then rules out most other items unsolved.
        for turn in range(k + len(vectors)):
            item = leaders[row, turn] if turn < k else turn - k
            if item == EMPTY or utilities[row, item] < cut or not waiting[row, item]:
                continue
            waiting[row, item] = False
            if known[owner, item] < 0:
                if prepared != owner:
                    hull, prepared = hull_of(vectors, indices[indptr[owner] : indptr[owner + 1]]), owner
                needed = (cut - relevance[row, item]) / weights[row]
                distance = distance_to(hull, vectors[item], needed)
                known[owner, item] = distance if distance >= needed else -distance
                utilities[row, item] = relevance[row, item] + weights[row] * distance
            if utilities[row, item] > cut:
                best[np.argmin(best)] = utilities[row, item]
                cut = best.min()
