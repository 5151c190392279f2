"""Result tables: averaged over seeds, set beside the paper's figures, and written for people and LaTeX."""

import html
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from textwrap import wrap
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype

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
# In characters: what fits JupyterLab on a laptop and a printed page, the gap between columns, and the longest label.
_PAGE_WIDTH, _GAP, _PROSE_WIDTH = 120, 2, 40
# Ends the heading of a column that belongs to the metric before it.
_BESIDE = " (change|paper)$"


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
        shown["dataset"] = dataset_titles(table)
    for metric in metrics:
        name = hr_name if metric == "hr" else METRIC_NAMES.get(metric, metric)
        shown[name] = cells(metric, "{:z.3f}", " ±{:.3f}")
        if f"{metric}_change" in table:
            shown[f"{name} change"] = cells(f"{metric}_change", "{:+z.1f}%", " ±{:.1f}")
        if f"paper_{metric}" in table and table[f"paper_{metric}"].notna().any():
            shown[f"{name} paper"] = cells(f"paper_{metric}", "{:.3f}")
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


def as_markdown(table: pd.DataFrame, caption: str) -> str:
    """A table too wide for a page is written in parts, each with the columns that name the rows."""

    def escape(text: str) -> str:
        # An underscore inside a word is plain text already.
        return re.sub(r"([\\`*\[\]|$~]|\b_|_\b)", r"\\\1", html.escape(text, quote=False)).replace("\n", " ")

    def written(part: pd.DataFrame) -> str:
        sides = ["right" if _is_numeric(part[name]) else "left" for name in part]
        cells = part.map(lambda text: re.sub(" (?=[±(])", "\N{NO-BREAK SPACE}", escape(text)))
        # A browser would sooner wrap the labels than a long heading.
        cells = cells.rename(columns=lambda name: re.sub(_BESIDE, r"<br>\1", escape(name)))
        return cells.to_markdown(index=False, disable_numparse=True, colalign=sides if len(part) else None)

    return "\n\n".join([escape(caption), *map(written, _parts(_as_text(table)))]) + "\n"


def as_latex(table: pd.DataFrame, caption: str) -> str:
    """The parts of ``as_markdown`` under one number, as ``longtable`` with ``booktabs`` rules, for a 17 cm line."""
    # LaTeX numbers the table itself.
    caption = _latex_text(re.sub(r"^Table \d+\. ", "", caption))
    lines = [r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\LTcapwidth}{\linewidth}"]
    for position, part in enumerate(_parts(_as_text(table))):
        columns = _latex_columns(part)
        heading = " & ".join(map(_latex_heading, part, _widths(part), columns))
        head = [r"\toprule", rf"{heading} \\", r"\midrule"]
        continued = r"\caption[]{Continued.} \\"
        if position:
            lines.append(r"\addtocounter{table}{-1}")
        lines.append(rf"\begin{{longtable}}{{{''.join(columns)}}}")
        lines += [continued if position else rf"\caption{{{caption}}} \\", *head, r"\endfirsthead"]
        lines += [continued, *head, r"\endhead", r"\bottomrule", r"\endfoot"]
        for row in part.itertuples(index=False):
            lines.append(" & ".join(map(_latex_cell, row, columns)) + r" \tabularnewline")
        lines.append(r"\end{longtable}")
    return "\n".join([*lines, r"\endgroup", ""])


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    def text(column: pd.Series) -> pd.Series:
        form = "{:,}" if is_integer_dtype(column) else "{}"
        if is_float_dtype(column):
            # The same decimals all the way down, enough for four digits of each value.
            shortest = (np.format_float_positional(value, 4, fractional=False) for value in column.dropna())
            form = f"{{:z.{max((len(digits.partition('.')[2]) for digits in shortest), default=0)}f}}"
        return column.astype(object).map(form.format, na_action="ignore").fillna("")

    return pd.DataFrame({str(name): text(column).to_numpy() for name, column in table.items()}, dtype=object)


def _is_numeric(cells: pd.Series) -> bool:
    return all(re.fullmatch(r"([-+\d.,% ±()]|to|up from)*", cell) for cell in cells)


def _widths(cells: pd.DataFrame) -> list[int]:
    """Each column's width in characters, if its heading may wrap."""
    return [max(map(len, [*name.split(), *cells[name]]), default=1) for name in cells]


def _parts(cells: pd.DataFrame) -> list[pd.DataFrame]:
    """The fewest even parts that fit a page. A metric stays with its change and the paper's figure."""
    names = list(cells.columns)
    n_labels = next((n for n in range(1, len(names)) if not cells.duplicated(names[:n]).any()), len(names))
    n_labels = max([n_labels, *(n for n, name in enumerate(names, 1) if not _is_numeric(cells[name]))])
    groups = [list(group) for _, group in groupby(names[n_labels:], lambda name: re.sub(_BESIDE, "", name))]
    if max(_widths(cells)) <= _PROSE_WIDTH:
        for n_parts in range(1, len(groups) + 1):
            shares = np.array_split(range(len(groups)), n_parts)
            parts = [cells[names[:n_labels] + [name for i in share for name in groups[i]]] for share in shares]
            if all(sum(_widths(part)) + _GAP * part.shape[1] <= _PAGE_WIDTH for part in parts):
                return parts
    return [cells]


def _latex_columns(cells: pd.DataFrame) -> list[str]:
    """Numbers go right and labels left. Columns of prose wrap, and share the rest of the line."""
    widths = _widths(cells)
    is_prose = [width > _PROSE_WIDTH or (width > 20 and sum(widths) > _PAGE_WIDTH) for width in widths]
    rest = 0.97 - (np.dot(widths, np.logical_not(is_prose)) + _GAP * len(widths)) / _PAGE_WIDTH
    shares = np.sqrt(widths) * is_prose
    return [
        rf"p{{{rest * share / shares.sum():.2f}\linewidth}}" if share else "r" if _is_numeric(cells[name]) else "l"
        for name, share in zip(cells, shares, strict=True)
    ]


def _latex_heading(name: str, width: int, column: str) -> str:
    lines = [_latex_text(line) for line in wrap(name, width, break_on_hyphens=False)]
    if len(lines) < 2:
        return _latex_text(name)
    return rf"\begin{{tabular}}[b]{{@{{}}{'r' if column == 'r' else 'l'}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _latex_cell(text: str, column: str) -> str:
    return (r"\raggedright " if column.startswith("p") else "") + _latex_text(text)


_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "\N{MINUS SIGN}": "$-$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "γ": r"$\gamma$",
    "λ": r"$\lambda$",
    "\n": " ",
}


def _latex_text(text: str) -> str:
    text = re.sub(r"(?<![^\s(])-(?=\d)", "\N{MINUS SIGN}", text)
    return "".join(_LATEX.get(character, character) for character in text)
