"""Compiled SGD for dot-product models with a BPR loss: the inner loop of ``FusedLoop``."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from ppnw_lib._kernels.compiling import vectorised
from ppnw_lib._kernels.intrinsics import LINE, fast_exp, prefetch, stack_floats
from ppnw_lib._kernels.sampling import ORDER, POSITIVE, USER

# How many steps ahead rows are fetched into the cache.
_LOOKAHEAD = 4
# The logarithm is too slow to take at every step, so the reported loss comes from one step in this many.
_LOSS_EVERY = 16


@cache
def sgd_steps(
    width: int, negatives: int, graded: bool, longest_step: np.float32, output_scale: np.float32
) -> Callable[..., float]:
    """Compile for fixed sizes, so that the loops unroll into whole vector instructions."""

    @vectorised
    def steps(
        user_factors: np.ndarray,
        item_factors: np.ndarray,
        output_shift: np.ndarray,
        examples: np.ndarray,
        weights: np.ndarray,
        first_rate: float,
        rate_change: float,
        regularization: np.float32,
        output_rate: np.float32,
        margin: np.float32,
    ) -> float:
        zero, one = np.float32(0), np.float32(1)
        # Copies on the stack cannot overlap the tables, which lets the compiler keep them in registers.
        shift, output = stack_floats(width), stack_floats(width)
        query, pull = stack_floats(width), stack_floats(width)
        lead, push = stack_floats(negatives), stack_floats(negatives)
        for f in range(width):
            shift[f] = output_shift[f]
        loss, measured = 0.0, 0

        for row in range(len(examples)):
            ahead = min(row + _LOOKAHEAD, len(examples) - 1)
            for f in range(0, width, LINE):
                prefetch(user_factors, examples[ahead, USER] * width + f)
                for n in range(1 + negatives):
                    prefetch(item_factors, examples[ahead, POSITIVE + n] * width + f)

            u, i = np.uint32(examples[row, USER]), np.uint32(examples[row, POSITIVE])
            positive_score = zero
            for f in range(width):
                output[f] = one + output_scale * shift[f]
                query[f] = user_factors[u, f] * output[f]
                positive_score += query[f] * item_factors[i, f]
                pull[f] = zero
            for n in range(negatives):
                j, negative_score = np.uint32(examples[row, POSITIVE + 1 + n]), zero
                for f in range(width):
                    negative_score += query[f] * item_factors[j, f]
                lead[n], push[n] = positive_score - negative_score, weights[n, row]
                if graded:
                    order = np.float32(examples[row, ORDER])
                    push[n] *= np.float32(lead[n] * order <= margin) / order

            if row % _LOSS_EVERY == 0:
                measured += negatives
                for n in range(negatives):
                    loss += push[n] * (max(-lead[n], zero) + math.log(one + fast_exp(-abs(lead[n]))))

            rate, total = np.float32(first_rate + rate_change * row), zero
            for n in range(negatives):
                push[n] *= rate / (one + fast_exp(lead[n]))
                total += push[n]
            if total > longest_step:
                for n in range(negatives):
                    push[n] *= longest_step / total
                total = longest_step
            decay = rate * regularization
            shared_decay = decay * np.float32(negatives)

            for n in range(negatives):
                j = np.uint32(examples[row, POSITIVE + 1 + n])
                for f in range(width):
                    pull[f] -= push[n] * item_factors[j, f]
                    item_factors[j, f] = (one - decay) * item_factors[j, f] - push[n] * query[f]
            for f in range(width):
                pull[f] += total * item_factors[i, f]
                item_factors[i, f] = (one - shared_decay) * item_factors[i, f] + total * query[f]
            for f in range(width):
                user = user_factors[u, f]
                user_factors[u, f] = (one - shared_decay) * user + pull[f] * output[f]
                shift[f] += output_rate * output_scale * (pull[f] * user - shared_decay * output_scale * shift[f])

        for f in range(width):
            output_shift[f] = shift[f]
        return loss / measured

    return steps
