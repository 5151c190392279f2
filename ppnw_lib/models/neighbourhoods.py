"""Each item's users, laid out for attention: sampled for training, or whole and grouped by size for scoring."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

#: Fills the end of a row of neighbours.
NOBODY = -1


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
