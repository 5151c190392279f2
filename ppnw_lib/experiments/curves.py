"""Each method's lists at all of its settings, for a comparison in which two halves of the users tune each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppnw_lib.discovery.baselines.rescaled import PopularityRescaled
from ppnw_lib.discovery.calibrated.calibration import Calibration
from ppnw_lib.discovery.calibrated.frontier import dial_unit
from ppnw_lib.discovery.calibrated.selection import Objective, select
from ppnw_lib.discovery.calibrated.shortlists import Shortlists
from ppnw_lib.evaluation import Protocol
from ppnw_lib.metrics import per_user
from ppnw_lib.ranking import EMPTY, blocks
from ppnw_lib.recommender import Recommender

_DIAL_STEPS = (0, *np.geomspace(0.05, 500, 100))
# A curve ends once it has lost this share of its accuracy.
_FURTHEST_LOSS = 0.3


class Point(NamedTuple):
    """A method at one setting."""

    #: A list for each user, made without their own half's held-out items.
    lists: np.ndarray
    #: For each half: the mean metrics of the other half, by which this point may be chosen for it.
    validation: pd.DataFrame
    #: The mean metrics of ``lists``.
    test: pd.Series


@dataclass(frozen=True)
class Halves:
    """A protocol's users in two random halves. Each half's held-out items are the other's validation data."""

    protocol: Protocol

    @cached_property
    def half(self) -> np.ndarray:
        return np.random.default_rng(self.protocol.seed).permutation(len(self.protocol.users)) % 2

    def merge(self, lists: Sequence[np.ndarray]) -> np.ndarray:
        """Each user's list from the set that was made for their half."""
        return np.where(self.half[:, None] == 0, *lists)

    def point(self, *lists: np.ndarray) -> Point:
        """From everyone's lists: one set if nothing was tuned, or else the set made for each half."""
        metrics = [per_user(items, self.protocol) for items in lists]
        by_half = [(half, metrics[half % len(lists)]) for half in (0, 1)]
        validation = pd.DataFrame([users[self.half != half].mean() for half, users in by_half])
        test = pd.concat([users[self.half == half] for half, users in by_half]).mean()
        return Point(lists[0] if len(lists) == 1 else self.merge(lists), validation, test)

    def rescaled(self, model: Recommender, strengths: Sequence[float]) -> list[Point]:
        """A point for each strength of ``PopularityRescaled``, from one scoring of the candidates."""
        protocol, users = self.protocol, self.protocol.users
        rescalers = [PopularityRescaled(model, strength=strength) for strength in strengths]
        log_popularity = np.log(protocol.novelty.popularity, dtype=np.float32)
        lists = np.full((len(strengths), len(users), protocol.k), EMPTY, np.min_scalar_type(-model.train.n_items))
        for rows, block in blocks(users, model.train.seen[users], protocol.candidates, protocol.relevant):
            scores = model.score_block(block, protocol.k)
            spread = log_popularity if block.items is None else log_popularity[block.items]
            for items, rescaler in zip(lists, rescalers, strict=True):
                items[rows] = block.items_at(block.top(rescaler.rescale(scores, spread), protocol.k))
        return [self.point(items) for items in lists]

    def calibrated(self, short: Shortlists, half: int) -> np.ndarray:
        """Everyone's probabilities, calibrated for ``half`` on the other half's held-out items."""
        others = np.flatnonzero(self.half != half)
        known = short.take(others)
        hits = known.hits(self.protocol.relevant[others])
        calibration, _ = Calibration.fit(known, hits, self.protocol.n_relevant[others])
        return calibration.probabilities(short)

    def dialled(
        self, calibrated: Sequence[tuple[Shortlists, np.ndarray]], objective: Objective, scale: float | np.ndarray
    ) -> Iterator[Point]:
        """A point for each setting of the dial, times ``scale``, given each half's shortlists and probabilities."""
        k, first = self.protocol.k, None
        units = [dial_unit(probability, k) * scale for _, probability in calibrated]
        for step in _DIAL_STEPS:
            point = self.point(
                *(
                    short.block.items_at(select(short, probability, step * unit, objective, k))
                    for (short, probability), unit in zip(calibrated, units, strict=True)
                )
            )
            yield point
            first = first or point
            if (point.validation["hr"] < (1 - _FURTHEST_LOSS) * first.validation["hr"]).all():
                return
