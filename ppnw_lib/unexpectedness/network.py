"""The heterogeneous network of users, items and entities, and typed random walks on it."""

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array

from ppnw_lib.unexpectedness.attributes import Links


def transitions(
    positives: csr_array, links: Links, *, user_item: float, user_user: float, user_entity: float, item_entity: float
) -> csr_array:
    """The probability of each step, over the users, then the items, then the entities.

    A step picks a type of neighbour in proportion to its coefficient, among the types that the node has, and
    then one neighbour of that type uniformly.
    """

    def typed(edges: csr_array, coefficient: float) -> csr_array:
        return coefficient * _row_shares(edges)

    users, items = links.user_entities, links.item_entities
    steps = block_array(
        [
            [typed(links.friends, user_user), typed(positives, user_item), typed(users, user_entity)],
            [typed(positives.T, user_item), None, typed(items, item_entity)],
            [typed(users.T, user_entity), typed(items.T, item_entity), None],
        ],
        format="csr",
    )
    steps.eliminate_zeros()
    return _row_shares(steps).sorted_indices()


def random_walks(steps: csr_array, walks: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """``walks`` walks of ``length`` nodes from each node that has a neighbour, one a row, shuffled."""
    starts = np.flatnonzero(np.diff(steps.indptr))
    paths = np.empty((walks * len(starts), length), np.int32)
    paths[:, 0] = rng.permutation(np.tile(starts, walks))
    reached = np.append(0, np.cumsum(steps.data))
    for place in range(1, length):
        first, last = steps.indptr[paths[:, place - 1]], steps.indptr[paths[:, place - 1] + 1] - 1
        edges = np.searchsorted(reached, reached[first] + rng.random(len(paths)), side="right") - 1
        paths[:, place] = steps.indices[np.minimum(edges, last)]
    return paths


def _row_shares(matrix: csr_array) -> csr_array:
    totals = matrix.astype(float).sum(1)
    return csr_array(diags_array(1 / np.where(totals > 0, totals, 1)) @ matrix)
