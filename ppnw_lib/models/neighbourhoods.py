"""Each item's users, and CMN's attention over them: Σ_v softmax_v(query · key_v) · value_v, or 0 if there are none.

Training samples the users and reads them pair by pair. Scoring takes them all, in matrix products.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from ppnw_lib._kernels.attention import NOBODY, Reader, compiled_reader
from ppnw_lib.training.devices import is_host
from ppnw_lib.training.network import rows_at


class Neighbourhoods(nn.Module):
    """The users who have each item. It moves with its network, but stays out of the saved parameters."""

    users: Tensor
    starts: Tensor
    sizes: Tensor
    crowded: Tensor
    first_few: Tensor

    def __init__(self, positives: csr_array, limit: int) -> None:
        super().__init__()
        by_item = positives.tocsc()
        sizes = np.diff(by_item.indptr)
        self.limit = int(min(limit, sizes.max()))
        for name, values, dtype in (
            ("users", by_item.indices, torch.int32),
            ("starts", by_item.indptr[:-1], torch.int64),
            ("sizes", sizes, torch.int64),
            ("crowded", np.flatnonzero(sizes > self.limit), torch.int64),
        ):
            self.register_buffer(name, torch.tensor(values, dtype=dtype), persistent=False)
        self.register_buffer("first_few", self.padded(torch.arange(len(sizes)), self.limit), persistent=False)

    def padded(self, items: Tensor, width: int) -> Tensor:
        """The first ``width`` users of each item."""
        places = torch.arange(width, device=items.device)
        found = self.users[(self.starts[items, None] + places).clamp_(max=len(self.users) - 1)]
        return found.masked_fill_(places >= self.sizes[items, None], NOBODY)

    def sample(self) -> Tensor:
        """A row for every item: all its users or, if they exceed the limit, that many distinct ones.

        They are evenly spaced from a random offset, so each is equally likely to be among them.
        """
        sizes = self.sizes[self.crowded, None]
        offsets = torch.randint(2**62, sizes.shape, device=sizes.device) % sizes
        places = (torch.arange(self.limit, device=sizes.device) * sizes + offsets) // self.limit
        return self.first_few.index_copy(0, self.crowded, self.users[self.starts[self.crowded, None] + places])

    def groups(self, items: Tensor, cells: int, overhead: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield positions in ``items`` with their whole neighbourhoods, similar sizes together to spare padding.

        An item costs its padded size plus ``overhead``, and a group of several costs at most ``cells``.
        """
        sizes, order = self.sizes[items].sort(descending=True, stable=True)
        widths, start = sizes.clamp_(min=1).cpu().numpy(), 0
        while start < len(order):
            width = int(widths[start])
            group = order[start : start + max(1, cells // (width + overhead))]
            yield group, self.padded(items[group], width)
            start += len(group)


class Group:
    """Some neighbourhoods (n, k), each read by r queries. With r last, every pass runs along a long axis."""

    #: Logits are in base 2: torch's exp2 is four times as fast as its exp, and its softmax is slow on short rows.
    LOGIT_SCALE = math.log2(math.e)

    def __init__(self, keys: Tensor, neighbours: Tensor) -> None:
        present = neighbours != NOBODY
        # Padding repeats a real neighbour, so the highest logit needs no mask, and is left out of both sums.
        self.users = torch.where(present, neighbours, neighbours.amax(1, keepdim=True).clamp_(min=0))
        self.counted = present[:, None].to(keys.dtype)
        self.keys = rows_at(keys, self.users) * self.LOGIT_SCALE

    def mix(self, logits: Tensor, values: Tensor) -> Tensor:
        """Map logits (n, k, r), which it overwrites, and all users' values to reads (n, factors, r)."""
        weights = logits.sub_(logits.detach().amax(1, keepdim=True)).exp2_()
        # The highest weight is 1, so only a row of nobody is clamped.
        total = (self.counted @ weights).clamp(min=0.5)
        return ((rows_at(values, self.users) * self.counted.mT).mT @ weights).mul_(total.reciprocal())

    def read(self, queries: Tensor, values: Tensor) -> Tensor:
        """A ``Reader`` of queries (n, r, factors)."""
        return self.mix(self.keys @ queries.mT, values).mT


def pair_reader(keys: Tensor, table: Tensor, users: Tensor, items: Tensor) -> Reader:
    """For queries (n, m, factors) of users (n,) and items (n, m). Each reads ``table[item]`` but for its user."""
    can_compile = is_host(keys.device) and keys.dtype == torch.float32
    return (compiled_reader if can_compile else gathering_reader)(keys, table, users, items)


def gathering_reader(keys: Tensor, table: Tensor, users: Tensor, items: Tensor) -> Reader:
    """Every shape is known in advance, so a GPU never has to report back."""
    neighbours, own = rows_at(table, items), users[:, None, None]
    # Padding with the user, who is left out anyway, keeps the gradients from all queueing for one row.
    neighbours = torch.where(neighbours == NOBODY, own, neighbours)
    left_out, gathered = (neighbours == own)[:, :, None], rows_at(keys, neighbours)

    def read(queries: Tensor, values: Tensor) -> Tensor:
        # The gathered rows are most of a step's memory traffic, so only the logits and weights are masked.
        logits = torch.where(left_out, torch.finfo(keys.dtype).min, (gathered @ queries[..., None]).mT)
        return (torch.where(left_out, 0, logits.softmax(-1)) @ rows_at(values, neighbours)).squeeze(2)

    return read
