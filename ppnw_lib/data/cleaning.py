"""The rules for a frame's columns, blanks and ratings. Each says in a sentence what it changed."""

import warnings

import numpy as np
import pandas as pd

from ppnw_lib.data.ids import blank_cells
from ppnw_lib.data.likes import like_flags
from ppnw_lib.data.limits import require_within_limit
from ppnw_lib.data.numbers import is_flag
from ppnw_lib.data.wording import at_rows, counted, option, without
from ppnw_lib.errors import DataError, DataWarning


def known_columns(frame: pd.DataFrame) -> pd.DataFrame:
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


def unless_blank(values: np.ndarray) -> np.ndarray | None:
    return None if np.isnan(values).all() else values


def with_blanks_earliest(timestamp: np.ndarray, account: list[str]) -> np.ndarray:
    """As the earliest, undated rows stay on the training side of any split by time."""
    blank = np.isnan(timestamp)
    if not blank.any():
        return timestamp
    account.append(f"Gave the earliest time to {counted(blank.sum(), 'pair')} with a blank timestamp.")
    return np.where(blank, timestamp[~blank].min(), timestamp)


def positives(n_rows: int, rating: np.ndarray | None, min_rating: float | None, account: list[str]) -> np.ndarray:
    """Mark the likes, and add to ``account`` why the other rows are not."""
    if rating is None:
        if min_rating is not None:
            raise DataError(
                f"Only ratings of {min_rating:g} or more are to count as likes, but the data has no ratings. Name them "
                f"with {option('rating')} or, if every row is a like, pass {without('rating')} without a minimum."
            )
        return np.ones(n_rows, bool)
    unrated = np.isnan(rating)
    has_threshold = min_rating is not None and min_rating > 0
    low = rating < min_rating if has_threshold else rating <= 0
    if low.any():
        reason = f"under {min_rating:g}" if has_threshold else "0 or less"
        account.append(f"Kept {counted(low.sum(), 'pair')} as seen but not liked: rated {reason}.")
    if not unrated.any():
        return ~low
    are_likes = min_rating is None and not is_flag(rating)
    account.append(
        f"Kept {counted(unrated.sum(), 'pair')} with a blank rating as {'' if are_likes else 'seen but not '}liked."
    )
    return ~low if are_likes else ~low & ~unrated
