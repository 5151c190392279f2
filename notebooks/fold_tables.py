"""Cross-validated results for notebook 09: means with their spread, and changes paired by fold."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from scipy.stats import t

NAMES = {
    "alpha": "α",
    "rmse": "RMSE",
    "mae": "MAE",
    "rmse_adjusted": "RMSE adjusted",
    "mae_adjusted": "MAE adjusted",
    "precision": "Precision",
    "recall": "Recall",
    "ndcg": "NDCG",
    "precision_authors": "Authors' precision",
    "recall_authors": "Authors' recall",
    "unexpectedness": "Unexpectedness",
    "serendipity": "Serendipity",
    "new_hits": "New hits",
    "discoveries": "Discoveries",
    "diversity": "Diversity",
    "coverage": "Coverage",
    "feature_distance": "Feature distance",
    "novelty": "Nov_Score",
    "long_tail": "L_Tail",
}
#: These are too small to read as shares.
IN_PERCENT = {"precision", "recall", "ndcg", "precision_authors", "recall_authors"}
IN_PERCENT |= {"serendipity", "new_hits", "discoveries"}


def unit(metric: str) -> tuple[str, int]:
    """A metric's heading, and what its values are multiplied by."""
    return (f"{NAMES[metric]} (%)", 100) if metric in IN_PERCENT else (NAMES[metric], 1)


def fold_rows(results: Mapping[tuple[Any, ...], dict[str, Any]], labels: Sequence[str]) -> pd.DataFrame:
    """The ``rows`` of all results as one frame. ``labels`` names the parts of the results' keys."""
    frames = {key: pd.DataFrame(result["rows"]) for key, result in results.items()}
    rows = pd.concat(frames, names=list(labels)).droplevel(-1).reset_index()
    return rows.astype({metric: float for metric in NAMES if metric in rows})


def over_folds(rows: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    """The mean of each metric, and its standard deviation between folds as ``_sd``."""
    groups = rows.groupby(list(labels), sort=False)[[metric for metric in NAMES if metric in rows]]
    return groups.mean().join(groups.std().add_suffix("_sd")).reset_index()


def shown(table: pd.DataFrame, labels: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """The given metrics of ``over_folds`` as text, mean ± standard deviation."""
    text = table[list(labels)].copy()
    for metric in metrics:
        heading, scale = unit(metric)
        mean = (scale * table[metric]).map("{:.3f}".format, na_action="ignore").astype("str")
        spread = (scale * table[f"{metric}_sd"]).map(" ±{:.3f}".format, na_action="ignore").astype("str")
        text[heading] = mean.fillna("") + spread.fillna("")
    return text


def paired_changes(rows: pd.DataFrame, pairs: Iterable[tuple[str, str]], metrics: Sequence[str]) -> pd.DataFrame:
    """For each (method, base), the change in percent by dataset, protocol and metric.

    ``low`` and ``high`` bound the 95% t interval of the differences between folds, or equal the change for a
    single fold. Folds share training rows, so the interval is on the narrow side.
    """
    values = rows.melt(["dataset", "protocol", "method", "fold"], list(metrics), "metric").dropna()
    bases = values.rename(columns={"method": "base", "value": "base_value"})
    both = values.merge(pd.DataFrame(pairs, columns=["method", "base"])).merge(bases).eval("gain = value - base_value")
    groups = both.groupby(["dataset", "protocol", "method", "base", "metric"], sort=False)
    gain, level = groups["gain"].mean(), groups["base_value"].mean()
    margin = (t.ppf(0.975, groups.size() - 1) * groups["gain"].sem()).fillna(0)
    figures = pd.DataFrame({"change": gain, "low": gain - margin, "high": gain + margin})
    # From a base of 0, no change is 0% and any other is infinite.
    return (100 * figures.div(level, axis=0)).mask(figures == 0, 0).reset_index()


def dial_at_recall(curve: Iterable[tuple[float, float]], wanted: float) -> float:
    """Where a curve of (dial, recall) first falls to the wanted recall, or else its end. It is read no further."""
    before = None
    for dial, recall in curve:
        if recall < wanted:
            return dial if before is None else dial + (before[0] - dial) * (wanted - recall) / (before[1] - recall)
        before = dial, recall
    return dial
