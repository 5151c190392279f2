"""Tuning for notebook 10, in which each half of the users is the other half's validation data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ppnw_lib import Recommender
from ppnw_lib.discovery.calibrated.calibration import Calibration
from ppnw_lib.discovery.calibrated.shortlists import Shortlists
from ppnw_lib.evaluation import Protocol
from ppnw_lib.metrics import per_user
from ppnw_lib.ranking import blocks

HALVES = (0, 1)
#: The share by which a setting must be more accurate to replace another. It ends a climb on a plateau.
LEAST_GAIN = 0.002

Grid = Mapping[str, Sequence[float]]
Setting = TypeVar("Setting")


class Point(NamedTuple):
    """A method at one setting."""

    #: A list for each user, made without their own half's held-out items.
    lists: np.ndarray
    #: For each half: the mean metrics of the other half, by which this point may be chosen for it.
    validation: list[dict[str, float]]
    #: The mean metrics of ``lists``.
    test: dict[str, float]
    model: str = ""
    rule: str = ""
    dial: float = np.nan


@dataclass(frozen=True)
class Halves:
    """A protocol's users in two random halves."""

    protocol: Protocol

    @cached_property
    def half(self) -> np.ndarray:
        return np.random.default_rng(self.protocol.seed).permutation(len(self.protocol.users)) % 2

    @property
    def accuracy(self) -> str:
        return "hr" if self.protocol.sampled_negatives else "ndcg"

    def merge(self, lists: Sequence[np.ndarray]) -> np.ndarray:
        """Each user's list from the set that was made for their half."""
        return np.where(self.half[:, None] == 0, lists[0], lists[-1])

    def point(self, lists: Sequence[np.ndarray], model: str = "", rule: str = "", dial: float = np.nan) -> Point:
        """From everyone's lists: one set that serves both halves, or the set made for each half."""
        names = ["hr", "ndcg", "long_tail", "novelty"]
        values = [per_user(items, self.protocol)[names].to_numpy() for items in lists]

        def mean(users: np.ndarray) -> dict[str, float]:
            return dict(zip(names, np.nanmean(users, axis=0).tolist(), strict=True))

        validation = [mean(values[-half][self.half != half]) for half in HALVES]
        small = self.merge(lists).astype(np.min_scalar_type(-self.protocol.split.train.n_items))
        return Point(small, validation, mean(self.merge(values)), model, rule, dial)

    def most_accurate(self, points: Sequence[Point], half: int) -> Point:
        return max(points, key=lambda point: point.validation[half][self.accuracy])

    def choose(self, points: Sequence[Point], objective: str, levels: Sequence[float]) -> list[Point]:
        """For each half, the most novel point that reaches its level on validation, or else the most accurate."""

        def merit(point: Point, half: int) -> tuple[float, float]:
            return min(point.validation[half][self.accuracy], levels[half]), point.validation[half][objective]

        return [max(points, key=lambda point: merit(point, half)) for half in HALVES]

    def shortlists(self, models: Sequence[Recommender], size: int = 300) -> Shortlists:
        """The first model's best candidates, with every model's scores."""
        protocol, train = self.protocol, self.protocol.split.train
        most = train.n_items if protocol.candidates is None else np.diff(protocol.candidates.indptr).max()
        parts = blocks(protocol.users, train.seen[protocol.users], protocol.candidates, protocol.relevant)
        return Shortlists.gather(models, protocol.users, parts, min(size, most))

    def calibrated(self, short: Shortlists, half: int) -> np.ndarray:
        """Everyone's probabilities, calibrated for ``half`` on the other half's held-out items."""
        others = np.flatnonzero(self.half != half)
        known = short.take(others)
        hits = known.hits(self.protocol.relevant[others])
        return Calibration.fit(known, hits, self.protocol.n_relevant[others]).probabilities(short)


def distinct(by_half: Sequence[Setting]) -> list[Setting]:
    """Each half's models or, if they are the same, one for both. Either way, a half's is at ``[-half]``."""
    return list({repr(models): models for models in by_half}.values())


def climb(start: Recommender, grid: Grid, accuracy: Callable[[Recommender], float]) -> Recommender:
    """Change one setting at a time by one step of the grid, until no such change is more accurate."""
    best = start
    while True:
        needed = (1 + LEAST_GAIN) * accuracy(best)
        better = next((model for model in _neighbours(best, grid) if accuracy(model) > needed), None)
        if better is None:
            return best
        best = better


def _neighbours(model: Recommender, grid: Grid) -> Iterator[Recommender]:
    for name, values in grid.items():
        below = [value for value in values if value < getattr(model, name)]
        above = [value for value in values if value > getattr(model, name)]
        yield from (model.but(**{name: value}) for value in (*below[-1:], *above[:1]))


def at_edge(value: float, values: Sequence[float]) -> bool:
    """Whether a grid ends at this value. An end at 0 does not count, since nothing lies beyond it."""
    return value != 0 and not min(values) < value < max(values)


def best_points(points: Sequence[Point], accuracy: str, objective: str) -> pd.DataFrame:
    """The test figures of the points that no other beats in both accuracy and novelty, the most accurate first."""
    table = pd.DataFrame([point.test for point in points])[[accuracy, objective]]
    table = table.set_axis(["accuracy", "value"], axis=1).sort_values(["accuracy", "value"], ascending=False)
    return table[table["value"] > table["value"].cummax().shift(fill_value=-1)].round(5)


def value_at(curve: pd.DataFrame, level: float) -> float:
    """The novelty of ``best_points`` at a level of accuracy, between its two nearest. NaN if it never gets there."""
    return float(np.interp(level, curve["accuracy"].iloc[::-1], curve["value"].iloc[::-1], right=np.nan))
