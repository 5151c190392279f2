"""The collaborative memory network."""

from typing import Annotated, cast

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import linear

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.models.warm import WarmStarted
from ppnw_lib.settings import Bound, Count, Positive
from ppnw_lib.training.attention import Reader, group_reader, pair_reader
from ppnw_lib.training.neighbourhoods import Neighbourhoods
from ppnw_lib.training.network import DotProduct, Network, embedding_penalty, rows_at

# Pairs times (neighbours + factors) scored at once: what stays in a CPU's cache, or keeps a GPU busy.
_CELLS = {"cpu": 2**19, "cuda": 2**26}
# The most users in one matrix product with an item's neighbours.
_TILE_USERS = 512


class CMN(WarmStarted):
    """CMN (Ebesu, Shen and Fang 2018): a user and an item attend, twice, to the other users of that item."""

    # The start's score takes two of the hidden units, of which there are as many as factors.
    factors: Annotated[int, Bound(lambda value: value >= 2, "a whole number of 2 or more")] = 50
    epochs: Count = 1
    learning_rate: Positive | None = 0.001
    batch_size: Count = 4096
    neighbours: Count = 32

    def _network(self, train: Interactions) -> Network:
        return MemoryNetwork(train.positives, self.factors, self.neighbours)

    def _warm_start(self, network: Network, train: Interactions) -> None:
        cast(MemoryNetwork, network).imitate(cast(DotProduct, self.fitted_start(train).network))

    @torch.no_grad()
    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        # All at once: the network bounds its own memory, and is faster the more pairs share an item.
        return self.network(self._on_device(user_idx), self._on_device(item_idx)).cpu().numpy()


class MemoryNetwork(Network):
    """CMN's scores. The ``user_factors`` are m, the ``item_factors`` e and the ``memories`` c."""

    def __init__(self, positives: csr_array, factors: int, neighbours: int) -> None:
        super().__init__()
        n_users, n_items = positives.shape
        self.neighbourhoods = Neighbourhoods(positives, neighbours)
        self.user_factors = nn.Parameter(0.01 * torch.randn(n_users, factors))
        self.item_factors = nn.Parameter(0.01 * torch.randn(n_items, factors))
        self.memories = nn.Parameter(0.01 * torch.randn(n_users, factors))
        self.hop = nn.Linear(factors, factors)
        self.from_pair = nn.Linear(factors, factors)
        self.from_neighbours = nn.Linear(factors, factors, bias=False)
        self.output = nn.Parameter(torch.randn(factors) / factors**0.5)

    @torch.no_grad()
    def imitate(self, start: DotProduct) -> None:
        """Take a GMF's embeddings and give its scores s, as ReLU(s) − ReLU(−s) in the first two hidden units."""
        self.user_factors.copy_(start.user_factors)
        self.item_factors.copy_(start.item_factors)
        self.memories.copy_(start.user_factors)
        self.from_pair.weight[:2] = torch.stack([start.output, -start.output])
        self.from_pair.bias[:2] = self.from_neighbours.weight[:2] = 0
        self.output.zero_()
        self.output[:2] = torch.tensor([1, -1])

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        if not self.training:
            return self._score_pairs(users[:, None].expand_as(items).flatten(), items.flatten()).view_as(items)
        read = pair_reader(self.user_factors, self.neighbourhoods.sample(), users, items)
        return self._score(users[:, None], items, read, self.from_neighbours(self.memories))

    def catalogue(self, users: Tensor) -> Tensor:
        items = torch.arange(len(self.item_factors), device=users.device)
        return torch.cat([self._score_tiles(part[None], items).T for part in users.split(_TILE_USERS)])

    def penalty(self, users: Tensor, items: Tensor) -> Tensor:
        return embedding_penalty(self.user_factors, self.item_factors, users, items)

    def _score(self, users: Tensor, items: Tensor, read: Reader, projected: Tensor) -> Tensor:
        """Users and items broadcast together, so what depends on only one of them is computed once."""
        user, item = rows_at(self.user_factors, users), rows_at(self.item_factors, items)
        query = (self.hop(user) + linear(item, self.hop.weight)).add_(read(user + item, self.memories)).relu_()
        hidden = linear(user * item, self.from_pair.weight).add_(read(query, projected)).add_(self.from_pair.bias)
        return linear(hidden.relu_(), self.output[None])[..., 0]

    def _score_tiles(self, users: Tensor, items: Tensor) -> Tensor:
        """Scores (n, r) of items (n,) for their own users (n, r), or all for the same users (1, r)."""
        scores = self.output.new_empty(len(items), users.shape[1])
        factors, projected = self.memories.shape[1], self.from_neighbours(self.memories)
        # A tile gathers 2 · factors values for each neighbour, however few users it has.
        cells = _CELLS[items.device.type] // max(users.shape[1], 2 * factors)
        for group, neighbours in self.neighbourhoods.groups(items, cells, overhead=factors):
            read = group_reader(self.user_factors, neighbours)
            scores[group] = self._score(users if len(users) == 1 else users[group], items[group, None], read, projected)
        return scores

    def _score_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        """Cut each item's pairs into tiles of equal length, the last of them padded with user 0."""
        in_order, order = items.sort(stable=True)
        distinct, counts = in_order.unique_consecutive(return_counts=True)
        # Half the mean count: longer tiles waste more on padding, and shorter ones gather more often.
        length = min(_TILE_USERS, len(items) // (2 * len(distinct)) + 1)
        tile_counts = (counts + length - 1) // length
        padding = tile_counts * length - counts
        slots = torch.empty_like(order)
        slots[order] = torch.arange(len(order), device=order.device) + (padding.cumsum(0) - padding).repeat_interleave(
            counts
        )
        tile_items = distinct.repeat_interleave(tile_counts)
        tile_users = users.new_zeros(len(tile_items) * length).index_copy_(0, slots, users)
        return self._score_tiles(tile_users.view(-1, length), tile_items).flatten()[slots]
