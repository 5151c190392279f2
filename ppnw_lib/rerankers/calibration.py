"""From base models' scores to the probability that a candidate is the user's next item."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from ppnw_lib.novelty.statistics import Novelty
from ppnw_lib.recommending.ranking import EMPTY, Block, require_finite, row_slices
from ppnw_lib.recommending.recommender import Recommender
from ppnw_lib.rerankers.softmax import fit_softmax, shares

# asinh(s / knee) is linear below the knee and logarithmic above. A few knees span every shape that scores take.
_KNEES = (0.03, 0.3, 3)


@dataclass(frozen=True)
class Shortlists:
    """The first model's best candidates for some users, with all that the calibration reads."""

    block: Block
    #: (users, models, candidates), 0 in the padding.
    scores: np.ndarray
    #: Each user's positives.
    history: csr_array
    novelty: Novelty

    @classmethod
    def of(
        cls, models: Sequence[Recommender], block: Block, size: int, novelty: Novelty
    ) -> tuple["Shortlists", np.ndarray]:
        """The shortlists of a block, and the columns of the block that they hold."""
        leading = np.asarray(models[0].score_block(block, size))
        columns = block.top(leading, size)
        short = block.narrowed(columns)
        others = (model.score_block(short, size) for model in models[1:])
        scores = np.stack([np.take_along_axis(leading, columns, 1), *others], axis=1, dtype=np.float32)
        require_finite(scores)
        history = models[0].train.positives[block.users] if block.history is None else block.history
        return cls(short, scores * short.eligible[:, None], history, novelty), columns

    @classmethod
    def gather(
        cls,
        models: Sequence[Recommender],
        users: np.ndarray,
        parts: Iterable[tuple[np.ndarray, Block]],
        size: int,
    ) -> "Shortlists":
        """The shortlists of training users, from their ``blocks``, as one."""
        train = models[0].train
        novelty, items = Novelty.of(train), np.full((len(users), size), EMPTY, np.int32)
        scores = np.zeros((len(users), len(models), size), np.float32)
        for rows, block in parts:
            short, columns = cls.of(models, block, size, novelty)
            items[rows], scores[rows] = block.items_at(columns), short.scores
        return cls(Block(users, np.maximum(items, 0), items != EMPTY), scores, train.positives[users], novelty)

    @cached_property
    def items(self) -> np.ndarray:
        return self.block.by_item(np.arange(self.history.shape[1], dtype=np.int32))

    def take(self, rows: np.ndarray | slice) -> "Shortlists":
        """The shortlists of some of the users."""
        block = Block(self.block.users[rows], self.items[rows], self.block.eligible[rows])
        return Shortlists(block, self.scores[rows], self.history[rows], self.novelty)

    def hits(self, relevant: csr_array) -> np.ndarray:
        """Mark the candidates that are in a matrix with a row for each user."""
        items = self.items
        rows = np.repeat(np.arange(len(items)), items.shape[1])
        return (relevant[rows, items.ravel()].reshape(items.shape) > 0) & self.block.eligible

    def describe_users(self) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of each user's number of items, and their taste for novelty (Eq. 4)."""
        lengths = np.maximum(np.diff(self.history.indptr), 1)
        return np.log(lengths), self.history @ self.novelty.item / lengths


class Calibration(NamedTuple):
    """P(next item) = P(it is on the shortlist) · P(it is this candidate | it is), both fitted by likelihood."""

    #: Each model's typical score, then the mean item novelty, log history length and taste.
    centres: np.ndarray
    candidate_weights: np.ndarray
    reach_weights: np.ndarray

    @classmethod
    def fit(cls, short: Shortlists, hits: np.ndarray, n_relevant: np.ndarray) -> tuple["Calibration", np.ndarray]:
        """Fit to held-out items. Also returns each user's influence on ``candidate_weights``."""
        eligible = short.block.eligible
        cells = max(eligible.sum(), 1)
        typical = np.abs(short.scores).sum((0, 2), dtype=float) / cells
        mean_novelty = short.block.by_item(short.novelty.item)[eligible].sum() / cells
        centres = np.array([*np.where(typical > 0, typical, 1), mean_novelty, *np.mean(short.describe_users(), axis=1)])
        partial = cls(centres, np.empty(0), np.empty(0))

        features = partial.features(short)
        weights, influence = fit_softmax(features, hits, eligible)
        reach = partial._reach_features(short, shares(features, weights, eligible))
        counts = np.column_stack([hits.sum(1), n_relevant - hits.sum(1)])
        return cls(centres, weights, fit_softmax(reach, counts, np.ones(counts.shape, bool)).weights), influence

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
        eligible, (n_users, n_models, size) = short.block.eligible, short.scores.shape
        novelty = short.block.by_item((short.novelty.item - self.centres[-3]).astype(np.float32))
        length, taste = self._traits(short)
        common = [novelty, novelty**2, novelty * taste, novelty * length, novelty**2 * taste]
        features = np.empty((n_users, len(common) + n_models * (len(_KNEES) + 3), size), np.float32)
        slots = iter(features.transpose(1, 0, 2))
        for values in common:
            next(slots)[:] = values
        count = np.maximum(eligible.sum(1, keepdims=True), 1).astype(np.float32)
        for scores, typical in zip(short.scores.transpose(1, 0, 2), self.centres[:-3].tolist(), strict=True):
            scores = scores / typical
            bent = [np.arcsinh(scores / knee) for knee in _KNEES]
            centred = (scores - scores.sum(1, keepdims=True) / count) * eligible
            standard = np.arcsinh(centred / (np.sqrt((centred**2).sum(1, keepdims=True) / count) + 1e-4))
            for values in (*bent, standard, standard * novelty, standard * length):
                next(slots)[:] = values
        return features

    def _traits(self, short: Shortlists) -> np.ndarray:
        return (np.array(short.describe_users()) - self.centres[-2:, None]).astype(np.float32)[:, :, None]

    def _reach_features(self, short: Shortlists, within: np.ndarray) -> np.ndarray:
        """The features of two options, on the shortlist and off it; those of the second are 0."""
        flatness = entr(within).sum(1, keepdims=True) - np.log(within.shape[1])
        on = np.column_stack([np.ones(len(within)), *self._traits(short), flatness]).astype(np.float32)
        return np.stack([on, np.zeros_like(on)], axis=2)
