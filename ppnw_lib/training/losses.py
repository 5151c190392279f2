"""Losses. Each gives one value for each triple, so that any weighting can scale it."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import softplus

from ppnw_lib.data.sampling import ORDER, POSITIVE, USER
from ppnw_lib.settings import NonNegative, Positive, Settings
from ppnw_lib.training.network import positive_and_negatives
from ppnw_lib.weights import Novelty

#: Maps scores (n, 1 + m), the positive's first, and their table of examples to losses (n, m).
LossFunction = Callable[[Tensor, Tensor], Tensor]


class Loss(Settings):
    def prepare(self, positives: csr_array, device: torch.device) -> LossFunction:
        """The loss for this training data."""
        raise NotImplementedError


class BPR(Loss):
    """Bayesian personalised ranking (Rendle et al. 2009): softplus(s_uj − s_ui).

    The PPNW paper prints it with a square and without the minus sign (Eqs. 3, 10 and 12).
    """

    def prepare(self, positives: csr_array, device: torch.device) -> LossFunction:
        def loss(scores: Tensor, examples: Tensor) -> Tensor:
            positive, negatives = positive_and_negatives(scores)
            return softplus(negatives - positive)

        return loss


class SquaredBPR(Loss):
    """Eq. 3 of the PPNW paper as printed, [ln σ(s_ui − s_uj)]², kept to show what that reading gives."""

    def prepare(self, positives: csr_array, device: torch.device) -> LossFunction:
        bpr = BPR().prepare(positives, device)
        return lambda scores, examples: bpr(scores, examples).square()


class GradedBPR(Loss):
    """HOP-Rec's loss: BPR over k for a positive k steps away, and 0 once it leads by more than margin / k."""

    margin: Positive = 1

    def prepare(self, positives: csr_array, device: torch.device) -> LossFunction:
        def loss(scores: Tensor, examples: Tensor) -> Tensor:
            positive, negatives = positive_and_negatives(scores)
            lead, order = positive - negatives, examples[:, ORDER, None]
            return softplus(-lead) * (lead * order <= self.margin) / order

        return loss


class AllRank(Loss):
    """Weighted least squares over all cells (Steck 2010); with ``beta`` above 0, AllRank-Pop (Steck 2011).

    A positive has target 1 and a weight proportional to popularity^(−beta), with mean 1 over the positives.
    Every other cell has target ``missing_target`` and weight ``missing_weight``. Sampled negatives stand in
    for those cells and are weighted up to match, so an epoch's loss estimates the loss over all cells.
    The defaults are the PPNW paper's. Not checked against Steck's papers.
    """

    beta: NonNegative = 0
    missing_weight: Positive = 0.005
    missing_target: NonNegative = 0.4

    def prepare(self, positives: csr_array, device: torch.device) -> LossFunction:
        decayed = Novelty.of(positives).popularity ** -self.beta
        lengths = np.maximum(np.diff(positives.indptr), 1)
        item_weight, user_weight = (
            torch.tensor(weight, dtype=torch.float32, device=device)
            for weight in (
                decayed / decayed[positives.indices].mean(),
                self.missing_weight * (positives.shape[1] - lengths) / lengths,
            )
        )

        def loss(scores: Tensor, examples: Tensor) -> Tensor:
            positive, negatives = positive_and_negatives(scores)
            observed = item_weight[examples[:, POSITIVE], None] * (positive - 1).square()
            missing = user_weight[examples[:, USER], None] * (negatives - self.missing_target).square()
            return (observed + missing) / missing.shape[1]

        return loss
