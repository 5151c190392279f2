"""Accuracy against novelty along the dial, with a smooth estimate of the accuracy lost."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ppnw_lib.evaluation.metrics import coverage, per_user
from ppnw_lib.evaluation.protocols import Protocol
from ppnw_lib.recommending.ranking import EMPTY, blocks
from ppnw_lib.recommending.recommender import Recommender
from ppnw_lib.rerankers.calibrated import Objective, select, shortlist_size
from ppnw_lib.rerankers.calibration import Calibration, Shortlists

_Z = ndtri(0.975)
# Settings of the dial, in units of ``dial_unit``.
_STEPS = np.geomspace(0.02, 200, 33)
_BISECTIONS = 5


def shortlists_of(models: Sequence[Recommender], protocol: Protocol) -> Shortlists:
    train, users = protocol.split.train, protocol.users
    size = shortlist_size(protocol.k, train)
    if protocol.candidates is not None:
        size = min(size, np.diff(protocol.candidates.indptr).max())
    return Shortlists.gather(
        models, users, blocks(users, train.seen[users], protocol.candidates, protocol.relevant), size
    )


def dial_unit(probability: np.ndarray, k: int) -> float:
    """The mean probability of a list's last place: about the setting at which the dial begins to cost accuracy."""
    return float(max(np.sort(probability)[:, -k:][:, 0].mean(), probability.mean()))


def describe_lists(items: np.ndarray, protocol: Protocol) -> dict[str, float]:
    """The measured figures of a row of the frontier. One that no user has is 0."""
    means = per_user(items, protocol).mean().fillna(0)
    exposure = np.bincount(items[items != EMPTY], minlength=protocol.split.train.n_items)
    listed = {name: means[name] for name in ("novelty", "long_tail")} | {"coverage": float(coverage(exposure))}
    return listed | {"ndcg_measured": means["ndcg"], "tail_recall": means["tail_recall"]}


def single_point(items: np.ndarray, protocol: Protocol) -> pd.DataFrame:
    """The frontier of a model that has no dial, from its lists."""
    measured = describe_lists(items, protocol)
    unmoved = dict.fromkeys(("dial", "accuracy_loss", "accuracy_loss_low", "accuracy_loss_high"), 0.0)
    return pd.DataFrame([unmoved | {"ndcg": measured["ndcg_measured"]} | measured | {"chosen": True}])


class Frontier:
    """Calibrates on a validation set, and then gives the figures at any setting of the dial.

    Counting hits cannot resolve a loss of 2%, so ``ndcg`` and ``accuracy_loss`` add up calibrated probabilities
    instead. The loss's 95% interval is by the delta method, and covers both the draw of users and its effect on
    the calibration's weights.
    """

    def __init__(self, short: Shortlists, hits: np.ndarray, protocol: Protocol, objective: Objective) -> None:
        self.short, self.protocol, self.objective = short, protocol, objective
        self.calibration, self._influence = Calibration.fit(short, hits, protocol.n_relevant)
        self._probability = self.calibration.probabilities(short)
        self._features = self.calibration.features(short)
        within = self._probability / np.maximum(self._probability.sum(1, keepdims=True), 1e-30)
        # Less their mean, the features are the gradient of ln p.
        self._features -= self._features @ within[:, :, None]
        self._k = min(protocol.k, hits.shape[1])
        self._discount = 1 / np.log2(np.arange(self._k) + 2)
        self._worth = protocol.n_relevant / np.cumsum(self._discount)[np.minimum(protocol.n_relevant, self._k) - 1]
        self._most_accurate = self._expected_ndcg(self._columns(0))

    def trace(self, budget: float) -> pd.DataFrame:
        """A row for each setting. ``chosen`` marks the most novel one whose whole interval is within the budget."""
        unit = dial_unit(self._probability, self._k)
        points = [self.at(0)]
        for step in _STEPS:
            points.append(self.at(unit * step))
            if points[-1]["accuracy_loss"] > max(0.2, 2 * budget):
                break
        for _ in range(_BISECTIONS):
            inside = max(point["dial"] for point in points if point["accuracy_loss_high"] <= budget)
            if outside := [point["dial"] for point in points if point["dial"] > inside]:
                points.append(self.at((inside + min(outside)) / 2))
        table = pd.DataFrame(points).sort_values("dial", ignore_index=True)
        affordable = table.loc[table["accuracy_loss_high"] <= budget, self.objective]
        return table.assign(chosen=table.index == affordable.round(9).idxmax())

    def at(self, dial: float) -> dict[str, float]:
        columns = self._columns(dial)
        (ndcg, gradient), (best, best_gradient) = self._expected_ndcg(columns), self._most_accurate
        kept = ndcg.sum() / best.sum()
        by_user = (ndcg - kept * best + self._influence @ (gradient - kept * best_gradient)) / best.sum()
        loss, margin = 1 - kept, _Z * np.linalg.norm(by_user)
        smooth = {"accuracy_loss": loss, "accuracy_loss_low": loss - margin, "accuracy_loss_high": loss + margin}
        measured = describe_lists(self.short.block.items_at(columns), self.protocol)
        return {"dial": float(dial)} | smooth | {"ndcg": ndcg.mean()} | measured

    def _columns(self, dial: float) -> np.ndarray:
        return select(self.short, self._probability, dial, self.objective, self._k)

    def _expected_ndcg(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each user's expected NDCG, and the gradient of their sum in the calibration's weights."""
        gains = np.take_along_axis(self._probability, columns, 1) * (columns != EMPTY) * self._discount
        gains *= self._worth[:, None]
        features = self._features[np.arange(len(columns))[:, None], :, columns]
        return gains.sum(1), np.einsum("uk,ukf->f", gains, features)
