"""Result tables: averaged over seeds, set beside the paper's figures, and written for people and LaTeX."""

import html
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

LABELS = ["dataset", "model", "method"]
PAPER_METRICS = ["hr", "ndcg", "long_tail", "novelty"]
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


def mean_over_seeds(rows: pd.DataFrame, labels: list[str], n_seeds: int) -> pd.DataFrame:
    """Average the rows that share labels. Several seeds add each metric's standard deviation as ``_sd``.

    The bounds are averaged too, so an interval remains that of a single run.
    """
    blank = rows.columns[rows.isna().all()]
    rows = rows.astype(dict.fromkeys(blank, float))
    groups = rows.groupby(labels, sort=False)
    measured = [name for name in rows.select_dtypes(float).columns if name not in labels]
    table = groups.first()
    table[measured] = groups[measured].mean(skipna=False)
    if n_seeds > 1:
        varying = [name for name in measured if not name.endswith(("_low", "_high"))]
        table = table.join(groups[varying].std().add_suffix("_sd"))
    return table.copy().assign(seeds=n_seeds).reset_index()


def published(number: int | None = None) -> pd.DataFrame:
    """The figures of Lo and Ishigaki's Tables 3, 4, 5 and 7, or of one of them."""
    figures = pd.read_csv(Path(__file__).with_name("published.csv"))
    return figures if number is None else figures[figures["table"] == number].reset_index(drop=True)


def beside_paper(ours: pd.DataFrame, number: int) -> pd.DataFrame:
    """Our rows in the layout of ``published``, then our other columns, then the paper's as ``paper_hr``, ..."""
    paper = published(number)
    if number == 4:
        # Its "HR" is very probably recall, so that takes the name, and the share of users with a hit is kept.
        ours = ours.drop(columns=ours.filter(like="sacrifice").columns)
        hits = ours.filter(regex="^hr($|_)").columns
        ours = ours.rename(columns={name: name.replace("hr", "any_hit") for name in hits})
        ours = ours.assign(**{name: ours[name.replace("hr", "recall")] for name in hits})
    theirs = paper.set_index(LABELS)[PAPER_METRICS].add_prefix("paper_")
    table = ours.assign(table=number).join(theirs, on=LABELS)
    return table[[*paper.columns, *table.columns.drop(paper.columns)]]


def readable(
    table: pd.DataFrame,
    labels: Sequence[str],
    metrics: Sequence[str] = PAPER_METRICS,
    *,
    hr_name: str = "HR",
    spread: Literal["interval", "sd"] = "interval",
) -> pd.DataFrame:
    """For each metric: our figure, its change in percent and the paper's figure, where the table has them.

    After ± stands half the width of the 95% interval, or the standard deviation between seeds.
    """

    def cells(column: str, form: str, spread_form: str = "") -> pd.Series:
        text = table[column].map(form.format)
        if spread == "sd" and f"{column}_sd" in table:
            text += table[f"{column}_sd"].map(spread_form.format)
        elif f"{column}_low" in table:
            text += ((table[f"{column}_high"] - table[f"{column}_low"]) / 2).map(spread_form.format)
        return text.where(table[column].notna(), "")

    shown = table[list(labels)].copy()
    if "dataset" in labels and "data" in table:
        shown["dataset"] = [dataset_title(*pair) for pair in zip(table["dataset"], table["data"], strict=True)]
    for metric in metrics:
        name = hr_name if metric == "hr" else METRIC_NAMES.get(metric, metric)
        shown[name] = cells(metric, "{:.3f}", " ±{:.3f}")
        if f"{metric}_change" in table:
            shown[f"{name} change"] = cells(f"{metric}_change", "{:+.1f}%", " ±{:.1f}")
        if f"paper_{metric}" in table and table[f"paper_{metric}"].notna().any():
            shown[f"{name} paper"] = cells(f"paper_{metric}", "{:.3f}")
    return shown


def dataset_title(name: str, data: str) -> str:
    """A dataset's name, marked if it is a subset, a sample or a stand-in.

    >>> dataset_title("pinterest", "subset: 37,501 of 55,187 users")
    'pinterest (subset)'
    """
    return name if data == "full" else f"{name} ({data.partition(':')[0]})"


def as_markdown(table: pd.DataFrame, caption: str) -> str:
    def escape(text: str) -> str:
        # An underscore inside a word is plain text already.
        return re.sub(r"([\\`*\[\]|$~]|\b_|_\b)", r"\\\1", html.escape(text, quote=False)).replace("\n", " ")

    cells = _as_text(table).map(escape).rename(columns=escape)
    return f"{escape(caption)}\n\n{cells.to_markdown(index=False, disable_numparse=True)}\n"


def as_latex(table: pd.DataFrame, caption: str) -> str:
    """A ``longtable`` with ``booktabs`` rules."""
    cells = _as_text(table).map(_latex_text).rename(columns=_latex_text)
    return str(cells.to_latex(index=False, longtable=True, caption=_latex_text(caption)))


_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    "\n": " ",
}


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    def text(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)

    return table.astype(object).map(text).rename(columns=str)
