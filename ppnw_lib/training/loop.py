"""The reference training loop: any network, any loss and any weighting, on the CPU or CUDA."""

import torch
from torch import Tensor

from ppnw_lib.data.sampling import POSITIVE, USER
from ppnw_lib.training.examples import weighed
from ppnw_lib.training.losses import LossFunction
from ppnw_lib.training.network import Network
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
        weights = torch.cat([run_weights for _, run_weights in weighed(examples, self.weighting)])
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
