"""95% intervals from resampling users. One seed draws the same users for every model, which pairs them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import pair_matrix
from ppnw_lib.evaluation.metrics import coverage, gini, per_user, ratio
from ppnw_lib.evaluation.protocols import Protocol
from ppnw_lib.recommending.ranking import EMPTY, row_slices

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """Metrics on the test users, and again on each resample of them."""

    value: pd.Series
    resampled: pd.DataFrame

    @classmethod
    def of_users(cls, metrics: pd.DataFrame, seed: int = 0) -> "Estimate":
        """The mean of each column of per-user values, leaving out NaN."""
        return cls(metrics.mean(), pd.concat(map(_means(metrics), _draws(len(metrics), seed)), ignore_index=True))

    @classmethod
    def of_lists(cls, items: np.ndarray, protocol: Protocol, *, resample: bool = True) -> "Estimate":
        """Every metric of the test users' lists. Resampling is most of the cost; without it, intervals are NaN."""
        metrics = per_user(items, protocol)
        rows, places = np.nonzero(items[:, : protocol.k] != EMPTY)
        listed = pair_matrix(rows, items[rows, places], protocol.relevant.shape)

        def spread(draws: np.ndarray) -> pd.DataFrame:
            exposure = np.ascontiguousarray(draws @ listed)
            return pd.DataFrame({"coverage": coverage(exposure), "gini": gini(exposure)})

        overall = spread(np.ones((1, len(items)), np.float32)).iloc[0]
        value = pd.concat([metrics.mean(), overall])
        if not resample:
            return cls(value, pd.DataFrame(columns=value.index, dtype=float))
        means_of, means, spreads = _means(metrics), [], []
        for draws in _draws(len(items), protocol.seed):
            means.append(means_of(draws))
            spreads += [spread(draws[part]) for part in row_slices(len(draws), listed.shape[1])]
        resampled = pd.concat(spreads, ignore_index=True)
        # A resample repeats users and so covers fewer items. Only its variation is kept, not that bias.
        resampled += overall - resampled.mean()
        return cls(value, pd.concat(means, ignore_index=True).join(resampled))

    def change_from(self, base: "Estimate") -> "Estimate":
        """The change from a base in percent, paired by resample."""
        return Estimate(
            100 * (self.value / base.value.replace(0, np.nan) - 1),
            100 * (self.resampled / base.resampled.replace(0, np.nan) - 1),
        )

    def summary(self, suffix: str = "") -> dict[str, float]:
        """Each metric, and then its interval as ``_low`` and ``_high``."""
        bounds = self.resampled.quantile([0.025, 0.975]).set_axis(["low", "high"]).unstack()
        values = {f"{name}{suffix}": float(value) for name, value in self.value.items()}
        return values | {f"{name}{suffix}_{end}": float(bound) for (name, end), bound in bounds.items()}


def _means(metrics: pd.DataFrame) -> Callable[[np.ndarray], pd.DataFrame]:
    """What turns ``_draws`` into each resample's mean of each column."""
    columns = np.hstack([metrics.fillna(0), metrics.notna()], dtype=float)
    return lambda draws: pd.DataFrame(ratio(*np.hsplit(draws @ columns, 2)), columns=metrics.columns)


def _draws(n_users: int, seed: int) -> Iterator[np.ndarray]:
    """How often each resample draws each user, a few resamples (the rows) at a time."""
    rng = np.random.default_rng(seed)
    for part in row_slices(RESAMPLES, n_users):
        draws = [np.bincount(rng.integers(n_users, size=n_users), minlength=n_users) for _ in range(RESAMPLES)[part]]
        yield np.array(draws, np.float32)
