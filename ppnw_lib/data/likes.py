"""Which column of an export says whether a row is a like."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppnw_lib.data.column_names import ACTION, AMOUNT, CIRCUMSTANCE, RATING, matching, name_key
from ppnw_lib.data.columns import Columns, only_one
from ppnw_lib.data.liking import is_flag
from ppnw_lib.data.numbers import Decimal, to_numbers
from ppnw_lib.data.wording import option, without
from ppnw_lib.errors import DataError, first_few


def rating_candidates(columns: Columns, names: Sequence[str], head: pd.DataFrame, taken: Sequence[int]) -> list[int]:
    """The columns worth loading, by their names and first rows. ``rating_column`` decides on all their values."""
    if columns.rating is False:
        return []
    if columns.rating is not None:
        return [columns.given_column("rating", names)]
    found = matching(f"{RATING}|{ACTION}|{AMOUNT}", names)
    if not matching(RATING, names):
        unknown = [place for place, name in enumerate(names) if not re.search(CIRCUMSTANCE, name_key(name))]
        found += [place for place in unknown if _holds_flags(head[place])]
    return sorted({*found} - {*taken})


def rating_column(names: Sequence[str], candidates: pd.DataFrame, ids: pd.DataFrame, decimal: Decimal) -> int | None:
    """A column of ratings, or else a flag or an amount that marks some rows as not liked."""
    ratings, actions, amounts = (
        [place for place in matching(pattern, names) if place in candidates] for pattern in (RATING, ACTION, AMOUNT)
    )
    has_ids = ids.notna().all(axis=1).to_numpy()
    # The decimal mark changes no number's sign, so it need not be settled here.
    numbers = {
        place: to_numbers(candidates[place], decimal or ".")[has_ids] for place in candidates.columns.drop(ratings)
    }
    telling = [place for place, values in numbers.items() if _marks_dislikes(values)]
    # A blank in a flag is a no, but a blank amount is only unknown.
    telling = [place for place in telling if place not in amounts or (numbers[place] <= 0).any()]
    if found := ratings + [place for place in actions if place in telling]:
        return only_one(found, "rating", names)

    for place in actions:
        if np.isinf(numbers[place]).any():
            _refuse_unknown_words(names[place], candidates[place], ids)
    telling = [place for place in telling if not _follows_an_id(candidates[place], ids)]
    if found := [place for place in amounts if place in telling]:
        return only_one(found, "rating", names)
    for place in telling:
        _refuse_unknown_flag(names[place], numbers[place])
    return None


def like_flags(frame: pd.DataFrame) -> list[str]:
    """The columns of a frame, such as ``clicked``, whose name and values say that some rows are not likes."""
    places = matching(ACTION, [str(name) for name in frame.columns])
    return [frame.columns[place] for place in places if _marks_dislikes(to_numbers(frame.iloc[:, place], "."))]


def _refuse_unknown_words(name: str, cells: pd.Series, ids: pd.DataFrame) -> None:
    words = list(cells.dropna().unique())
    if len(words) == 2 and not _follows_an_id(cells, ids):
        raise DataError(
            f"The column {name!r} holds {first_few(words)}, and it is not clear which is a like. "
            f"Write them as 1 and 0 or, if every row is a like, pass {without('rating')}."
        )


def _refuse_unknown_flag(name: str, numbers: np.ndarray) -> None:
    if set(np.unique(numbers[~np.isnan(numbers)])) in ({0, 1}, {-1, 1}):
        raise DataError(
            f"The column {name!r} is a yes-or-no flag. If its zeros are not likes, choose it with "
            f"{option('rating')}. If every row is a like, pass {without('rating')}."
        )


def _holds_flags(head: pd.Series) -> bool:
    return pd.api.types.infer_dtype(head) not in ("bytes", "mixed") and is_flag(np.abs(to_numbers(head, ".")))


def _marks_dislikes(numbers: np.ndarray) -> bool:
    """Whether a column is mostly numbers, and has one of 0 or less, or is a flag with blanks."""
    has_dislikes = (numbers <= 0).any() or (is_flag(numbers) and np.isnan(numbers).any())
    return bool(has_dislikes and np.isfinite(numbers).sum() > np.isinf(numbers).sum())


def _follows_an_id(cells: pd.Series, ids: pd.DataFrame) -> bool:
    """Whether a column is a property of the user or of the item, and so says nothing about the pair."""
    groups = (cells.groupby(pd.factorize(column)[0]) for _, column in ids.items())
    return any(group.ngroups < len(cells) / 2 and group.nunique(dropna=False).max() == 1 for group in groups)
