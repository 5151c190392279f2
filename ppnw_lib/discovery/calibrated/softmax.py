"""Conditional logit: which of its options does each row choose?"""

import numpy as np
from scipy.special import softmax

from ppnw_lib.ranking import row_slices

# The precision of a normal prior on the weight of each standardised feature.
_RIDGE = 3.0
_NEWTON_STEPS = 30
_UNAVAILABLE = np.float32(-1e30)


def shares(features: np.ndarray, weights: np.ndarray, available: np.ndarray) -> np.ndarray:
    """The probability of each option. ``features`` is (rows, features, options); the result, (rows, options)."""
    return softmax(np.where(available, weights.astype(np.float32) @ features, _UNAVAILABLE), axis=1)


def fit_softmax(features: np.ndarray, counts: np.ndarray, available: np.ndarray) -> np.ndarray:
    """The most likely weights, given how often each row chose each option, by damped Newton steps."""
    n_rows, n_features, n_options = features.shape
    totals, chosen = counts.sum(1), counts > 0
    observed = (features @ counts[:, :, None].astype(np.float32))[:, :, 0].sum(0, dtype=float)

    def moments(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's expected features, and the sum over choices of their covariance."""
        means, covariance = (features @ probability[:, :, None]), np.zeros((n_features, n_features))
        scale = np.sqrt(probability * totals[:, None], dtype=np.float32)
        for rows in row_slices(n_rows, 16 * n_features * n_options):
            deviations = (features[rows] - means[rows]) * scale[rows, None]
            covariance += (deviations @ deviations.transpose(0, 2, 1)).sum(0, dtype=float)
        return means[:, :, 0].astype(float), covariance

    def cost(probability: np.ndarray, weights: np.ndarray) -> float:
        surprise = -np.log(np.maximum(probability[chosen], 1e-37), dtype=float)
        return float(counts[chosen] @ surprise + ridge @ weights**2 / 2)

    weights = np.zeros(n_features)
    probability = shares(features, weights, available)
    means, covariance = moments(probability)
    # The floor keeps a feature that is constant but for rounding from getting a huge weight.
    ridge = _RIDGE * np.maximum(covariance.diagonal() / max(totals.sum(), 1), 1e-3)
    for _ in range(_NEWTON_STEPS):
        gradient = observed - totals @ means - ridge * weights
        step = np.linalg.solve(covariance + np.diag(ridge), gradient)
        if gradient @ step < 0.01:
            break
        before = cost(probability, weights)
        for size in 0.5 ** np.arange(12):
            probability = shares(features, weights + size * step, available)
            if cost(probability, weights + size * step) < before:
                break
        weights = weights + size * step
        means, covariance = moments(probability)
    return weights
