"""What each setting of the dial costs and buys on held-out periods, and the setting that spends a budget."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppnw_lib.discovery.comparison import accuracy_loss, measure
from ppnw_lib.discovery.ranker import FixedBlend, Ranker, probabilities
from ppnw_lib.discovery.selection import Objective, Selection, rewards, select
from ppnw_lib.discovery.threads import in_threads
from ppnw_lib.discovery.trials import Trial
from ppnw_lib.metrics import discounts
from ppnw_lib.ranking import EMPTY, Filters, hidden_items

# For discoveries the dial is a rate of exchange: at 10, one more would cost ten hits.
_DIALS = {"discovery": np.geomspace(0.1, 10, 14)}
# For the other objectives, in units of the mean probability of a list's last place.
_DIALS["novelty"] = _DIALS["long_tail"] = np.geomspace(0.02, 200, 22)
# The frontier ends at this loss, or at twice the budget if that is more.
_FURTHEST_LOSS = 0.25
#: Fewer further discoveries than this, for each hit of the most accurate lists, are not worth any loss.
LEAST_GAIN = 0.01
_SERVED_SAMPLE = 4000
_MEASURED = ["hits", "discoveries", "expected_discoveries", "novelty", "long_tail", "coverage", "tail_recall"]
FRONTIER = ["dial", "accuracy_loss", "accuracy_loss_low", "accuracy_loss_high", "ndcg", "ndcg_measured", *_MEASURED]


class Check:
    """A ranker's lists in periods that it was not trained on."""

    def __init__(self, trials: Sequence[Trial], ranker: Ranker | FixedBlend, window: str, objective: Objective) -> None:
        self.trials, self.objective, self.k = trials, objective, trials[0].truth.k
        self.window = window
        self.chances = [probabilities(ranker, *trial.examples[:2]) for trial in trials]
        self._fallbacks = [trial.best_sellers.get(window, trial.best_sellers["all"]) for trial in trials]

    def best_sellers(self) -> pd.DataFrame:
        return pd.concat(map(measure, self._fallbacks, (trial.truth for trial in self.trials)))

    def at(self, dial: float) -> pd.DataFrame:
        """Each list's metrics, and the ``expected_ndcg`` and ``expected_discoveries`` that its probabilities give.

        Counting hits cannot resolve a loss of 2%. The expectations know how many items a user took from the shortlist,
        but not which, so the hits remain a fair test of the dial that they choose.
        """
        parts = []
        for trial, chance, fallback in zip(self.trials, self.chances, self._fallbacks, strict=True):
            columns = select(trial.block, chance, trial.reward, dial, self.objective, fallback.shape[1])
            items, gains = trial.block.items_at(columns), trial.examples.gains
            listed = _listed(chance, columns)
            little_known = ~trial.truth.is_best_seller[items]
            parts.append(
                measure(np.where(items[:, :1] == EMPTY, fallback, items), trial.truth).assign(
                    expected_ndcg=gains.sum(1) * (listed @ discounts(listed.shape[1])),
                    expected_discoveries=(gains > 0).sum(1) * (listed * little_known).sum(1),
                )
            )
        return pd.concat(parts)

    def frontier(self, budget: float, most_accurate: pd.DataFrame) -> pd.DataFrame:
        """A row for each setting of the dial. ``chosen`` marks the one that spends the budget."""
        points = [frontier_row(0, most_accurate, most_accurate)]
        unit = 1 if self.objective == "discovery" else self._last_chance()
        for dial in unit * _DIALS[self.objective]:
            points.append(frontier_row(dial, self.at(dial), most_accurate))
            if points[-1]["accuracy_loss"] > max(_FURTHEST_LOSS, 2 * budget):
                break
        for _ in range(2):  # The second interpolation starts from the first one's point.
            dial = dial_for(pd.DataFrame(points).sort_values("dial", ignore_index=True), budget, self.objective)
            points.append(frontier_row(dial, self.at(dial), most_accurate))
        table = pd.DataFrame(points).drop_duplicates("dial").sort_values("dial", ignore_index=True)
        return table.assign(chosen=table["dial"] == dial)

    def _last_chance(self) -> float:
        """The mean probability of a list's last place."""
        return max(np.concatenate([np.sort(chance)[:, -self.k :][:, 0] for chance in self.chances]).mean(), 1e-6)


def frontier_row(dial: float, lists: pd.DataFrame, most_accurate: pd.DataFrame) -> dict[str, float]:
    means = lists.mean().fillna(0)
    row = {"dial": float(dial)} | accuracy_loss(lists["expected_ndcg"], most_accurate["expected_ndcg"])
    row |= {"ndcg": means["expected_ndcg"], "ndcg_measured": means["ndcg"]}
    return row | dict(means[_MEASURED])


def dial_for(frontier: pd.DataFrame, budget: float, objective: Objective, losses: str = "accuracy_loss") -> float:
    """The setting at which the column of ``losses`` is the budget, or 0 if the budget would buy next to nothing."""

    def spending(column: str) -> float:
        # The loss grows about as the square of the dial, so its root is nearly straight between two settings.
        roots = np.sqrt(frontier[column].cummax().clip(lower=0))
        return float(np.interp(np.sqrt(budget), roots, frontier["dial"])) if budget else 0

    bought = frontier["expected_discoveries" if objective == "discovery" else objective]
    gain = np.interp(spending("accuracy_loss"), frontier["dial"], bought) - bought[0]
    return spending(losses) if gain > (LEAST_GAIN * frontier["hits"][0] if objective == "discovery" else 0) else 0.0


def serving_losses(model: Selection, dials: Sequence[float]) -> np.ndarray:
    """The expected loss at each setting, the first being 0, in the lists that a fitted model would serve now.

    Best-sellers change by the week, so a dial that met the budget in earlier windows can overspend in the next. A user
    counts by the root of their recent activity, which stands for their chance to return and how much they then take.
    """
    signals, histories, train = model.signals_, model.signals_.histories, model.train
    weights = np.sqrt(histories.sum_by_user(histories["recent"])) * signals.has_evidence(signals.crowd.positives)
    users = np.flatnonzero(weights)
    if len(users) > _SERVED_SAMPLE:
        drawn = np.random.default_rng(signals.seed).choice(len(weights), _SERVED_SAMPLE, p=weights / weights.sum())
        users, weights = np.unique(drawn), np.bincount(drawn)
    hidden = hidden_items(train.seen, model.allow_seen)
    reward = rewards(signals, model.objective)

    def expected_dcg(piece: slice) -> np.ndarray:
        some, totals = users[piece], np.zeros(len(dials))
        for rows, block, features in signals.candidates(some, histories.of_users(some), Filters(hidden[some])):
            assert model.ranker is not None
            chance = probabilities(model.ranker, features, block.eligible)
            for place, dial in enumerate(dials):
                listed = _listed(chance, select(block, chance, reward, dial, model.objective, model.k))
                totals[place] += weights[some[rows]] @ listed @ discounts(model.k)
        return totals

    pieces = signals.pieces(len(users), Filters(hidden))
    totals = sum(in_threads(expected_dcg, pieces, most=signals.most_threads()), np.full(len(dials), 1e-30))
    return 1 - totals / totals[0]


def _listed(chance: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.take_along_axis(chance, columns, 1) * (columns != EMPTY)
