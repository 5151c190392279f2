"""Every method's trade-off between accuracy and novelty, on one dataset and protocol."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from ppnw_lib.discovery.calibrated.frontier import describe_lists, shortlists_of
from ppnw_lib.discovery.calibrated.selection import Objective
from ppnw_lib.evaluation import Estimate
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.curves import Halves, Point
from ppnw_lib.experiments.runs import OnSplit
from ppnw_lib.metrics import per_user
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Share

BEST_BASELINE, OURS, BY_TASTE = "Best baseline", "Calibrated", "Calibrated, dial by taste"
OBJECTIVES: tuple[Objective, ...] = get_args(Objective)
_SHOWN = ["hr", "ndcg", "long_tail", "novelty", "tail_recall"]


def family(model: Recommender) -> str:
    """The name under which a model's settings are searched together."""
    return type(model).__name__ + ("+PPNW" if getattr(model, "weighting", None) else "")


class Comparison(OnSplit):
    """Traces every method's curve, and tunes each for the most novelty at one level of accuracy.

    The users are split in two. Whatever a half is tested with (a setting, a calibration, the dial) was chosen on
    the other half's held-out items. The result has ``curves``, the test figures of each method's best points;
    ``picks``, those of the tuned points with their paired gain over the best baseline's; and ``level``.

    Parameters
    ----------
    baselines
        Each is swept over ``strengths`` of popularity rescaling.
    weighted
        Models trained with PPNW, taken as they are.
    blend
        The families whose most accurate members calibrated selection blends.
    other_blends
        More such choices, for comparison.
    least_hr
        The level of accuracy. ``None`` is 98% of the best NDCG that any baseline reaches at any strength.
    """

    baselines: tuple[Recommender, ...]
    strengths: tuple[float, ...]
    weighted: tuple[Recommender, ...]
    blend: tuple[str, ...]
    other_blends: tuple[tuple[str, ...], ...] = ()
    least_hr: Share | None = None

    @property
    def _accuracy(self) -> str:
        return "ndcg" if self.least_hr is None else "hr"

    def compute(self, cache: Cache) -> dict[str, Any]:
        halves = Halves(self.protocol())
        points: dict[str, list[Point]] = {BEST_BASELINE: []}
        plain: dict[Recommender, Point] = {}
        for model in (*self.baselines, *self.weighted):
            strengths = (0, *self.strengths) if model in self.baselines else (0,)
            swept = halves.rescaled(cache.fit(model, halves.protocol.split.train), strengths)
            plain[model] = swept[0]
            points.setdefault(family(model), []).extend(swept)
            points[BEST_BASELINE] += swept if model in self.baselines else []

        methods = {(name, objective): found for name, found in points.items() for objective in OBJECTIVES}
        for names in (self.blend, *self.other_blends):
            methods |= self._calibrated(names, plain, halves, cache)

        peers = points[BEST_BASELINE]
        levels = [self._level([point.validation.loc[half] for point in peers]) for half in (0, 1)]
        picked = {key: self._pick(found, key[1], levels, halves) for key, found in methods.items()}
        curves = [self._curve(found, key[1]).assign(method=key[0], objective=key[1]) for key, found in methods.items()]
        return {
            "protocol": halves.protocol.label,
            "accuracy": self._accuracy,
            "level": self._level([point.test for point in peers]),
            "curves": pd.concat(curves),
            "picks": _describe(picked, halves),
        }

    def _calibrated(
        self, names: Sequence[str], plain: dict[Recommender, Point], halves: Halves, cache: Cache
    ) -> dict[tuple[str, Objective], list[Point]]:
        protocol, calibrated = halves.protocol, []
        for half in (0, 1):
            ranked = sorted(plain, key=lambda model: -plain[model].validation.loc[half, "ndcg"])
            best = sorted(
                (next(model for model in ranked if family(model) == name) for name in names), key=ranked.index
            )
            short = shortlists_of([cache.fit(model, protocol.split.train) for model in best], protocol)
            calibrated.append((short, halves.calibrated(short, half)))
        taste = protocol.novelty.taste[protocol.users, None]
        variants = {OURS: 1, BY_TASTE: taste / taste.mean()} if names == self.blend else {blend_name(names): 1}
        return {
            (name, objective): list(halves.dialled(calibrated, objective, scale))
            for name, scale in variants.items()
            for objective in OBJECTIVES
        }

    def _level(self, baselines: Sequence[pd.Series]) -> float:
        return 0.98 * max(metrics["ndcg"] for metrics in baselines) if self.least_hr is None else self.least_hr

    def _pick(self, points: Sequence[Point], objective: str, levels: Sequence[float], halves: Halves) -> np.ndarray:
        """For each half, the most novel point that reaches the level on validation; failing that, the most accurate."""

        def merit(point: Point, half: int) -> tuple[float, float]:
            metrics = point.validation.loc[half]
            return min(metrics[self._accuracy], levels[half]), metrics[objective]

        return halves.merge([max(points, key=lambda point: merit(point, half)).lists for half in (0, 1)])

    def _curve(self, points: Sequence[Point], objective: str) -> pd.DataFrame:
        """The points that no other beats in both accuracy and novelty, the most accurate first."""
        table = pd.DataFrame([point.test for point in points])[[self._accuracy, objective]]
        table = table.set_axis(["accuracy", "value"], axis=1).sort_values(["accuracy", "value"], ascending=False)
        return table[table["value"] > table["value"].cummax().shift(fill_value=-1)].round(5)


def blend_name(families: Sequence[str]) -> str:
    return f"{OURS} on {', '.join(families)}"


def value_at(curve: pd.DataFrame, level: float) -> float:
    """A curve's novelty at a level of accuracy, between its two nearest points. NaN if it never gets there.

    >>> value_at(pd.DataFrame({"accuracy": [0.75, 0.25], "value": [1, 3]}), 0.5)
    2.0
    """
    return float(np.interp(level, curve["accuracy"].iloc[::-1], curve["value"].iloc[::-1], right=np.nan))


def share_ahead(curves: pd.DataFrame, method: str, rival: str) -> float:
    """The share of a method's points, over both objectives, that the rival's curve does not match at equal accuracy."""
    matched = [
        value_at(rows[rows["method"] == rival], point.accuracy) >= point.value
        for _, rows in curves.groupby("objective")
        for point in rows[rows["method"] == method].itertuples()
    ]
    return 1 - float(np.mean(matched))


def _describe(picked: dict[tuple[str, Objective], np.ndarray], halves: Halves) -> pd.DataFrame:
    protocol, rows = halves.protocol, []
    for (method, objective), lists in picked.items():
        metrics = per_user(lists, protocol)[_SHOWN]
        gains = metrics - per_user(picked[BEST_BASELINE, objective], protocol)[_SHOWN]
        estimate = Estimate.of_users(metrics.join(gains.add_suffix("_gain")), protocol.seed)
        labels = {"method": method, "objective": objective, "coverage": describe_lists(lists, protocol)["coverage"]}
        rows.append(labels | estimate.summary())
    return pd.DataFrame(rows)
