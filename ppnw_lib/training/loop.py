"""The two training loops: torch for any network, loss and device, and compiled SGD for the common CPU case."""

import numpy as np
import torch
from torch import Tensor

from ppnw_lib._kernels.fused import sgd_steps
from ppnw_lib._kernels.intrinsics import LINE
from ppnw_lib.data.sampling import POSITIVE, USER
from ppnw_lib.training.devices import is_host
from ppnw_lib.training.examples import weighted_batches
from ppnw_lib.training.losses import BPR, GradedBPR, Loss, LossFunction
from ppnw_lib.training.network import DotProduct, Network
from ppnw_lib.weights import Weighting

# Plain SGD overshoots and diverges on a heavily weighted example, so the learning rate times an example's
# gradient on its positive's score is clipped to this. As the rate falls, every weight takes its full effect.
LONGEST_SGD_STEP = 0.3


class TorchLoop:
    """Minimises Σ weight · loss + regularization · penalty, summed over the triples of each batch."""

    def __init__(
        self,
        network: Network,
        loss: LossFunction,
        weighting: Weighting | None,
        *,
        optimizer: str,
        regularization: float,
        batch_size: int,
    ) -> None:
        self.network, self.loss, self.weighting = network, loss, weighting
        self.regularization, self.batch_size = regularization, batch_size
        kind = torch.optim.Adam if optimizer == "adam" else torch.optim.SGD
        self.optimizer = kind(network.parameters(), fused=True)

    def epoch(self, examples: Tensor, first_rate: float, last_rate: float) -> float:
        """One pass, with the learning rate falling linearly. Returns the mean weighted loss of a triple."""
        weights = torch.cat([batch_weights for _, batch_weights in weighted_batches(examples, self.weighting)])
        total = torch.zeros((), device=examples.device)
        self.network.train()
        for start in range(0, len(examples), self.batch_size):
            rows = slice(start, start + self.batch_size)
            self.optimizer.param_groups[0]["lr"] = first_rate + (last_rate - first_rate) * start / len(examples)
            total += self._step(examples[rows].long(), weights[rows])
        self.network.eval()
        return total.item() / weights.numel()

    def _step(self, batch: Tensor, weights: Tensor) -> Tensor:
        """Nothing here may read a value, or a GPU would have to finish each step before it was sent the next."""
        # Each look-up in an embedding table would otherwise copy the items again.
        users, items = batch[:, USER], batch[:, POSITIVE:].contiguous()
        scores = self.network(users, items)
        if isinstance(self.optimizer, torch.optim.SGD):
            steepest = LONGEST_SGD_STEP / self.optimizer.param_groups[0]["lr"]
            scores.register_hook(lambda gradient: gradient * (steepest / gradient[:, :1].abs()).clamp(max=1))
        loss = (weights * self.loss(scores, batch)).sum()
        penalty = self.regularization * self.network.penalty(users, items) if self.regularization else 0
        self.optimizer.zero_grad()
        (loss + penalty).backward()
        self.optimizer.step()
        return loss.detach()


def can_fuse(network: Network, loss: Loss, device: torch.device) -> bool:
    return is_host(device) and type(network) is DotProduct and type(loss) in (BPR, GradedBPR)


class FusedLoop:
    """What ``TorchLoop`` computes with ``optimizer="sgd"`` and ``batch_size=1``, compiled.

    Only an item drawn twice in one step differs: it is updated twice in turn, not once by the sum.
    """

    def __init__(self, network: Network, loss: Loss, weighting: Weighting | None, *, regularization: float) -> None:
        self.weighting, self.regularization = weighting, regularization
        self.parameters = [parameter.detach() for parameter in network.parameters()]
        # Rows are padded to whole cache lines with zeros, which stay zero.
        self.padded = [torch.nn.functional.pad(values, (0, -values.shape[-1] % LINE)) for values in self.parameters]
        self.output_rate = float(network.get_parameter("output_shift").requires_grad)
        self.margin = loss.margin if isinstance(loss, GradedBPR) else None

    def epoch(self, examples: Tensor, first_rate: float, last_rate: float) -> float:
        """One pass, with the learning rate falling linearly. Returns an estimate of the mean weighted loss."""
        steps = sgd_steps(
            width=self.padded[0].shape[1],
            negatives=examples.shape[1] - POSITIVE - 1,
            graded=self.margin is not None,
            longest_step=np.float32(LONGEST_SGD_STEP),
            output_scale=np.float32(DotProduct.OUTPUT_SCALE),
        )
        tables = [values.numpy() for values in self.padded]
        rate, rate_change = first_rate, (last_rate - first_rate) / len(examples)
        constants = np.array([self.regularization, self.output_rate, self.margin or 0], np.float32)
        loss = 0.0
        for batch, weights in weighted_batches(examples, self.weighting):
            by_negative = weights.T.contiguous().numpy()
            loss += len(batch) * steps(*tables, batch.numpy(), by_negative, rate, rate_change, *constants)
            rate += rate_change * len(batch)
        for values, padded in zip(self.parameters, self.padded, strict=True):
            values.copy_(padded[..., : values.shape[-1]])
        return loss / len(examples)
