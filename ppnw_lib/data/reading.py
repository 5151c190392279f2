"""Reading an export: a file or frame in, ``Interactions`` out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ppnw_lib.data.column_names import AMOUNT, matching, named
from ppnw_lib.data.columns import Columns, title_column
from ppnw_lib.data.formats.opening import naming_errors, open_table
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.likes import rating_candidates, rating_column
from ppnw_lib.data.numbers import Decimal, to_numbers
from ppnw_lib.data.times import as_moments, parse_times
from ppnw_lib.data.wording import at_rows, counted
from ppnw_lib.errors import DataError, first_few
from ppnw_lib.files import PathLike

_TOTALS = ("total", "totals", "grand total", "sum")


def read_interactions(
    source: PathLike | pd.DataFrame,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | Literal[False] | None = None,
    timestamp: str | Literal[False] | None = None,
    title: str | Literal[False] | None = None,
    min_rating: float | None = None,
    day_first: bool | None = None,
    decimal: Decimal = None,
    header: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Interactions:
    """Read CSV, TSV or JSON Lines (also compressed), Excel, Parquet or a frame.

    Ids stay exactly as given. The result's ``summary()`` says what was read, merged and dropped. Where the
    file leaves a doubt, a ``DataError`` names the option that settles it.

    Parameters
    ----------
    user, item, rating, timestamp
        Column names, needed only if they are unusual or several fit. False ignores ratings or times.
    min_rating
        Rows rated lower count as seen, but not as liked.
    day_first
        Whether 01/02/2024 is in February. Needed only if no date in the column shows it.
    decimal
        The decimal mark. Needed only if no number in the column shows it.
    header
        The column names of a CSV or Excel file that has none.
    sheet, encoding
        Needed only if several sheets fit, or the text is not UTF-8, UTF-16 or Windows-1252.

    Examples
    --------
    >>> export = pd.DataFrame({"Customer ID": ["007", "7", "7"], "sku": ["a", "a", "b"], "clicked": [1, 1, 0]})
    >>> read_interactions(export)
    Interactions(users=2, items=2, rows=3, positives=2)
    """
    columns = Columns(user, item, rating, timestamp)
    with naming_errors(source):
        table = open_table(source, columns, header=header, sheet=sheet, encoding=encoding)
        names = table.names
        ids = [columns.id_column(role, names) for role in ("user", "item")]
        if ids[0] == ids[1]:
            raise DataError(f"The column {names[ids[0]]!r} cannot hold both the user and the item.")
        times = columns.time_columns(names, table.head)
        candidates = rating_candidates(columns, names, table.head, taken=ids + times)
        titled = None if title is False else named(title, names)[0] if title else title_column(names, ids[1])
        titles = [] if titled is None else [titled]
        cells, remarks = _without_remarks(table.load(sorted({*ids, *times, *candidates, *titles})), names, ids)

        frame = cells[ids].set_axis(["user_id", "item_id"], axis=1)
        used = {"user": ids[:1], "item": ids[1:]}
        rated = candidates[0] if rating else rating_column(names, cells[candidates], frame, decimal)
        amounts = [place for place in matching(AMOUNT, names) if place in candidates and not rating]
        amounts = [place for place in amounts if place == rated or not (to_numbers(cells[place], ".") <= 0).any()]
        if amounts:
            frame["quantity"], used["quantity"] = cells[amounts[0]].array, amounts[:1]
        if titles:
            frame["title"], used["title"] = cells[titles[0]].array, titles
        if rated is not None and rated not in amounts:
            frame["rating"], used["rating"] = cells[rated].array, [rated]
        if times:
            frame["timestamp"], used["timestamp"] = _time_cells(cells[times]), times
        del cells  # Frees the columns that might have held ratings.
        data = Interactions.from_frame(frame, min_rating=min_rating, day_first=day_first, decimal=decimal)
    return replace(data, account=(*_columns_used(names, used), *remarks, *data.account))


def _without_remarks(cells: pd.DataFrame, names: list[str], ids: list[int]) -> tuple[pd.DataFrame, list[str]]:
    """Drop the header where joined exports repeat it, a database's dashes under it, and a closing row of totals."""
    account = []
    if all(isinstance(cells[place].dtype, pd.StringDtype) for place in ids):
        is_header = np.logical_and.reduce(
            [cells[place].isin([names[place], f"\ufeff{names[place]}"]).to_numpy() for place in ids]
        )
        if is_header.any():
            rows = cells.index[is_header].tolist()
            account.append(f"Left out {counted(len(rows), 'repeat')} of the header ({at_rows(rows)}).")
            cells = cells[~is_header]
        if len(cells) and all(re.fullmatch(r"\s*-{3,}\s*", str(cells[place].iloc[0])) for place in ids):
            account.append(f"Left out the dashes under the header, in row {cells.index[0]}.")
            cells = cells.iloc[1:]
    if 0 in ids and len(cells) > 1:
        label = cells[0].iloc[-1]
        if str(label).strip(" :").lower() in _TOTALS and (cells[0] == label).sum() == 1:
            account.append(f"Left out the totals in row {cells.index[-1]}.")
            cells = cells.iloc[:-1]
    return cells, account


def _time_cells(cells: pd.DataFrame) -> Any:
    date = cells.iloc[:, 0]
    if cells.shape[1] == 2:
        return (date.astype("str") + " " + cells.iloc[:, 1].astype("str").fillna("")).array
    is_typed = pd.api.types.is_numeric_dtype(date) or pd.api.types.is_datetime64_any_dtype(date)
    return as_moments(parse_times(date)) if is_typed else date.array


def _columns_used(names: list[str], used: dict[str, list[int]]) -> list[str]:
    roles = ", ".join(f"{role} {' + '.join(repr(names[place]) for place in places)}" for role, places in used.items())
    taken = {place for places in used.values() for place in places}
    unused = [name for place, name in enumerate(names) if name and place not in taken]
    return [f"Columns: {roles}." + (f" Not used: {first_few(unused, most=8)}." if unused else "")]
