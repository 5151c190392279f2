"""Paired intervals between any two runs of a group, for the claims that set one method or setting against another."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.runs import Run
from ppnw_lib.experiments.study import Study
from ppnw_lib.experiments.tables.results import PAPER_METRICS
from ppnw_lib.experiments.tables.scorecard import above


class Duels(NamedTuple):
    labels: list[Hashable]
    #: For each metric, the ends of the 95% interval of each run's change in percent from each other one.
    bounds: dict[str, Any]

    def ahead(self, metric: str, by: float = 0) -> pd.DataFrame:
        """Whether each row's run exceeds each column's by ``by`` percent: 1, 0, or 0.5 if unclear. NaN for itself."""
        checks = above(by, *np.array(self.bounds[metric], float))
        np.fill_diagonal(checks, np.nan)
        return pd.DataFrame(checks, self.labels, self.labels)


def duels(study: Study, runs: Mapping[tuple, Run], seed: int) -> dict[tuple, Duels]:
    """Runs whose keys differ only in the last part are a group, and must share their users and candidates."""
    groups: dict[tuple, list[Run]] = {}
    labels: dict[tuple, list[Hashable]] = {}
    for key, run in runs.items():
        groups.setdefault(key[:-1], []).append(run.but(baseline=None).reseeded(seed))
        labels.setdefault(key[:-1], []).append(key[-1])
    grid = {key: {"dataset": group[0].dataset, "runs": tuple(group)} for key, group in groups.items()}
    return {key: Duels(labels[key], found) for key, found in study.map(paired_changes, grid).items()}


def paired_changes(dataset: str, runs: Sequence[Run], cache: Cache) -> dict[str, np.ndarray]:
    """The runs' resamples draw the same users, so they pair up."""
    resampled = [run.estimate(cache).resampled for run in runs]
    return {metric: interval_of_changes(np.array([one[metric] for one in resampled])) for metric in PAPER_METRICS}


def interval_of_changes(values: np.ndarray) -> np.ndarray:
    """From (runs, resamples) to (ends, runs, runs).

    >>> interval_of_changes(np.array([[2.0, 4.0], [3.0, 6.0]]))[:, 1, 0]
    array([50., 50.])
    """
    with np.errstate(divide="ignore", invalid="ignore"):  # A metric of 0 leaves its duels unclear.
        return np.quantile(100 * (values[:, None] / values - 1), [0.025, 0.975], axis=2)
