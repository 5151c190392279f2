"""Sparse products that never copy a row for each pair, in the forward pass or the backward.

They rest on ``embedding_bag``, which on the CPU is three times as fast as torch's sparse matrices, and whose
own backward pass is avoided here because it sorts every time.
"""

from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding_bag


class NeighbourMean(nn.Module):
    """Maps E to D⁻¹ A E, for a symmetric A of zeros and ones whose row sums D are above 0."""

    neighbours: Tensor
    starts: Tensor
    shares: Tensor
    transposed_shares: Tensor

    def __init__(self, adjacency: csr_array) -> None:
        super().__init__()
        neighbours, starts = torch.tensor(adjacency.indices), torch.tensor(adjacency.indptr)
        degrees = starts.diff()
        # The graph is rebuilt from the training rows, so it stays out of the saved parameters.
        self.register_buffer("neighbours", neighbours, persistent=False)
        self.register_buffer("starts", starts[:-1], persistent=False)
        self.register_buffer("shares", (1 / degrees).repeat_interleave(degrees), persistent=False)
        self.register_buffer("transposed_shares", (1 / degrees)[neighbours], persistent=False)

    def forward(self, table: Tensor) -> Tensor:
        return _NeighbourMean.apply(table, self)


def pair_dots(table: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """``table[left[n]] · table[right[n, m]]``, of shape (n, m)."""
    return _PairDots.apply(table, left, right)


class _NeighbourMean(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, graph: NeighbourMean) -> Tensor:
        context.graph = graph
        return _weighted_sums(table, graph.neighbours, graph.starts, graph.shares)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        graph = context.graph
        return _weighted_sums(gradient, graph.neighbours, graph.starts, graph.transposed_shares), None


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, left: Tensor, right: Tensor) -> Tensor:
        context.save_for_backward(table, left, right)
        # The derivative of a bag by a weight is this dot product. torch has no public name for the kernel, and
        # reaching it through autograd takes 60% longer. A test holds it to the plain product.
        dots = torch.ops.aten._embedding_bag_per_sample_weights_backward(
            table, table, right.flatten(), left[:0], left.repeat_interleave(right.shape[1]), mode=0
        )
        return dots.view(right.shape)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        table, left, right = context.saved_tensors
        lefts, rights = left.int().repeat_interleave(right.shape[1]), right.int().flatten()
        # Each end of a pair is pulled by the other.
        ends, order = torch.cat([lefts, rights]).sort(stable=True)
        starts = torch.searchsorted(ends, torch.arange(len(table), dtype=ends.dtype, device=ends.device))
        partners, pulls = torch.cat([rights, lefts]), gradient.flatten().repeat(2)
        return _weighted_sums(table, partners.index_select(0, order), starts, pulls.index_select(0, order)), None, None


def _weighted_sums(table: Tensor, idx: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    """Σ weight · ``table[idx]`` over each run of ``idx``."""
    return embedding_bag(idx, table.detach().contiguous(), starts.to(idx.dtype), mode="sum", per_sample_weights=weights)
