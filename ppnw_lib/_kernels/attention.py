"""Attention over an item's users: Σ_v softmax_v(query · key_v) · value_v, and 0 if there is nobody.

Scoring has many queries for each item, which makes it matrix products. A training batch has only a few, too few
for those to pay on the CPU, so there it is a compiled loop, which a test holds to the matrix products.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppnw_lib._kernels.intrinsics import (
    LINE,
    add_scaled,
    clear,
    copy,
    dot,
    fast_exp,
    prefetch,
    row_of,
    stack_floats,
    training_loop,
)
from ppnw_lib.models.neighbourhoods import NOBODY
from ppnw_lib.training.devices import is_host
from ppnw_lib.training.network import rows_at

#: Maps queries and the table of all users' values to what the queries read, in their shape.
Reader = Callable[[Tensor, Tensor], Tensor]
#: Each item's neighbours, then each pair's position, user and item, in order of item.
Plan = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

# How many pairs ahead rows are fetched into the cache.
_LOOKAHEAD = 4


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


def compiled_reader(keys: Tensor, table: Tensor, users: Tensor, items: Tensor) -> Reader:
    """Takes the pairs in order of item, so that a neighbourhood is fetched from memory once for all of them."""
    in_order, order = items.flatten().int().sort(stable=True)
    plan = table.numpy(), order.numpy(), users[order // items.shape[1]].numpy(), in_order.numpy()
    return partial(_CompiledAttention.apply, plan, keys)


class _CompiledAttention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, plan: Plan, keys: Tensor, queries: Tensor, values: Tensor) -> Tensor:
        context.plan, (attend, context.differentiate) = plan, _compiled(keys.shape[1])
        reads, weights = queries.new_empty(queries.shape), queries.new_empty(len(plan[1]), plan[0].shape[1])
        attend(plan, *_arrays(keys, queries, values, weights, reads))
        context.save_for_backward(keys, queries, values, weights)
        return reads

    @staticmethod
    def backward(context: Any, by_read: Tensor) -> tuple[Tensor | None, ...]:
        keys, queries, values, weights = context.saved_tensors
        gradients = keys.new_zeros(keys.shape), queries.new_empty(queries.shape), values.new_zeros(values.shape)
        context.differentiate(context.plan, *_arrays(keys, queries, values, weights, by_read, *gradients))
        return None, *gradients


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@cache
def _compiled(width: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Compile for one number of factors, so that a row fits in a few registers."""

    @training_loop
    def attend(
        plan: Plan, keys: np.ndarray, queries: np.ndarray, values: np.ndarray, weights: np.ndarray, reads: np.ndarray
    ) -> None:
        table, order, users, items = plan
        one, lowest = np.float32(1), np.float32(-1e30)
        # Copies on the stack cannot overlap the tables, which lets the compiler keep them in registers.
        query, read = stack_floats(width), stack_floats(width)
        for pair in range(len(order)):
            ahead = order[min(pair + _LOOKAHEAD, len(order) - 1)] * width
            for f in range(0, width, LINE):
                prefetch(queries, ahead + f)
                prefetch(reads, ahead + f)
            item, user = np.uint32(items[pair]), users[pair]
            copy(query, row_of(queries, order[pair], width), width)
            size, highest = 0, lowest
            while size < table.shape[1] and table[item, size] != NOBODY:
                v = table[item, size]
                weights[pair, size] = logit = lowest if v == user else dot(query, row_of(keys, v, width), width)
                size, highest = size + 1, max(highest, logit)
            total = np.float32(0)
            for k in range(size):
                weights[pair, k] = fast_exp(weights[pair, k] - highest) * np.float32(weights[pair, k] != lowest)
                total += weights[pair, k]
            scale = one / max(total, one)
            clear(read, width)
            for k in range(size):
                weights[pair, k] = weight = weights[pair, k] * scale
                add_scaled(read, row_of(values, table[item, k], width), weight, width)
            copy(row_of(reads, order[pair], width), read, width)

    @training_loop
    def differentiate(
        plan: Plan,
        keys: np.ndarray,
        queries: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        by_read: np.ndarray,
        by_key: np.ndarray,
        by_query: np.ndarray,
        by_value: np.ndarray,
    ) -> None:
        table, order, _, items = plan
        by_weight = np.empty(table.shape[1], np.float32)
        query, incoming, outgoing = stack_floats(width), stack_floats(width), stack_floats(width)
        for pair in range(len(order)):
            ahead = order[min(pair + _LOOKAHEAD, len(order) - 1)] * width
            for f in range(0, width, LINE):
                prefetch(queries, ahead + f)
                prefetch(by_read, ahead + f)
                prefetch(by_query, ahead + f)
            item = np.uint32(items[pair])
            copy(query, row_of(queries, order[pair], width), width)
            copy(incoming, row_of(by_read, order[pair], width), width)
            size, mean = 0, np.float32(0)
            while size < table.shape[1] and table[item, size] != NOBODY:
                v, weight = table[item, size], weights[pair, size]
                by_weight[size] = slope = dot(incoming, row_of(values, v, width), width)
                add_scaled(row_of(by_value, v, width), incoming, weight, width)
                size, mean = size + 1, mean + weight * slope
            clear(outgoing, width)
            for k in range(size):
                v, by_logit = table[item, k], weights[pair, k] * (by_weight[k] - mean)
                add_scaled(outgoing, row_of(keys, v, width), by_logit, width)
                add_scaled(row_of(by_key, v, width), query, by_logit, width)
            copy(row_of(by_query, order[pair], width), outgoing, width)

    return attend, differentiate
