"""HOP-Rec: matrix factorisation that also learns from items a short walk away."""

from dataclasses import field

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sampling import ORDER, POSITIVE
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.settings import Count, NonNegative
from ppnw_lib.training.losses import GradedBPR, Loss
from ppnw_lib.training.network import DotProduct, Network


class HOPRec(NeuralRecommender):
    """HOP-Rec (Yang et al. 2018): s(u, i) = p_u · q_i, trained on the first ``orders`` items of random walks.

    A walk goes from a user to an item, to one of that item's users, to one of their items, and so on,
    choosing uniformly. Its k-th item is a positive of weight 1 / k (see ``GradedBPR``).

    Unlike in the authors' code, an epoch starts one walk from every training pair instead of sampling
    users, and a user's own items are never negatives. See ``NeuralRecommender`` for the training parameters.
    """

    factors: Count = 64
    orders: Count = 2
    regularization: NonNegative = 0.005
    loss: Loss = field(default_factory=GradedBPR)

    def _network(self, train: Interactions) -> Network:
        return DotProduct(train.n_users, train.n_items, self.factors, learn_output=False)

    def _epoch_rows(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        items_of = self.train.positives
        users_of = items_of.T.tocsr()
        walks = np.repeat(rows[:, None], self.orders, axis=1)
        walks[:, :, ORDER] = np.arange(1, self.orders + 1)
        for step in range(1, self.orders):
            neighbours = _random_entry(users_of, walks[:, step - 1, POSITIVE], rng)
            walks[:, step, POSITIVE] = _random_entry(items_of, neighbours, rng)
        return walks.reshape(-1, rows.shape[1])


def _random_entry(graph: csr_array, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One uniformly chosen column of each of the given rows."""
    offsets = (rng.random(len(rows)) * np.diff(graph.indptr)[rows]).astype(np.int32)
    return graph.indices[graph.indptr[rows] + offsets]
