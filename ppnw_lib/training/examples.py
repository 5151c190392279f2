"""An epoch's shuffled examples, with fresh negatives and their weights, on the training device."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ppnw_lib.data.sampling import POSITIVE, USER, draw_examples
from ppnw_lib.training.devices import is_host
from ppnw_lib.weights import Weighting

#: Shuffles rows that are sorted by user, and adds to each its negatives: a table of examples on their device.
Sampler = Callable[[Tensor, np.random.Generator], Tensor]

# Examples are worked on this many at a time, whatever the batch size: few enough to stay in the CPU's cache, or
# enough to keep a GPU busy. PPNW-BN forms its groups, of one size, within each run.
_HOST_RUN, _DEVICE_RUN = 2**14, 2**20


def sampler_for(positives: csr_array, negatives: int, device: torch.device) -> Sampler:
    if is_host(device):
        return lambda rows, rng: torch.from_numpy(draw_examples(rows.numpy(), positives, negatives, rng))
    return DeviceSampler(positives, negatives, device)


class DeviceSampler:
    """``draw_examples`` in torch, with the device's own generator. No draw is rejected, so nothing is read back.

    A negative is the r-th item that the user lacks, for a uniform r. That is item r + s, where s counts
    the user's positives that have at most r such items before them: one binary search.
    """

    def __init__(self, positives: csr_array, negatives: int, device: torch.device) -> None:
        self.negatives, self.n_items = negatives, positives.shape[1]
        counts = np.diff(positives.indptr)
        users = np.repeat(np.arange(len(counts), dtype=np.int64), counts)
        lacked_before = positives.indices - (np.arange(len(users)) - positives.indptr[users])
        # Each user has a range of keys of their own, so that one sorted array serves them all.
        self.keys, self.starts, self.lacked = (
            torch.tensor(values, dtype=torch.int64, device=device)
            for values in (users * self.n_items + lacked_before, positives.indptr, self.n_items - counts)
        )

    def __call__(self, rows: Tensor, rng: np.random.Generator) -> Tensor:
        examples = rows.new_empty(len(rows), POSITIVE + 1 + self.negatives, dtype=torch.int64)
        examples[:, : POSITIVE + 1] = rows[torch.randperm(len(rows), device=rows.device)]
        for run in examples.split(_DEVICE_RUN):
            users = run[:, USER, None]
            ranks = torch.randint(2**62, (len(run), self.negatives), device=run.device) % self.lacked[users]
            run[:, POSITIVE + 1 :] = self.lacked_item(users, ranks)
        return examples

    def lacked_item(self, users: Tensor, ranks: Tensor) -> Tensor:
        """Among the items that a user lacks, in order, the one at each rank."""
        return ranks + torch.searchsorted(self.keys, users * self.n_items + ranks, right=True) - self.starts[users]


def uniform(count: int, rng: np.random.Generator, device: torch.device) -> Tensor:
    """Doubles in [0, 1), from the generator that the device's sampler uses."""
    if is_host(device):
        return torch.from_numpy(rng.random(count))
    return torch.rand(count, dtype=torch.float64, device=device)


def weighted_batches(examples: Tensor, weighting: Weighting | None) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the examples in large batches, each with the weights (n, m) of its triples."""
    for batch in examples.split(_HOST_RUN if is_host(examples.device) else _DEVICE_RUN):
        negatives = batch[:, POSITIVE + 1 :]
        if weighting is None:
            yield batch, torch.ones(negatives.shape, device=batch.device)
        else:
            yield batch, weighting(batch[:, USER], batch[:, POSITIVE], negatives).float()
