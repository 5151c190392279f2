"""Fitting a table to a page, whatever the markup."""

import re
from itertools import groupby

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype

# In characters: what fits JupyterLab on a laptop and a printed page, the gap between columns, and the longest label.
PAGE_WIDTH, GAP, PROSE_WIDTH = 120, 2, 40
# Ends the heading of a column that belongs to the metric before it.
BESIDE = " (change|paper)$"


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    def text(column: pd.Series) -> pd.Series:
        form = "{:,}" if is_integer_dtype(column) else "{}"
        if is_float_dtype(column):
            # The same decimals all the way down, enough for four digits of each value.
            shortest = (np.format_float_positional(value, 4, fractional=False) for value in column.dropna())
            form = f"{{:z.{max((len(digits.partition('.')[2]) for digits in shortest), default=0)}f}}"
        return column.astype(object).map(form.format, na_action="ignore").fillna("")

    return pd.DataFrame({str(name): text(column).to_numpy() for name, column in table.items()}, dtype=object)


def is_numeric(cells: pd.Series) -> bool:
    return all(re.fullmatch(r"([-+\d.,% ±()]|to|up from)*", cell) for cell in cells)


def widths_of(cells: pd.DataFrame) -> list[int]:
    """Each column's width in characters, if its heading may wrap."""
    return [max(map(len, [*name.split(), *cells[name]]), default=1) for name in cells]


def parts_of(cells: pd.DataFrame) -> list[pd.DataFrame]:
    """The fewest even parts that fit a page. A metric stays with its change and the paper's figure."""
    names = list(cells.columns)
    n_labels = next((n for n in range(1, len(names)) if not cells.duplicated(names[:n]).any()), len(names))
    n_labels = max([n_labels, *(n for n, name in enumerate(names, 1) if not is_numeric(cells[name]))])
    groups = [list(group) for _, group in groupby(names[n_labels:], lambda name: re.sub(BESIDE, "", name))]
    if max(widths_of(cells)) <= PROSE_WIDTH:
        for n_parts in range(1, len(groups) + 1):
            shares = np.array_split(range(len(groups)), n_parts)
            parts = [cells[names[:n_labels] + [name for i in share for name in groups[i]]] for share in shares]
            if all(sum(widths_of(part)) + GAP * part.shape[1] <= PAGE_WIDTH for part in parts):
                return parts
    return [cells]
