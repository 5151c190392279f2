"""The collaborative memory network."""

import math
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import linear

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.models.neighbourhoods import Group, Neighbourhoods, Reader, pair_reader
from ppnw_lib.models.warm import WarmNetwork, WarmStarted
from ppnw_lib.settings import Count, Positive
from ppnw_lib.training.devices import is_host
from ppnw_lib.training.network import DotProduct, Network, embedding_penalty, embedding_table, mapped_rows, rows_at

# The random layers need about this many steps to learn in a few epochs, however small the data.
_STEPS_IN_EPOCH = 100
# Pairs times (neighbours + factors) scored at once: what stays in a CPU's cache, or keeps a GPU busy.
_CPU_CELLS, _GPU_CELLS = 2**19, 2**26
# The most users in one matrix product with an item's neighbours.
_TILE_USERS = 512
# The most products m_u · m_v kept at once.
_AFFINITY_CELLS = 2**24


class CMN(WarmStarted):
    """CMN (Ebesu, Shen and Fang 2018): a user and an item attend, twice, to the other users of that item.

    A user has an embedding m and a memory c, and an item an embedding e. A query z reads
    o = Σ_v softmax_v(z · m_v) · c_v over the item's users v, or 0 if it has none::

        z₁ = m_u + e_i
        z₂ = ReLU(W₁ z₁ + b₁ + o₁)
        s(u, i) = h · ReLU(W [m_u ⊙ e_i ; o₂] + b)

    It begins as in the authors' code: m and e are half of the embeddings of ``start``, and c and every layer are
    random. It departs from the paper and that code in these ways:

    - In training, u is left out of the item's users, where it would give the label away. Scoring leaves nobody
      out, which differs only for items that the user already has.
    - In training, an item with more than ``neighbours`` users shows a fresh sample of that many at each step.
      Scoring always uses them all.
    - An item without users reads 0, not the user's own memory.
    - It is trained like the other models here: Adam on large batches, with L2 on m and e and none on the layers.
      The paper has RMSProp, batches of 128, gradient clipping and L2 on the layers.

    ``batch_size`` is an upper limit: on small data, batches shrink so that an epoch still has about 100 steps.
    Scoring the whole catalogue takes each user a pass over all training positives.
    See ``WarmStarted`` and ``NeuralRecommender`` for the other parameters.
    """

    epochs: Count = 3
    learning_rate: Positive | None = 0.003
    neighbours: Count = 32
    from_scratch: ClassVar = {"epochs": 15, "learning_rate": 0.01}

    def _network(self, train: Interactions) -> Network:
        return MemoryNetwork(train.positives, self.factors, self.neighbours)

    def _positives_in_step(self, train: Interactions) -> int:
        return min(self.batch_size, math.ceil(train.positives.nnz / _STEPS_IN_EPOCH))

    @torch.no_grad()
    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        # All at once: the network bounds its own memory, and is faster the more pairs share an item.
        return self.network(self._on_device(user_idx), self._on_device(item_idx)).cpu().numpy()


class MemoryNetwork(WarmNetwork):
    """CMN's scores. The ``user_factors`` are m, the ``item_factors`` e and the ``memories`` c."""

    def __init__(self, positives: csr_array, factors: int, neighbours: int) -> None:
        super().__init__()
        n_users, n_items = positives.shape
        self.neighbourhoods = Neighbourhoods(positives, neighbours)
        self.user_factors = embedding_table(n_users, factors)
        self.item_factors = embedding_table(n_items, factors)
        self.memories = embedding_table(n_users, factors)
        self.hop = nn.Linear(factors, factors)
        self.from_pair = nn.Linear(factors, factors)
        self.from_neighbours = nn.Linear(factors, factors, bias=False)
        self.output = nn.Parameter(torch.empty(factors))
        # He's initial values, with the two parts of W counted as one layer, and Glorot's for h.
        for layer, inputs in ((self.hop, factors), (self.from_pair, 2 * factors), (self.from_neighbours, 2 * factors)):
            nn.init.normal_(layer.weight, std=math.sqrt(2 / inputs))
        nn.init.ones_(self.hop.bias)
        nn.init.zeros_(self.from_pair.bias)
        nn.init.xavier_uniform_(self.output[None])

    def begin_from(self, start: DotProduct) -> None:
        self.user_factors.copy_(start.user_factors / 2)
        self.item_factors.copy_(start.item_factors / 2)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        if not self.training:
            return self._score_pairs(users[:, None].expand_as(items).flatten(), items.flatten()).view_as(items)
        read = pair_reader(self.user_factors, self.neighbourhoods.sample(), users, items)
        return self._score(users[:, None], items, read, self.from_neighbours(self.memories))

    def catalogue(self, users: Tensor) -> Tensor:
        most = max(1, min(_TILE_USERS, _AFFINITY_CELLS // len(self.user_factors)))
        parts = users.tensor_split(max(1, math.ceil(len(users) / most)))
        return torch.cat([self._score_columns(part).T for part in parts])

    def penalty(self, users: Tensor, items: Tensor) -> Tensor:
        return embedding_penalty(self.user_factors, self.item_factors, users, items)

    def _score(self, users: Tensor, items: Tensor, read: Reader, projected: Tensor) -> Tensor:
        """Users and items broadcast together, so what depends on only one of them is computed once.

        ``projected`` is the memories times their part of W, which spares doing that to every pair's o₂.
        """
        user, item = rows_at(self.user_factors, users), rows_at(self.item_factors, items)
        item_hop = mapped_rows(partial(linear, weight=self.hop.weight), self.item_factors, items)
        # z₂ and the hidden layer of the formulas in ``CMN``. Adding in place spares a copy for every pair.
        query = (self.hop(user) + item_hop).add_(read(user + item, self.memories)).relu_()
        hidden = linear(user * item, self.from_pair.weight).add_(read(query, projected)).add_(self.from_pair.bias)
        return linear(hidden.relu_(), self.output[None])[..., 0]

    def _score_columns(self, users: Tensor) -> Tensor:
        """``_score`` for every item, with a column for each user.

        The first hop's logits are m_u · m_v + e_i · m_v, so they are looked up rather than multiplied for each pair.
        """
        user, projected = rows_at(self.user_factors, users), self.from_neighbours(self.memories)
        affinity = self.user_factors @ (Group.LOGIT_SCALE * user.T)
        user_hop, item_hop = self.hop(user).T.contiguous(), linear(self.item_factors, self.hop.weight)
        scores = user.new_empty(len(item_hop), len(users))
        for items, group in self._groups(torch.arange(len(item_hop), device=users.device), len(users)):
            item = rows_at(self.item_factors, items)
            first = group.mix(rows_at(affinity, group.users).add_(group.keys @ item[..., None]), self.memories)
            query = first.add_(user_hop).add_(rows_at(item_hop, items)[..., None]).relu_()
            hidden = group.mix(group.keys @ query, projected).add_(self.from_pair.bias[:, None])
            hidden.flatten(0, 1).addmm_((self.from_pair.weight * item[:, None]).flatten(0, 1), user.T)
            scores[items] = (self.output.expand(len(items), 1, -1) @ hidden.relu_())[:, 0]
        return scores

    def _score_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        """Cut each item's pairs into tiles of equal length, the last of them padded with user 0."""
        in_order, order = items.sort(stable=True)
        distinct, counts = in_order.unique_consecutive(return_counts=True)
        # Half the mean count: longer tiles waste more on padding, and shorter ones gather more often.
        length = min(_TILE_USERS, len(items) // (2 * len(distinct)) + 1)
        tile_counts = (counts + length - 1) // length
        padding = tile_counts * length - counts
        padding_before = (padding.cumsum(0) - padding).repeat_interleave(counts)
        # Each pair's place among the tiles, laid end to end.
        slots = torch.empty_like(order)
        slots[order] = torch.arange(len(order), device=order.device) + padding_before
        tile_items = distinct.repeat_interleave(tile_counts)
        tile_users = users.new_zeros(len(tile_items) * length).index_copy_(0, slots, users).view(-1, length)
        scores, projected = self.output.new_empty(tile_users.shape), self.from_neighbours(self.memories)
        for tiles, group in self._groups(tile_items, length):
            scores[tiles] = self._score(tile_users[tiles], tile_items[tiles, None], group.read, projected)
        return scores.flatten()[slots]

    def _groups(self, items: Tensor, users_each: int) -> Iterator[tuple[Tensor, Group]]:
        """Yield positions in ``items`` with their whole neighbourhoods, as many at a time as fit the budget."""
        factors = self.memories.shape[1]
        # Each neighbour's key and value are gathered however few users there are.
        cells = (_CPU_CELLS if is_host(items.device) else _GPU_CELLS) // max(users_each, 2 * factors)
        for positions, neighbours in self.neighbourhoods.groups(items, cells, overhead=factors):
            yield positions, Group(self.user_factors, neighbours)
