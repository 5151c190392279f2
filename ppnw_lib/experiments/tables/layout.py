"""Fitting a table to a page, whatever the markup."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype

# In characters: what fits JupyterLab on a laptop and a printed page, the gap between columns, and the longest label.
PAGE_WIDTH, GAP, PROSE_WIDTH = 120, 2, 40
# A longer table is shown one dataset at a time.
_MOST_ROWS = 12


def parts_of(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """A table as text, in parts that fit a page. Each comes with its dataset, if it has one to itself."""
    cells = pd.DataFrame({str(name): _as_text(column).to_numpy() for name, column in table.items()}, dtype=object)
    if len(cells) > _MOST_ROWS and cells.columns[0] == "dataset":
        for dataset, rows in cells.groupby("dataset", sort=False):
            yield from ((str(dataset), part) for part in _narrow_parts(rows.drop(columns="dataset")))
    else:
        yield from (("", part) for part in _narrow_parts(cells))


def is_numeric(cells: pd.Series) -> bool:
    return all(re.fullmatch(r"([-+\d.,% ±()]|to|up from)*", cell) for cell in cells)


def widths_of(cells: pd.DataFrame) -> list[int]:
    """Each column's width in characters, if its heading may wrap."""
    return [max(map(len, [*name.split(), *cells[name]]), default=1) for name in cells]


def _as_text(column: pd.Series) -> pd.Series:
    form = "{:,}" if is_integer_dtype(column) else "{}"
    if is_float_dtype(column):
        # The same decimals all the way down, enough for four digits of each value.
        shortest = (np.format_float_positional(value, 4, fractional=False) for value in column.dropna())
        form = f"{{:z.{max((len(digits.partition('.')[2]) for digits in shortest), default=0)}f}}"
    return column.astype(object).map(form.format, na_action="ignore").astype("str").fillna("")


def _narrow_parts(cells: pd.DataFrame) -> list[pd.DataFrame]:
    """The fewest even parts that fit, each with the columns that name the rows. A metric stays with its change."""
    names = list(cells.columns)
    n_labels = next((n for n in range(1, len(names)) if not cells.duplicated(names[:n]).any()), len(names))
    n_labels = max([n_labels, *(n for n, name in enumerate(names, 1) if not is_numeric(cells[name]))])
    metrics = pd.factorize(cells.columns[n_labels:].str.replace(r" (change|paper|\(paper\))$", "", regex=True))[0]
    for n_parts in range(1, len(set(metrics)) + 1 if max(widths_of(cells)) <= PROSE_WIDTH else 0):
        shares = np.array_split(np.unique(metrics), n_parts)
        parts = [cells.loc[:, np.append(np.ones(n_labels, bool), np.isin(metrics, share))] for share in shares]
        if all(sum(widths_of(part)) + GAP * part.shape[1] <= PAGE_WIDTH for part in parts):
            return parts
    return [cells]
