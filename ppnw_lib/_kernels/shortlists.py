"""Item-to-item scores for shortlisted pairs only, so that their cost does not grow with the catalogue.

Each kernel takes users' ``history``, a row of ``weights`` for each of its entries, and ``items``, which is negative in
the padding. For the entries e, of item h, in row u it sets
``scores[u, c, first + p] = Σ weights[e, p] · similarity(h, items[u, c])``.
"""

import numpy as np

from ppnw_lib._kernels.compiling import compiled, vectorised
from ppnw_lib._kernels.csr_products import Rows, fetch_dense_row, fetch_sparse_row


@compiled()
def fill_from_neighbours(
    scores: np.ndarray, first: int, history: Rows, weights: np.ndarray, neighbours: Rows, items: np.ndarray
) -> None:
    """The similarity is a sparse table of items by items."""
    (starts, owned, _), (link_starts, linked, strengths) = history, neighbours
    # Each item's column in the shortlist, counting from 1.
    slots, found = np.zeros(len(link_starts), np.uint32), np.empty(len(link_starts), np.uint32)
    sums = np.zeros((items.shape[1] + 1, weights.shape[1]), np.float32)
    for user in range(len(items)):
        for column, item in enumerate(items[user]):
            slots[item] = column + 1
        for entry in range(starts[user], starts[user + 1]):
            fetch_sparse_row(neighbours, owned[min(entry + 3, len(owned) - 1)])
            # Which links lead to the shortlist cannot be predicted, so they are gathered without a branch.
            n_found = np.uint64(0)
            for link in range(np.uint64(link_starts[owned[entry]]), np.uint64(link_starts[owned[entry] + 1])):
                found[n_found] = link
                n_found += np.uint64(slots[linked[link]] != 0)
            for profile in range(weights.shape[1]):
                weight = weights[entry, profile]
                for place in range(n_found):
                    sums[slots[linked[found[place]]], profile] += weight * strengths[found[place]]
        for column, item in enumerate(items[user]):
            slots[item] = 0
            for profile in range(weights.shape[1]):
                scores[user, column, first + profile] = sums[column + 1, profile]
                sums[column + 1, profile] = 0


@vectorised
def fill_from_vectors(
    scores: np.ndarray, first: int, history: Rows, weights: np.ndarray, vectors: np.ndarray, items: np.ndarray
) -> None:
    """The similarity is the inner product of two items' vectors."""
    starts, owned, _ = history
    tastes = np.empty((weights.shape[1], vectors.shape[1]), np.float32)
    for user in range(len(items)):
        tastes[:] = 0
        for entry in range(starts[user], starts[user + 1]):
            fetch_dense_row(vectors, owned[min(entry + 6, len(owned) - 1)])
            for profile in range(len(tastes)):
                item, weight = owned[entry], weights[entry, profile]
                for factor in range(vectors.shape[1]):
                    tastes[profile, factor] += weight * vectors[item, factor]
        for column in range(items.shape[1]):
            fetch_dense_row(vectors, max(items[user, min(column + 6, items.shape[1] - 1)], 0))
            candidate = np.uint64(max(items[user, column], 0))
            for profile in range(len(tastes)):
                score = np.float32(0)
                for factor in range(vectors.shape[1]):
                    score += tastes[profile, factor] * vectors[candidate, factor]
                scores[user, column, first + profile] = score
