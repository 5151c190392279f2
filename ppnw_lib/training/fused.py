"""The fast CPU path for dot-product models: compiled SGD, one positive and its negatives a step.

It computes what ``TorchLoop`` does with ``optimizer="sgd"`` and ``batch_size=1``, and a test holds it to that.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ppnw_lib.data.sampling import ORDER, POSITIVE, USER
from ppnw_lib.novelty.weights import Weighting
from ppnw_lib.training.examples import weighed
from ppnw_lib.training.intrinsics import fast_exp, prefetch, stack_floats
from ppnw_lib.training.losses import BPR, GradedBPR, Loss
from ppnw_lib.training.network import DotProduct, Network

# Rows are padded with zeros, which stay zero, to whole cache lines of this many floats.
_LINE = 16
# How many steps ahead rows are fetched into the cache.
_LOOKAHEAD = 4
# The logarithm is too slow to take at every step, so the reported loss comes from one step in this many.
_LOSS_EVERY = 16
_OUTPUT_SCALE = np.float32(DotProduct.OUTPUT_SCALE)


def can_fuse(network: Network, loss: Loss, device: torch.device) -> bool:
    return device.type == "cpu" and type(network) is DotProduct and type(loss) in (BPR, GradedBPR)


class FusedLoop:
    def __init__(self, network: Network, loss: Loss, weighting: Weighting | None, *, regularization: float) -> None:
        self.weighting, self.regularization = weighting, regularization
        self.parameters = [parameter.detach() for parameter in network.parameters()]
        self.padded = [torch.nn.functional.pad(values, (0, -values.shape[-1] % _LINE)) for values in self.parameters]
        self.output_rate = float(network.get_parameter("output_shift").requires_grad)
        self.margin = loss.margin if isinstance(loss, GradedBPR) else None

    def epoch(self, examples: Tensor, first_rate: float, last_rate: float) -> float:
        """One pass, with the learning rate falling linearly. Returns an estimate of the mean weighted loss."""
        steps = _compiled(self.padded[0].shape[1], examples.shape[1] - POSITIVE - 1, self.margin is not None)
        tables = [values.numpy() for values in self.padded]
        rate, rate_change = first_rate, (last_rate - first_rate) / len(examples)
        constants = np.array([self.regularization, self.output_rate, self.margin or 0], np.float32)
        loss = 0.0
        for run, weights in weighed(examples, self.weighting):
            by_negative = weights.T.contiguous().numpy()
            loss += len(run) * steps(*tables, run.numpy(), by_negative, rate, rate_change, *constants)
            rate += rate_change * len(run)
        for values, padded in zip(self.parameters, self.padded, strict=True):
            values.copy_(padded[..., : values.shape[-1]])
        return loss / len(examples)


@cache
def _compiled(width: int, negatives: int, graded: bool) -> Callable[..., float]:
    """Compile for fixed sizes, so that the loops unroll into whole vector instructions."""
    lanes = -(-negatives // 8) * 8
    gathered = (1 + negatives) * width

    # No flag here assumes finite values: a diverged run must still show up as NaN.
    @njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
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
        user, query, pull, shift = (
            stack_floats(width),
            stack_floats(width),
            stack_floats(width),
            stack_floats(width),
        )
        items, lead, push = stack_floats(gathered), stack_floats(lanes), stack_floats(lanes)
        for f in range(width):
            shift[f] = output_shift[f]
        for j in range(lanes):
            lead[j] = push[j] = zero
        loss, measured = 0.0, 0

        for row in range(len(examples)):
            ahead = min(row + _LOOKAHEAD, len(examples) - 1)
            for f in range(0, width, _LINE):
                prefetch(user_factors, examples[ahead, USER] * width + f)
                for j in range(1 + negatives):
                    prefetch(item_factors, examples[ahead, POSITIVE + j] * width + f)

            u = np.uint32(examples[row, USER])
            for f in range(width):
                user[f] = user_factors[u, f]
                query[f] = user[f] * (one + _OUTPUT_SCALE * shift[f])
            for j in range(1 + negatives):
                i = np.uint32(examples[row, POSITIVE + j])
                for f in range(width):
                    items[j * width + f] = item_factors[i, f]
            for j in range(negatives):
                difference = zero
                for f in range(width):
                    difference += query[f] * (items[f] - items[(1 + j) * width + f])
                lead[j], push[j] = difference, weights[j, row]
                if graded:
                    order = np.float32(examples[row, ORDER])
                    push[j] *= np.float32(difference * order <= margin) / order

            if row % _LOSS_EVERY == 0:
                measured += negatives
                for j in range(negatives):
                    loss += push[j] * (max(-lead[j], zero) + math.log1p(math.exp(-abs(lead[j]))))

            rate = np.float32(first_rate + rate_change * row)
            for j in range(lanes):
                push[j] *= rate / (one + fast_exp(lead[j]))
            decay = rate * regularization
            shared_decay = decay * np.float32(negatives)

            total = zero
            for j in range(negatives):
                total += push[j]
            for f in range(width):
                pull[f] = total * items[f]
            for j in range(negatives):
                i = np.uint32(examples[row, POSITIVE + 1 + j])
                for f in range(width):
                    pull[f] -= push[j] * items[(1 + j) * width + f]
                    item_factors[i, f] -= push[j] * query[f] + decay * items[(1 + j) * width + f]
            i = np.uint32(examples[row, POSITIVE])
            for f in range(width):
                item_factors[i, f] += total * query[f] - shared_decay * items[f]
            for f in range(width):
                drift = _OUTPUT_SCALE * shift[f]
                user_factors[u, f] = user[f] + pull[f] * (one + drift) - shared_decay * user[f]
                shift[f] += output_rate * _OUTPUT_SCALE * (pull[f] * user[f] - shared_decay * drift)

        for f in range(width):
            output_shift[f] = shift[f]
        return loss / measured

    return steps
