"""From base models' scores to the probability that a candidate is the user's next item."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from ppnw_lib.discovery.calibrated.shortlists import Shortlists
from ppnw_lib.discovery.calibrated.softmax import fit_softmax, shares
from ppnw_lib.ranking import row_slices

# asinh(s / knee) is linear below the knee and logarithmic above. A few knees span every shape that scores take.
_KNEES = (0.03, 0.3, 3)
# Where each kind of value lies in ``Calibration.centres``.
_TYPICAL_SCORES, _MEAN_NOVELTY, _MEAN_TRAITS = slice(-3), -3, slice(-2, None)


class Calibration(NamedTuple):
    """P(next item) = P(it is on the shortlist) · P(it is this candidate | it is), both fitted by likelihood."""

    #: Each model's typical score, then the mean item novelty, log history length and taste.
    centres: np.ndarray
    candidate_weights: np.ndarray
    reach_weights: np.ndarray

    @classmethod
    def fit(cls, short: Shortlists, hits: np.ndarray, n_relevant: np.ndarray) -> "Calibration":
        """Fit to held-out items."""
        eligible = short.block.eligible
        cells = max(eligible.sum(), 1)
        typical = np.abs(short.scores).sum((0, 2), dtype=float) / cells
        mean_novelty = short.block.by_item(short.novelty.item)[eligible].sum() / cells
        centres = np.array([*np.where(typical > 0, typical, 1), mean_novelty, *np.mean(short.describe_users(), axis=1)])
        partial = cls(centres, np.empty(0), np.empty(0))

        features = partial.features(short)
        weights = fit_softmax(features, hits, eligible)
        reach = partial._reach_features(short, shares(features, weights, eligible))
        counts = np.column_stack([hits.sum(1), n_relevant - hits.sum(1)])
        return cls(centres, weights, fit_softmax(reach, counts, np.ones(counts.shape, bool)))

    def probabilities(self, short: Shortlists) -> np.ndarray:
        n_users, size = short.items.shape
        parts = row_slices(n_users, size * len(self.candidate_weights))
        return np.vstack([self._probabilities(short.take(rows)) for rows in parts])

    def _probabilities(self, short: Shortlists) -> np.ndarray:
        within = shares(self.features(short), self.candidate_weights, short.block.eligible)
        reach = shares(self._reach_features(short, within), self.reach_weights, np.ones((len(within), 2), bool))
        return within * reach[:, :1] * short.block.eligible

    def features(self, short: Shortlists) -> np.ndarray:
        """(users, features, candidates). A user's traits enter as products, since a softmax ignores constants."""
        n_users, n_models, size = short.scores.shape
        novelty = short.block.by_item((short.novelty.item - self.centres[_MEAN_NOVELTY]).astype(np.float32))
        length, taste = self._traits(short)
        common = [novelty, novelty**2, novelty * taste, novelty * length, novelty**2 * taste]
        # Filled in place, since stacking would hold this large array twice.
        features = np.empty((n_users, len(common) + n_models * (len(_KNEES) + 3), size), np.float32)
        slots = iter(features.transpose(1, 0, 2))
        for values in common:
            next(slots)[:] = values
        for model, typical in enumerate(self.centres[_TYPICAL_SCORES].tolist()):
            scores = short.scores[:, model] / typical
            bent = [np.arcsinh(scores / knee) for knee in _KNEES]
            standard = np.arcsinh(_standardised(scores, short.block.eligible))
            for values in (*bent, standard, standard * novelty, standard * length):
                next(slots)[:] = values
        return features

    def _traits(self, short: Shortlists) -> np.ndarray:
        """(2, users, 1): log history length and taste, less their means."""
        return (np.array(short.describe_users()) - self.centres[_MEAN_TRAITS, None]).astype(np.float32)[:, :, None]

    def _reach_features(self, short: Shortlists, within: np.ndarray) -> np.ndarray:
        """The features of two options, on the shortlist and off it; those of the second are 0."""
        flatness = entr(within).sum(1, keepdims=True) - np.log(within.shape[1])
        on = np.column_stack([np.ones(len(within)), *self._traits(short), flatness]).astype(np.float32)
        return np.stack([on, np.zeros_like(on)], axis=2)


def _standardised(scores: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Z-scores within each user's shortlist; 0 in the padding."""
    count = np.maximum(eligible.sum(1, keepdims=True), 1).astype(np.float32)
    centred = (scores - scores.sum(1, keepdims=True) / count) * eligible
    return centred / (np.sqrt((centred**2).sum(1, keepdims=True) / count) + 1e-4)
