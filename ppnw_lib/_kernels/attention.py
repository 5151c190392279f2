"""CMN's attention in training, as a compiled loop over pairs, with its backward pass.

A training batch has too few queries for each item for matrix products to pay on the CPU.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppnw_lib._kernels.compiling import vectorised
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
)

#: Fills the end of a row of neighbours.
NOBODY = -1
#: Maps queries and the table of all users' values to what the queries read, in their shape.
Reader = Callable[[Tensor, Tensor], Tensor]
#: Each item's neighbours, then each pair's position, user and item, in order of item.
Plan = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

# How many pairs ahead rows are fetched into the cache.
_LOOKAHEAD = 4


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

    @vectorised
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

    @vectorised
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
