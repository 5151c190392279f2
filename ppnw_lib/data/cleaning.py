"""The rules for a frame's columns, blanks and ratings. Each says in a sentence what it changed."""

import warnings

import numpy as np
import pandas as pd

from ppnw_lib.data.column_names import AMOUNT, TITLE, matching
from ppnw_lib.data.ids import blank_cells
from ppnw_lib.data.likes import like_flags
from ppnw_lib.data.limits import require_within_limit
from ppnw_lib.data.wording import at_rows, counted
from ppnw_lib.errors import DataError, DataWarning


def known_columns(frame: pd.DataFrame, title: str | bool | None) -> pd.DataFrame:
    """The ids, and any ratings and times, under their standard names."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"Expected a pandas DataFrame, got {type(frame).__name__}. For a file, use read_interactions.")
    require_within_limit("row", len(frame))
    missing = [name for name in ("user_id", "item_id") if name not in frame.columns]
    if missing:
        raise DataError(
            f"The frame needs the columns {missing}; it has {list(frame.columns)}. read_interactions takes other names."
        )
    if "rating" not in frame.columns and (flags := like_flags(frame)):
        if len(flags) > 1:
            raise DataError(f"Any of {flags} could say which rows are likes. Rename one to rating, or drop them.")
        frame = frame.rename(columns={flags[0]: "rating"})
    known = frame.loc[:, frame.columns.isin(["user_id", "item_id", "rating", "timestamp"])]
    if known.columns.has_duplicates:
        raise DataError(f"The frame has several columns named {known.columns[known.columns.duplicated()][0]!r}.")
    names = [str(name) for name in frame.columns]
    if amounts := matching(AMOUNT, names):
        known = known.assign(quantity=frame.iloc[:, amounts[0]].array)
    if title is not False and (titles := [names.index(str(title))] if title else matching(TITLE, names)):
        known = known.assign(title=frame.iloc[:, titles[0]].array)
    return known


def account_for_dropped(rows: pd.DataFrame) -> list[str]:
    """Account for the rows that lack an id. Only those that hold something else are worth a warning."""
    blank = blank_cells(rows)
    is_empty = blank.all(axis=1).to_numpy()
    account = [f"Skipped {counted(is_empty.sum(), 'empty row')}."] if is_empty.any() else []
    for kind, lacks in (("user", blank["user_id"] & ~is_empty), ("item", ~blank["user_id"])):
        if labels := rows.index[lacks.to_numpy()].tolist():
            account.append(f"Dropped {counted(len(labels), 'row')} with a blank {kind} id ({at_rows(labels)}).")
            warnings.warn(account[-1], DataWarning, stacklevel=3)
    return account


def title_codes(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the distinct titles, -1 where blank, and those titles."""
    codes, distinct = pd.factorize(column)
    stripped = pd.Series(distinct).astype("str").str.strip()
    merged, texts = pd.factorize(stripped.where(stripped != ""))
    return np.append(merged, -1).astype(np.int32)[codes], np.asarray(texts, dtype=object)
