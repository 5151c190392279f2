"""Tables of cross-validated results: means with their spread, and changes paired by fold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import t

from ppnw_lib.experiments.tables.results import mean_over_seeds, readable

# Those shown in percent are too small to read otherwise.
NAMES = {
    "alpha": "α",
    "rmse": "RMSE",
    "rmse_adjusted": "RMSE adjusted",
    "mae": "MAE",
    "mae_adjusted": "MAE adjusted",
    "precision": "Precision (%)",
    "recall": "Recall (%)",
    "ndcg": "NDCG (%)",
    "precision_authors": "Authors' precision (%)",
    "recall_authors": "Authors' recall (%)",
    "unexpectedness": "Unexpectedness",
    "serendipity": "Serendipity (%)",
    "diversity": "Diversity",
    "coverage": "Coverage",
    "feature_distance": "Feature distance",
    "novelty": "Nov_Score",
    "long_tail": "L_Tail",
}


def fold_rows(results: Mapping[tuple[Any, ...], dict[str, Any]], labels: Sequence[str]) -> pd.DataFrame:
    """One row for each protocol of each ``FoldRun`` result. ``labels`` names the parts of the results' keys."""
    rows = pd.concat(
        pd.DataFrame({"data": result["data"], "alpha": result.get("alpha")} | result["rows"]).assign(
            **dict(zip(labels, key, strict=True))
        )
        for key, result in results.items()
    )
    return rows.astype(dict.fromkeys([*NAMES, "users", "skipped_users"], float)).reset_index(drop=True)


def over_folds(rows: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    """The mean of each metric, and its standard deviation between folds as ``_sd``."""
    return mean_over_seeds(rows.drop(columns="fold"), list(labels)).rename(columns={"seeds": "folds"})


def shown(table: pd.DataFrame, labels: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """The given metrics of ``over_folds`` as text, mean ± standard deviation."""
    small = [name for name in table.columns if NAMES.get(name.removesuffix("_sd"), "").endswith("(%)")]
    names = {metric + end: NAMES[metric] + end for metric in metrics for end in ("", "_sd")}
    named = table.assign(**(100 * table[small])).rename(columns=names)
    return readable(named, labels, [NAMES[metric] for metric in metrics], spread="sd")


def paired_changes(rows: pd.DataFrame, bases: Mapping[str, str], metrics: Sequence[str]) -> pd.DataFrame:
    """Each method's change from its base in percent, by dataset, protocol, method and metric.

    ``margin`` is half the 95% t interval of the differences between folds, and 0 for a single fold. ``rises`` says
    whether the interval lies above 0. Folds share training rows, so the interval is on the narrow side.
    """
    values = rows.melt(["dataset", "protocol", "method", "fold"], list(metrics), "metric")
    base = values.rename(columns={"method": "base_method", "value": "base"})
    pairs = values.assign(base_method=values["method"].map(dict(bases))).merge(base)
    groups = pairs.eval("gain = value - base").groupby(["dataset", "protocol", "method", "metric"], sort=False)
    gain, folds, level = groups["gain"].mean(), groups["gain"].size(), groups["base"].mean()
    margin = (t.ppf(0.975, folds - 1) * groups["gain"].sem()).fillna(0)
    # From a base of 0, no change is 0% and any other is infinite.
    change, percent_margin = ((100 * part / level).mask(part == 0, 0) for part in (gain, margin))
    return pd.DataFrame({"change": change, "margin": percent_margin, "rises": gain > margin}).reset_index()


def at_recall(curve: pd.DataFrame, share: float, metrics: Sequence[str]) -> pd.Series:
    """The metrics where recall first falls to a share of its value in the first row, or else in the last row.

    >>> at_recall(pd.DataFrame({"recall": [10, 8, 9], "novelty": [1, 3, 7]}), 0.9, ["novelty"]).tolist()
    [2.0]
    """
    recall, values = curve["recall"].to_numpy(float), curve[list(metrics)].astype(float)
    below = np.flatnonzero(recall < share * recall[0])
    if len(below) == 0:
        return values.iloc[-1]
    after = below[0]
    step = (recall[after - 1] - share * recall[0]) / (recall[after - 1] - recall[after])
    return (1 - step) * values.iloc[after - 1] + step * values.iloc[after]
