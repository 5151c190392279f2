"""Which columns of an export hold ratings, yes-or-no flags and quantities."""

import re

import numpy as np
import pandas as pd

from ppnw_lib.data.events import Log
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.liking import Kind, is_flag
from ppnw_lib.data.reading.columns import Columns, required
from ppnw_lib.data.reading.formats.table import Table
from ppnw_lib.data.reading.names import ACTION, AMOUNT, CIRCUMSTANCE, RATING, matching, name_key
from ppnw_lib.data.reading.numbers import parse_numbers, to_numbers
from ppnw_lib.data.reading.options import Options
from ppnw_lib.data.wording import counted, option, without
from ppnw_lib.errors import DataError, first_few


def number_candidates(table: Table, others: list[int], options: Options) -> list[int]:
    """The columns worth loading, by their names and first rows. ``read_numbers`` decides on all their values."""
    if options.rating is False:
        return []
    names, head = table.names, table.head
    found = [place for place in matching(f"{RATING}|{ACTION}|{AMOUNT}", names) if place in others]
    if options.rating:
        return found + required("rating", names, options)[0]
    if not any(head[place].notna().any() for place in matching(RATING, names)):
        unknown = (place for place in others if not re.search(CIRCUMSTANCE, name_key(names[place])))
        found += [place for place in unknown if is_flag(np.abs(to_numbers(head[place], ".")))]
    return found


def read_numbers(columns: Columns, places: list[int], options: Options, kinds: np.ndarray | None) -> Log:
    """Each row's ``rating``, ``quantity`` and ``kind``, as far as the export has them."""
    names = columns.names
    places = sorted({*places} - {*columns.used.get("event", ())})
    ratings, actions, amounts = (
        [place for place in matching(name, names) if place in places] for name in (RATING, ACTION, AMOUNT)
    )
    # The decimal mark changes no number's sign, so it need not be settled here.
    numbers = {
        place: to_numbers(columns.cells[place], options.decimal, ask=False) for place in places if place not in ratings
    }
    telling = [place for place, values in numbers.items() if _marks_dislikes(values, blank_is_no=place not in amounts)]
    ratings += [place for place in actions if place in telling]
    amounts = [place for place in amounts if _holds_amounts(columns, place, numbers[place])]
    netted = [place for place in amounts if place in telling] or amounts[:1]
    if options.rating:
        ratings = required("rating", names, options)[0]
        if matching(AMOUNT, [names[ratings[0]]]) and name_key(options.rating) != "weight":
            # A minimum applies to each pair's latest amount, as it does to ratings.
            netted, ratings = ratings, [] if options.min_rating is None else ratings
    elif not any(map(columns.filled, ratings)):
        ratings = []
        _refuse_unclear_flags(columns, numbers, actions, [] if {*netted} & {*telling} else telling)

    log = {}
    if (cells := columns.choose("rating", [ratings])) is not None:
        log["rating"] = parse_numbers(cells, options.decimal)
        netted = netted[:1]
    if (cells := columns.choose("quantity", [netted])) is not None:
        quantity = parse_numbers(cells, options.decimal).astype(np.float32)
        # Beside a rating or a click, having bought none is no dislike.
        log["quantity"] = np.where((quantity == 0) & ("rating" in log), np.nan, quantity)
    if kinds is not None:
        log["kind"] = kinds
        if "quantity" in log:
            log["kind"], log["quantity"] = _with_returns_negative(kinds, log["quantity"])
    return log


def refuse_unrated_marks(rating: np.ndarray) -> None:
    """Ask about a 0 or -1 that is commoner than the low ratings beside it, since it may stand for "not rated"."""
    marks = rating[rating <= 0]
    if len(marks) < 3 or marks.min() != marks.max() or marks[0] not in (0, -1):
        return
    rated = rating[rating > 0]
    if len(marks) > (rated <= 2).sum() and len(rated) and rated.min() < rated.max() > 2:
        raise DataError(
            f"{counted(len(marks), 'row')} of {len(rating):,} are rated {marks[0]:g}, which may mean a dislike or just "
            f"'not rated'. Set {option('min_rating')} to {marks[0]:g} if those rows are likes, or to "
            f"{min(1, rated.min()):g} if they are not."
        )


def require_feedback(train: Interactions, log: Log, names: list[str], kinds: list[int]) -> None:
    """Refuse a newer export that has lost what told the likes from the other rows in training.

    ``kinds`` are the columns that may hold kinds of event.
    """
    if train.min_rating is not None:
        is_lost = "rating" not in log
    else:
        # A flag or a status is not read in a week in which it marks no row, but it is not lost.
        is_lost = not (log or kinds or matching(ACTION, names)) and not train.positive.all()
    if is_lost:
        raise DataError(
            "Not every row was a like when the model was trained, but no column here says which are. "
            f"Name it with {option('rating')} or, if every row is a like, pass {without('rating')}."
        )


def _with_returns_negative(kinds: np.ndarray, quantity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A return of some quantity nets out against purchases, and does not end the like by itself."""
    is_return = (kinds == Kind.REJECTION) & (np.abs(quantity) > 0)
    # Where there are purchases, what was only viewed or put in the cart is not part of the balance.
    counts = (kinds >= max(kinds.max(), Kind.LIKE)) | (quantity < 0)
    quantity = np.where(is_return, -np.abs(quantity), np.where(counts, quantity, np.nan))
    return np.where(is_return, np.int8(Kind.SEEN), kinds), quantity


def _refuse_unclear_flags(
    columns: Columns, numbers: dict[int, np.ndarray], actions: list[int], telling: list[int]
) -> None:
    every_row = f"every row is a like, pass {without('rating')}"
    for place, values in numbers.items():
        name = columns.names[place]
        if place in actions and np.isinf(values).any():
            words = list(columns.cells[place].dropna().unique())
            if len(words) == 2 and not columns.describes(place):
                raise DataError(
                    f"The column {name!r} holds {first_few(words)}, and it is not clear which is a like. "
                    f"Choose with {option('like')} or, if {every_row}."
                )
        if (
            place in telling
            and set(pd.Series(values).dropna().unique()) in ({0, 1}, {-1, 1})
            and not columns.describes(place)
        ):
            raise DataError(
                f"The column {name!r} is a yes-or-no flag. If its zeros are not likes, choose it with "
                f"{option('rating')}. If {every_row}."
            )


def _holds_amounts(columns: Columns, place: int, numbers: np.ndarray) -> bool:
    """Whether a column is mostly numbers that belong to the row, and not an item's weight or stock."""
    is_constant = (numbers == numbers[0]).all() and numbers[0] > 0
    return np.isfinite(numbers).sum() >= max(np.isinf(numbers).sum(), 1) and (
        is_constant or not columns.describes(place)
    )


def _marks_dislikes(numbers: np.ndarray, *, blank_is_no: bool) -> bool:
    """Whether a column is mostly numbers, and has one of 0 or less, or is a flag with blanks."""
    has_dislikes = (numbers <= 0).any() or (blank_is_no and is_flag(numbers) and np.isnan(numbers).any())
    return bool(has_dislikes and np.isfinite(numbers).sum() > np.isinf(numbers).sum())
