"""Accuracy against novelty along the dial, and the choice of a setting within a budget."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppnw_lib.discovery.calibrated.expected_loss import ExpectedLoss
from ppnw_lib.discovery.calibrated.selection import shortlist_size
from ppnw_lib.discovery.calibrated.shortlists import Shortlists
from ppnw_lib.evaluation import Protocol
from ppnw_lib.metrics import list_coverage, per_user
from ppnw_lib.ranking import blocks
from ppnw_lib.recommender import Recommender

# Settings of the dial, in units of ``dial_unit``.
_STEPS = np.geomspace(0.02, 200, 33)
_BISECTIONS = 5
# The frontier ends at this loss, or at twice the budget if that is more.
_FURTHEST_LOSS = 0.2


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
    return {
        "novelty": means["novelty"],
        "long_tail": means["long_tail"],
        "coverage": list_coverage(items, protocol),
        "ndcg_measured": means["ndcg"],
        "tail_recall": means["tail_recall"],
    }


def single_point(items: np.ndarray, protocol: Protocol) -> pd.DataFrame:
    """The frontier of a model that has no dial, from its lists."""
    measured = describe_lists(items, protocol)
    unmoved = dict.fromkeys(("dial", "accuracy_loss", "accuracy_loss_low", "accuracy_loss_high"), 0.0)
    return pd.DataFrame([unmoved | {"ndcg": measured["ndcg_measured"]} | measured | {"chosen": True}])


def trace_frontier(expected: ExpectedLoss, protocol: Protocol, budget: float) -> pd.DataFrame:
    """A row for each setting. ``chosen`` marks the most novel one whose whole interval is within the budget."""

    def point_at(dial: float) -> dict[str, float]:
        columns = expected.columns(dial)
        measured = describe_lists(expected.short.block.items_at(columns), protocol)
        return {"dial": float(dial)} | expected.at(dial, columns) | measured

    points = [point_at(0)]
    for dial in dial_unit(expected.probability, expected.k) * _STEPS:
        points.append(point_at(dial))
        if points[-1]["accuracy_loss"] > max(_FURTHEST_LOSS, 2 * budget):
            break
    for _ in range(_BISECTIONS):
        inside = max(point["dial"] for point in points if point["accuracy_loss_high"] <= budget)
        if outside := [point["dial"] for point in points if point["dial"] > inside]:
            points.append(point_at((inside + min(outside)) / 2))
    table = pd.DataFrame(points).sort_values("dial", ignore_index=True)
    affordable = table.loc[table["accuracy_loss_high"] <= budget, expected.objective]
    # Rounded, so that of equally novel settings the lowest is chosen.
    return table.assign(chosen=table.index == affordable.round(9).idxmax())
