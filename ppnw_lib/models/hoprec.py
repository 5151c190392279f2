"""HOP-Rec: matrix factorisation that also learns from items a short walk away."""

from dataclasses import field
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sampling import ORDER, POSITIVE
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.settings import Count, NonNegative
from ppnw_lib.training.examples import uniform
from ppnw_lib.training.losses import GradedBPR, Loss
from ppnw_lib.training.network import DotProduct, Network, rows_at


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

    def _epoch_rows(self, rows: Tensor, rng: np.random.Generator) -> Tensor:
        users_of, items_of = self._edges
        walks = rows[:, None].repeat(1, self.orders, 1)
        for step in range(1, self.orders):
            walks[:, step, ORDER].fill_(step + 1)
            walks[:, step, POSITIVE] = items_of.follow(users_of.follow(walks[:, step - 1, POSITIVE], rng), rng)
        return walks.flatten(0, 1)

    @cached_property
    def _edges(self) -> tuple["_Edges", "_Edges"]:
        """From items to users and back, copied to the device once for all epochs."""
        device, positives = next(self.network.parameters()).device, self.train.positives
        return _Edges(positives.T.tocsr(), device), _Edges(positives, device)


class _Edges:
    def __init__(self, graph: csr_array, device: torch.device) -> None:
        self.starts, self.degrees, self.ends = (
            torch.tensor(values, device=device) for values in (graph.indptr, np.diff(graph.indptr), graph.indices)
        )

    def follow(self, nodes: Tensor, rng: np.random.Generator) -> Tensor:
        """One uniformly chosen neighbour of each node."""
        offsets = uniform(len(nodes), rng, nodes.device).mul_(rows_at(self.degrees, nodes)).int()
        return rows_at(self.ends, rows_at(self.starts, nodes) + offsets)
