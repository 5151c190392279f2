"""Tables of results: averaged over seeds, and worded for a reader."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

LABELS = ["dataset", "model", "method"]
PAPER_METRICS = ["hr", "ndcg", "long_tail", "novelty"]
#: For ``readable``: the paper's four metrics in one row, with the two changes that tell the trade-off.
AT_A_GLANCE = [*PAPER_METRICS, "hr_change", "long_tail_change"]
METRIC_NAMES = {
    "hr": "HR",
    "recall": "Recall",
    "ndcg": "NDCG",
    "ndcg_ngcf": "NDCG (NGCF's)",
    "long_tail": "L_Tail",
    "novelty": "Nov_Score",
    "tail_recall": "Tail recall",
    "coverage": "Coverage",
    "gini": "Gini",
    "sacrifice_long_tail": "SacrificeRatio LT",
    "sacrifice_novelty": "SacrificeRatio NS",
}


def mean_over_seeds(rows: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Average the rows that share labels. ``seeds`` counts them, and ``_sd`` is a metric's standard deviation.

    The bounds are averaged too, so an interval remains that of a single run.
    """
    blank = rows.columns[rows.isna().all()]
    rows = rows.astype(dict.fromkeys(blank, float))
    groups = rows.groupby(labels, sort=False)
    measured = [name for name in rows.select_dtypes(float).columns if name not in labels]
    table = groups.first()
    table[measured] = groups[measured].mean(skipna=False)
    if groups.size().max() > 1:
        varying = [name for name in measured if not name.endswith(("_low", "_high"))]
        table = table.join(groups[varying].std().add_suffix("_sd"))
    return table.copy().assign(seeds=groups.size()).reset_index()


def with_several_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a spread between seeds, without the paper's figures and the intervals over users."""
    return table[table["seeds"] > 1].drop(columns=table.filter(regex="^paper_|_(low|high)$").columns)


def readable(
    table: pd.DataFrame,
    labels: Sequence[str],
    metrics: Sequence[str] = PAPER_METRICS,
    *,
    hr_name: str = "HR",
    spread: Literal["interval", "sd"] = "interval",
) -> pd.DataFrame:
    """For each metric: our figure with the paper's in brackets, and its change in percent, where the table has them.

    After ± stands half the width of the 95% interval, or the standard deviation between seeds. If ``metrics`` names
    some changes, such as ``hr_change``, only those are shown, and only they have ±.
    """

    def cells(column: str, form: str, spread_form: str = "") -> pd.Series:
        text = table[column].map(form.format).astype(str)
        if spread == "sd" and f"{column}_sd" in table:
            text += table[f"{column}_sd"].map(spread_form.format).astype(str)
        elif spread == "interval" and f"{column}_low" in table:
            text += ((table[f"{column}_high"] - table[f"{column}_low"]) / 2).map(spread_form.format).astype(str)
        return text.where(table[column].notna(), "")

    is_brief = any(column.endswith("_change") for column in metrics)
    columns = metrics if is_brief else [metric + end for metric in metrics for end in ("", "_change")]
    shown = table[list(labels)].copy()
    if "dataset" in labels and "data" in table:
        shown["dataset"] = dataset_titles(table)
    for column in columns:
        metric = column.removesuffix("_change")
        name = hr_name if metric == "hr" else METRIC_NAMES.get(metric, metric)
        if column == metric:
            theirs = cells(f"paper_{metric}", " ({:.3f})") if f"paper_{metric}" in table else ""
            heading = f"{name} (paper)" if any(theirs) else name
            shown[heading] = cells(metric, "{:z.3f}", "" if is_brief else " ±{:.3f}") + theirs
        elif column in table:
            shown[f"{name} change"] = cells(column, "{:+z.1f}%", " ±{:.1f}")
    return shown


def dataset_title(name: str, data: str) -> str:
    """A dataset's name, marked if it is a subset, a sample or a stand-in.

    >>> dataset_title("pinterest", "subset: 37,501 of 55,187 users")
    'pinterest (subset)'
    """
    return name if data == "full" else f"{name} ({data.partition(':')[0]})"


def dataset_titles(table: pd.DataFrame) -> pd.Series:
    """``dataset_title`` for each row of a table of results."""
    return table["dataset"].combine(table["data"], dataset_title)
