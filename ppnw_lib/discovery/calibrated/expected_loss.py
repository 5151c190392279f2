"""A smooth estimate of the accuracy that a setting of the dial costs."""

import numpy as np
from scipy.special import ndtri

from ppnw_lib.discovery.calibrated.calibration import Calibration
from ppnw_lib.discovery.calibrated.selection import Objective, select
from ppnw_lib.discovery.calibrated.shortlists import Shortlists
from ppnw_lib.metrics import discounts
from ppnw_lib.ranking import EMPTY

_Z = ndtri(0.975)
# Optimism shrinks as users grow in number, so a few draws for a few of them measure it well enough.
_OPTIMISM_DRAWS, _OPTIMISM_USERS = 4, 1000


class ExpectedLoss:
    """Calibrates on a validation set, and then gives the relative loss of NDCG@k at any setting of the dial.

    Counting hits cannot resolve a loss of 2%, so this adds up calibrated probabilities instead, and corrects the
    sum for its ``Optimism``. The 95% interval is by the delta method, and covers both the draw of users and its
    effect on the calibration's weights.
    """

    def __init__(
        self, short: Shortlists, hits: np.ndarray, n_relevant: np.ndarray, objective: Objective, k: int
    ) -> None:
        self.short, self.objective, self.k = short, objective, min(k, hits.shape[1])
        self.calibration, self._influence = Calibration.fit(short, hits, n_relevant)
        self.probability = self.calibration.probabilities(short)
        self._worth = _worth_of_places(n_relevant, self.k)
        self._optimism = Optimism(short, self.calibration, self._influence, self._worth, objective)

        # Less their mean, the features are the gradient of ln p in the calibration's weights.
        within = self.probability / np.maximum(self.probability.sum(1, keepdims=True), 1e-30)
        self._gradients = self.calibration.features(short)
        self._gradients -= self._gradients @ within[:, :, None]
        self._most_accurate = self._ndcg(self.columns(0))

    def columns(self, dial: float) -> np.ndarray:
        """Each user's list, as columns of their shortlist."""
        return select(self.short, self.probability, dial, self.objective, self.k)

    def at(self, dial: float, columns: np.ndarray) -> dict[str, float]:
        """The loss with its interval, and the mean expected ``ndcg``, given the dial and its ``columns``."""
        ndcg, gradient = self._ndcg(columns)
        best, best_gradient = self._most_accurate
        kept = ndcg.sum() / best.sum()
        # A user moves the estimate by their own lists, and by their pull on the weights.
        by_user = ndcg - kept * best + self._influence @ (gradient - kept * best_gradient)
        margin = _Z * np.linalg.norm(by_user) / best.sum()
        loss = 1 - kept + self._optimism.at(dial)
        interval = {"accuracy_loss_low": loss - margin, "accuracy_loss_high": loss + margin}
        return {"accuracy_loss": loss} | interval | {"ndcg": ndcg.mean()}

    def _ndcg(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each user's expected NDCG, and the gradient of their sum in the calibration's weights."""
        gains = _gains(self.probability, columns, self._worth)
        gradients = self._gradients[np.arange(len(columns))[:, None], :, columns]
        return gains.sum(1), np.einsum("uk,ukf->f", gains, gradients)


class Optimism:
    """How much too low a loss comes out when the same probabilities both choose the lists and judge them.

    The dial takes the items whose probability the calibration's error overstates, and drops those whose
    probability it understates. A parametric bootstrap measures the effect: the fitted weights play the truth,
    and weights drawn around them play the estimate.
    """

    def __init__(
        self,
        short: Shortlists,
        calibration: Calibration,
        influence: np.ndarray,
        worth: np.ndarray,
        objective: Objective,
    ) -> None:
        rng = np.random.default_rng(0)
        errors = rng.normal(size=(_OPTIMISM_DRAWS, len(influence))) @ influence
        users = np.sort(rng.permutation(len(influence))[:_OPTIMISM_USERS])
        self._short, self._worth, self._objective = short.take(users), worth[users], objective
        self._truth = calibration.probabilities(self._short)
        # Each error is taken with both signs, which cancels the part of its effect that is only noise.
        self._estimates = [
            calibration._replace(candidate_weights=calibration.candidate_weights + error).probabilities(self._short)
            for error in (*errors, *-errors)
        ]
        self._most_accurate = self._totals(0)

    def at(self, dial: float) -> float:
        seemingly_kept, kept = (self._totals(dial) / self._most_accurate).mean(0)
        return max(seemingly_kept - kept, 0)

    def _totals(self, dial: float) -> np.ndarray:
        """For each estimate, the total NDCG of the lists that it chooses: by its own account, and in truth."""
        totals = []
        for estimate in self._estimates:
            columns = select(self._short, estimate, dial, self._objective, self._worth.shape[1])
            totals.append([_gains(judge, columns, self._worth).sum() for judge in (estimate, self._truth)])
        return np.array(totals)


def _worth_of_places(n_relevant: np.ndarray, k: int) -> np.ndarray:
    """(users, k): the NDCG that a place earns for each unit of probability that its item is the user's next."""
    ideal = np.cumsum(discounts(k))[np.minimum(n_relevant, k) - 1]
    return np.outer(n_relevant / ideal, discounts(k))


def _gains(probability: np.ndarray, columns: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """What each place of each list is expected to add to the user's NDCG."""
    return np.take_along_axis(probability, columns, 1) * (columns != EMPTY) * worth
