"""A small network that turns candidates' features into the chance that each is the one a user takes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from ppnw_lib.discovery.features import UNIT
from ppnw_lib.discovery.threads import in_threads
from ppnw_lib.settings import Count, Positive, Settings, Whole

_BATCH, _SAMPLED = 128, 48
_LEARNING_RATE = 0.03
_UNAVAILABLE = np.float32(-1e30)


class Examples(NamedTuple):
    """Shortlists with what was taken from them."""

    #: (lists, candidates, features).
    features: np.ndarray
    eligible: np.ndarray
    #: What each candidate was worth to its list's NDCG: 0 unless it was taken.
    gains: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(*(values[rows] for values in self))


class Ranker(Settings):
    """A softmax over each shortlist, of one hidden layer's output.

    It is written in NumPy because importing torch would take longer than training it on a small log.
    """

    hidden: Count = 64
    #: Several are trained and averaged, which steadies the result.
    networks: Count = 2
    epochs: Count = 10
    seed: Whole = 0
    #: Multiplies the logits; see ``sharpen``.
    sharpness: Positive = 1

    def fit(self, examples: Examples) -> Self:
        rng = np.random.default_rng(self.seed)
        some = examples.take(rng.permutation(len(examples.gains))[:1000])
        cells = some.features[some.eligible].astype(np.float32)
        centre, scale = cells.mean(0), 1 / (cells.std(0) + np.float32(0.01 * UNIT))
        steps = max(self.epochs * len(examples.gains) // _BATCH, 60)

        def train(rng: np.random.Generator) -> list[np.ndarray]:
            return _trained(examples, centre, scale, self.hidden, steps, rng)

        networks = list(in_threads(train, rng.spawn(self.networks)))
        # Side by side they are one wider network, whose first layer also does the standardising.
        first, bias, second = map(np.hstack, zip(*networks, strict=True))
        self.first_ = first * scale[:, None]
        self.bias_, self.second_ = bias - centre @ self.first_, second / len(networks)
        return self

    def sharpen(self, unseen: Examples) -> Self:
        """Set ``sharpness`` to the likeliest on lists that were not trained on. A few weeks leave it too sure."""
        logits = np.where(unseen.eligible, self.logits(unseen.features) / self.sharpness, _UNAVAILABLE)

        def surprise(sharpness: float) -> float:
            return -float((unseen.gains * log_softmax(np.float32(sharpness) * logits, axis=1)).sum(dtype=float))

        self.sharpness = float(minimize_scalar(surprise, bounds=(0.5, 1.5), options={"xatol": 0.02}).x)
        return self

    def logits(self, features: np.ndarray) -> np.ndarray:
        logits = np.empty(features.shape[:2], np.float32)
        # A few lists at a time, so that the hidden layer stays in the processor's cache.
        for start in range(0, len(features), 16):
            hidden = features[start : start + 16].reshape(-1, features.shape[2]).astype(np.float32) @ self.first_
            hidden += self.bias_
            logits[start : start + 16].flat[:] = np.maximum(hidden, 0, out=hidden) @ self.second_
        return logits * self.sharpness


class FixedBlend(Settings):
    """Takes the ranker's place where there is too little to learn from."""

    def logits(self, features: np.ndarray) -> np.ndarray:
        return features[:, :, 0] / np.float32(UNIT)


def probabilities(ranker: Ranker | FixedBlend, features: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Each candidate's expected share of what the user takes from their shortlist."""
    return np.maximum(softmax(np.where(eligible, ranker.logits(features), _UNAVAILABLE), axis=1), 1e-30) * eligible


def _trained(
    examples: Examples, centre: np.ndarray, scale: np.ndarray, hidden: int, steps: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """One network's weights, by AdamW with a falling learning rate."""
    first = rng.standard_normal((len(centre), hidden), np.float32) * np.float32(0.5 / np.sqrt(len(centre)))
    weights = [first, np.zeros(hidden, np.float32), np.zeros(hidden, np.float32)]
    means, squares = ([np.zeros_like(values) for values in weights] for _ in range(2))
    decay = float(np.clip(2000 / len(examples.gains), 0.3, 2))
    for step in range(1, steps + 1):
        features, offsets, gains = _sampled(examples, rng)
        rate = _LEARNING_RATE * min(step / 10, 1 - (step - 1) / steps)
        features -= centre
        features *= scale
        slopes = gradients(weights, features, offsets, gains)
        for values, gradient, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            spread = np.sqrt(square / (1 - 0.99**step)) + 1e-8
            values -= rate * (mean / (1 - 0.9**step) / spread + decay * values)
    return weights


def _sampled(examples: Examples, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A batch of lists, each cut to its hits and a sample of the rest, with offsets that make up for the sampling."""
    rows = rng.integers(len(examples.gains), size=_BATCH)
    gains, eligible = examples.gains[rows], examples.eligible[rows]
    is_hit = gains > 0
    order = rng.random(gains.shape, np.float32) + ~eligible - (is_hit & (is_hit.cumsum(1) <= _SAMPLED // 2))
    columns = np.argsort(order, axis=1)[:, :_SAMPLED]
    kept_gains, kept_eligible = np.take_along_axis(gains, columns, 1), np.take_along_axis(eligible, columns, 1)
    is_certain = np.take_along_axis(order, columns, 1) < 0
    n_certain = is_certain.sum(1, keepdims=True)
    stands_for = np.maximum(eligible.sum(1, keepdims=True) - n_certain, 1) / np.maximum(
        kept_eligible.sum(1, keepdims=True) - n_certain, 1
    )
    offsets = np.where(kept_eligible, np.where(is_certain, 0, np.log(stands_for)), _UNAVAILABLE).astype(np.float32)
    return examples.features[rows[:, None], columns].astype(np.float32), offsets, kept_gains


def gradients(
    weights: list[np.ndarray], features: np.ndarray, offsets: np.ndarray, gains: np.ndarray
) -> list[np.ndarray]:
    """Of the cross-entropy -Σ gains · ln softmax(logits + offsets), over the sum of the gains."""
    first, bias, second = weights
    cells = features.reshape(-1, features.shape[2])
    hidden = cells @ first
    hidden += bias
    np.maximum(hidden, 0, out=hidden)
    shares = softmax((hidden @ second).reshape(gains.shape) + offsets, axis=1)
    errors = ((shares * gains.sum(1, keepdims=True) - gains) / gains.sum()).ravel()
    of_second = errors @ hidden
    is_active = (hidden > 0).astype(hidden.dtype)
    return [(cells * errors[:, None]).T @ is_active * second, errors @ is_active * second, of_second]
