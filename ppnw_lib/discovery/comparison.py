"""Models' lists for the same users and periods, side by side with paired intervals."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ppnw_lib.metrics import GroundTruth, list_coverage, per_user

THESE_LISTS, MOST_ACCURATE, BEST_SELLERS = "these lists", "most accurate", "best-sellers"
_PAIRED = ("ndcg", "hits", "discoveries")


def measure(items: np.ndarray, truth: GroundTruth) -> pd.DataFrame:
    """A row for each list of one period, under its user's id."""
    rows = per_user(items, truth).drop(columns="ndcg_ngcf")
    rows = rows.assign(hits=truth.hits(items).sum(1), coverage=list_coverage(items, truth))
    return rows.set_axis(truth.user_ids)


def compare(measured: Mapping[str, pd.DataFrame], baseline: str) -> pd.DataFrame:
    """A row of means for each model, with paired gains over the baseline such as ``ndcg_gain``."""
    rows = {}
    for name, lists in measured.items():
        rows[name] = dict(lists[[*_PAIRED, "hr", "recall", "long_tail", "novelty", "coverage"]].mean())
        for metric in _PAIRED:
            gain = lists[metric] - measured[baseline][metric].to_numpy()
            rows[name] |= ratio_of_sums(f"{metric}_gain", gain, np.ones(len(gain)))
        rows[name]["lists"] = len(lists)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def accuracy_loss(ndcg: pd.Series, most_accurate: pd.Series) -> dict[str, float]:
    """The share of NDCG that is given up, with its interval."""
    return ratio_of_sums("accuracy_loss", most_accurate - ndcg.to_numpy(), most_accurate.to_numpy())


def ratio_of_sums(name: str, numerators: pd.Series, denominators: np.ndarray) -> dict[str, float]:
    """The ratio, and its 95% interval as ``_low`` and ``_high``. The lists of one user, by index, vary together."""
    total = denominators.sum() or 1
    ratio = numerators.sum() / total
    by_user = (numerators - ratio * denominators).groupby(level=0, sort=False).sum().to_numpy()
    margin, freedom = np.inf, len(by_user) - 1
    if freedom:
        margin = stdtrit(freedom, 0.975) * np.sqrt(len(by_user) / freedom * (by_user**2).sum()) / total
    return {name: float(ratio), f"{name}_low": float(ratio - margin), f"{name}_high": float(ratio + margin)}
