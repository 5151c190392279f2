"""Neural graph collaborative filtering."""

from dataclasses import field
from typing import Annotated, ClassVar, Self

import torch
from scipy.sparse import block_array, csr_array, eye_array
from torch import Tensor, nn
from torch.nn.functional import dropout, leaky_relu_, normalize

from ppnw_lib._kernels.graph_products import NeighbourMean, pair_dots
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.models.gmf import GMF
from ppnw_lib.models.warm import WarmNetwork, WarmStarted
from ppnw_lib.settings import Bound, Count, Positive
from ppnw_lib.training.network import DotProduct, Network, embedding_penalty, embedding_table, rows_at

SLOPE = 0.2
_DropoutShare = Annotated[float, Bound(lambda value: 0 <= value < 1, "a number of 0 or more, under 1")]


class NGCF(WarmStarted):
    """NGCF (Wang et al. 2019), in the form of its authors' code.

    With A the graph of users and their items, and S = D⁻¹ (A + I) E the mean of each node and its neighbours,
    a layer gives E′ = LeakyReLU(S W₁ + b₁) + LeakyReLU((E ⊙ S) W₂ + b₂). A node's final embedding joins its own
    with each layer's output, scaled to length 1, and the score is the dot product of two of those.

    Departures from that code:

    - The embeddings start as the fitted GMF's, and the layers as plain averaging: W₁ = I and the rest 0.
    - A step propagates over the whole graph whatever the batch, so batches are 64 times as large. There are
      tens of epochs and not hundreds, with a higher learning rate that falls linearly, and a stronger penalty.
    - An epoch visits every positive once, where theirs draws users uniformly.

    Parameters
    ----------
    factors
        The size of the embeddings and of each layer.
    dropout
        The share of each layer's outputs dropped in training: the paper's message dropout.

    See ``WarmStarted`` and ``NeuralRecommender`` for the others.
    """

    factors: Count = 64
    layers: Count = 3
    dropout: _DropoutShare = 0.1
    start: GMF | None = field(default_factory=lambda: GMF(epochs=100))
    epochs: Count = 20
    learning_rate: Positive | None = 0.005
    batch_size: Count = 65_536
    from_scratch: ClassVar = {"epochs": 100, "learning_rate": 0.01}

    def _network(self, train: Interactions) -> Network:
        return GraphNetwork(train.positives, self.factors, self.layers, self.dropout)


class GraphNetwork(WarmNetwork):
    """Users and then items are the nodes of one graph, and the rows of one table."""

    def __init__(self, positives: csr_array, factors: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.n_users, n_items = positives.shape
        self.dropout = dropout
        adjacency = block_array([[eye_array(self.n_users), positives], [positives.T, eye_array(n_items)]], format="csr")
        self.neighbour_mean = NeighbourMean(adjacency)
        self.embeddings = embedding_table(self.n_users + n_items, factors)
        self.layers = nn.ModuleList(_Layer(factors) for _ in range(layers))
        self._propagated: Tensor | None = None

    def begin_from(self, start: DotProduct) -> None:
        self.embeddings.copy_(torch.cat([start.user_factors * start.output, start.item_factors]))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return pair_dots(self._final_embeddings(), users, items + self.n_users)

    def catalogue(self, users: Tensor) -> Tensor:
        final = self._final_embeddings()
        return rows_at(final, users) @ final[self.n_users :].T

    def penalty(self, users: Tensor, items: Tensor) -> Tensor:
        # The layers' outputs have length 1, so penalising them too, as the authors do, would add a constant.
        return embedding_penalty(self.embeddings[: self.n_users], self.embeddings[self.n_users :], users, items)

    def train(self, mode: bool = True) -> Self:
        self._propagated = None
        return super().train(mode)

    def _final_embeddings(self) -> Tensor:
        """Propagated afresh for each training step, and once for all the scoring in between."""
        if self.training or torch.is_grad_enabled():
            return self._propagate()
        if self._propagated is None:
            self._propagated = self._propagate()
        return self._propagated

    def _propagate(self) -> Tensor:
        current: Tensor = self.embeddings
        outputs = [current]
        for layer in self.layers:
            current = dropout(layer(current, self.neighbour_mean(current)), self.dropout, self.training)
            outputs.append(normalize(current))
        return torch.cat(outputs, 1)


class _Layer(nn.Module):
    def __init__(self, factors: int) -> None:
        super().__init__()
        self.message, self.affinity = nn.Linear(factors, factors), nn.Linear(factors, factors)
        nn.init.eye_(self.message.weight)
        for values in (self.message.bias, self.affinity.weight, self.affinity.bias):
            nn.init.zeros_(values)

    def forward(self, own: Tensor, around: Tensor) -> Tensor:
        return leaky_relu_(self.message(around), SLOPE) + leaky_relu_(self.affinity(own * around), SLOPE)
