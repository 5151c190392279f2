"""A weighting and a model from outside the two papers, written as you would write your own."""

from typing import Self

import numpy as np
import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor

import ppnw_lib as ppnw
from ppnw_lib._kernels.graph_products import NeighbourMean, pair_dots
from ppnw_lib.settings import Count, NonNegative, Share, Whole
from ppnw_lib.training.network import embedding_penalty, embedding_table, rows_at

#: In an epoch, so that small data gets as many steps as large.
FEWEST_BATCHES = 4


class InversePropensity(ppnw.Weighting):
    """A triple counts 1 / max((n_i / max n)^power, floor) for its positive item i, scaled to a mean of 1."""

    power: NonNegative = 0.5
    floor: Share = 0.01

    def _fit(self, positives: csr_array) -> None:  # a sparse matrix of users by items
        # The index after the last item's stands for one that is absent from training.
        counts = np.append(positives.sum(0), 0)
        weights = 1 / np.maximum((counts.clip(min=1) / counts.max()) ** self.power, self.floor)
        self.weights_ = torch.tensor(weights / np.average(weights, weights=counts), dtype=torch.float32)

    def _weigh(self, users: Tensor, items: Tensor) -> Tensor:  # items is (n, 1 + m), with the positive first
        return self.weights_.to(items.device)[items[:, :1]].expand_as(items[:, 1:])  # (n, m)


class LightGCN(ppnw.NeuralRecommender):
    """LightGCN (He et al. 2020): embeddings are averaged over a few hops of the graph of users and items.

    A step walks the whole graph whatever the batch, so there are few steps, large and at a high learning rate.
    """

    factors: Count = 64
    layers: Whole = 3
    regularization: NonNegative = 1e-4  # A new default needs its annotation too.
    learning_rate: NonNegative | None = 0.1
    negatives: Count = 2
    batch_size: Count = 2**16

    def _network(self, train: ppnw.Interactions) -> ppnw.Network:
        return LightGraph(train.positives, self.factors, self.layers)

    def _positives_in_step(self, train: ppnw.Interactions) -> int:
        return min(self.batch_size, -(-train.positives.nnz // FEWEST_BATCHES))


class LightGraph(ppnw.Network):
    """Users and then items are the nodes of one graph, and the rows of one table."""

    roots: Tensor

    def __init__(self, positives: csr_array, factors: int, layers: int) -> None:
        super().__init__()
        self.n_users, self.layers = positives.shape[0], layers
        graph = block_array([[None, positives], [positives.T, None]], format="csr", dtype=np.float32)
        self.neighbour_mean = NeighbourMean(graph)
        self.register_buffer("roots", torch.tensor(graph.sum(1).clip(min=1) ** 0.5)[:, None], persistent=False)
        self.embeddings = embedding_table(graph.shape[0], factors)
        self.kept: Tensor | None = None

    def forward(self, users: Tensor, items: Tensor) -> Tensor:  # users (n,) and items (n, m) give scores (n, m)
        return pair_dots(self.final_embeddings(), users, items + self.n_users)

    def catalogue(self, users: Tensor) -> Tensor:  # the same scores, for all items
        final = self.final_embeddings()
        return rows_at(final, users) @ final[self.n_users :].T

    def penalty(self, users: Tensor, items: Tensor) -> Tensor:  # what `regularization` multiplies
        return embedding_penalty(self.embeddings[: self.n_users], self.embeddings[self.n_users :], users, items)

    def final_embeddings(self) -> Tensor:
        if self.kept is not None:
            return self.kept
        # k hops of D^-½ A D^-½ are D^½ (D⁻¹ A)^k D^-½.
        total = start = self.embeddings / self.roots
        for _ in range(self.layers):
            total = start + self.neighbour_mean(total)
        final = total * (self.roots / (self.layers + 1))
        if not self.training and not torch.is_grad_enabled():
            self.kept = final  # Scoring would otherwise walk the graph again for each batch.
        return final

    def train(self, mode: bool = True) -> Self:
        self.kept = None
        return super().train(mode)
