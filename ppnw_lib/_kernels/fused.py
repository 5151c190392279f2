"""The fast CPU path for dot-product models: compiled SGD, one positive and its negatives a step.

It computes what ``TorchLoop`` does with ``optimizer="sgd"`` and ``batch_size=1``, and a test holds it to that.
Only an item drawn twice in one step differs: it is updated twice in turn, not once by the sum.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ppnw_lib._kernels.intrinsics import LINE, fast_exp, prefetch, stack_floats, training_loop
from ppnw_lib.data.sampling import ORDER, POSITIVE, USER
from ppnw_lib.training.devices import is_host
from ppnw_lib.training.examples import weighed
from ppnw_lib.training.loop import LONGEST_SGD_STEP
from ppnw_lib.training.losses import BPR, GradedBPR, Loss
from ppnw_lib.training.network import DotProduct, Network
from ppnw_lib.weights import Weighting

# How many steps ahead rows are fetched into the cache.
_LOOKAHEAD = 4
# The logarithm is too slow to take at every step, so the reported loss comes from one step in this many.
_LOSS_EVERY = 16
_LONGEST_STEP = np.float32(LONGEST_SGD_STEP)
_OUTPUT_SCALE = np.float32(DotProduct.OUTPUT_SCALE)


def can_fuse(network: Network, loss: Loss, device: torch.device) -> bool:
    return is_host(device) and type(network) is DotProduct and type(loss) in (BPR, GradedBPR)


class FusedLoop:
    def __init__(self, network: Network, loss: Loss, weighting: Weighting | None, *, regularization: float) -> None:
        self.weighting, self.regularization = weighting, regularization
        self.parameters = [parameter.detach() for parameter in network.parameters()]
        # Rows are padded to whole cache lines with zeros, which stay zero.
        self.padded = [torch.nn.functional.pad(values, (0, -values.shape[-1] % LINE)) for values in self.parameters]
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

    @training_loop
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
                output[f] = one + _OUTPUT_SCALE * shift[f]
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
            if total > _LONGEST_STEP:
                for n in range(negatives):
                    push[n] *= _LONGEST_STEP / total
                total = _LONGEST_STEP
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
                shift[f] += output_rate * _OUTPUT_SCALE * (pull[f] * user - shared_decay * _OUTPUT_SCALE * shift[f])

        for f in range(width):
            output_shift[f] = shift[f]
        return loss / measured

    return steps
