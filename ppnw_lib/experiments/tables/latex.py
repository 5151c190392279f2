"""Tables as LaTeX, in which users' text stays text."""

import re
from textwrap import wrap

import numpy as np
import pandas as pd

from ppnw_lib.experiments.tables.layout import GAP, PAGE_WIDTH, PROSE_WIDTH, is_numeric, parts_of, widths_of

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
_SMALL = r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\LTcapwidth}{\linewidth}" + "\n"
_RAGGED = r"\raggedright\let\\\tabularnewline "


def as_latex(table: pd.DataFrame, caption: str) -> str:
    """The parts of ``as_markdown`` under one number, as ``longtable`` with ``booktabs`` rules, for a 17 cm line."""
    caption = re.sub(r"^Table \d+\. ", "", caption)  # LaTeX numbers the table itself.
    written: list[str] = []
    for dataset, part in parts_of(table):
        columns = _columns(part)
        prose = [name for name, column in zip(part, columns, strict=True) if column.startswith("p")]
        styled = part.style.hide().format(_escaped).format(lambda text: _RAGGED + _escaped(text), prose)
        styled.format_index(dict(zip(part, map(_heading, part, widths_of(part), columns), strict=True)).get, axis=1)
        title = _escaped(("Continued." if written else caption) + (f" On {dataset}." if dataset else ""))
        written.append(
            styled.to_latex(column_format="".join(columns), environment="longtable", hrules=True, caption=title)
        )
    return _SMALL + "\\addtocounter{table}{-1}\n".join(written) + "\\endgroup\n"


def _columns(cells: pd.DataFrame) -> list[str]:
    """Numbers go right and labels left. Columns of prose wrap, and share the rest of the line."""
    widths = widths_of(cells)
    is_prose = [width > PROSE_WIDTH or (width > 20 and sum(widths) > PAGE_WIDTH) for width in widths]
    rest = 0.97 - (np.dot(widths, np.logical_not(is_prose)) + GAP * len(widths)) / PAGE_WIDTH
    shares = np.sqrt(widths) * is_prose
    return [
        rf"p{{{rest * share / shares.sum():.2f}\linewidth}}" if share else "r" if is_numeric(cells[name]) else "l"
        for name, share in zip(cells, shares, strict=True)
    ]


def _heading(name: str, width: int, column: str) -> str:
    lines = [_escaped(line) for line in wrap(name, width, break_on_hyphens=False)]
    if len(lines) < 2:
        return _escaped(name)
    return rf"\begin{{tabular}}[b]{{@{{}}{'r' if column == 'r' else 'l'}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _escaped(text: str) -> str:
    text = re.sub(r"(?<![^\s(])-(?=\d)", "\N{MINUS SIGN}", text)
    return "".join(_LATEX.get(character, character) for character in text)
