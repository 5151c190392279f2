"""Reading an export: a file or frame in, ``Interactions`` out."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa

from ppnw_lib.data.columns import Columns, title_column
from ppnw_lib.data.formats.delimited import open_delimited
from ppnw_lib.data.formats.json_lines import open_json_lines
from ppnw_lib.data.formats.table import EmptyFileError, Table
from ppnw_lib.data.formats.text import COMPRESSIONS, ENCODING_ADVICE, TextFile
from ppnw_lib.data.formats.typed import open_frame, open_parquet
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.numbers import Decimal
from ppnw_lib.data.times import as_moments, parse_times
from ppnw_lib.data.wording import at_rows, counted
from ppnw_lib.errors import DataError, first_few
from ppnw_lib.files import PathLike
from ppnw_lib.settings import checked

_TOTALS = ("total", "totals", "grand total", "sum")


def read_interactions(
    source: PathLike | pd.DataFrame,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | Literal[False] | None = None,
    timestamp: str | Literal[False] | None = None,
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
    with _naming(source):
        table = _open(source, columns, header, sheet, encoding)
        names = table.names
        ids = [columns.id_column(role, names) for role in ("user", "item")]
        if ids[0] == ids[1]:
            raise DataError(f"The column {names[ids[0]]!r} cannot hold both the user and the item.")
        times = columns.time_columns(names, table.head)
        candidates = columns.rating_candidates(names, table.head, taken=ids + times)
        cells, remarks = _without_remarks(table.load(sorted({*ids, *times, *candidates})), names, ids)

        frame = cells[ids].set_axis(["user_id", "item_id"], axis=1)
        used = {"user": ids[:1], "item": ids[1:]}
        if (rated := columns.rating_column(names, cells[candidates], frame, decimal)) is not None:
            frame["rating"], used["rating"] = cells[rated].array, [rated]
        if times:
            frame["timestamp"], used["timestamp"] = _time_cells(cells[times]), times
        del cells
        data = Interactions.from_frame(frame, min_rating=min_rating, day_first=day_first, decimal=decimal)
    return replace(data, account=(*_columns_used(names, used), *remarks, *data.account))


def read_titles(source: PathLike | pd.DataFrame, **options: Any) -> dict[str, str]:
    """Each item's title by its id as text, if there is a column of titles. Takes ``read_interactions``'s options."""
    columns = Columns(options.get("user"), options.get("item"))
    with _naming(source):
        table = _open(source, columns, options.get("header"), options.get("sheet"), options.get("encoding"))
        item = columns.id_column("item", table.names)
        if (title := title_column(table.names, item)) is not None:
            with suppress(DataError):  # Titles only decorate, so rows that stop short of them are no reason to fail.
                titled = table.load(sorted([item, title])).dropna().drop_duplicates(item).astype("str")
                return dict(zip(titled[item], titled[title], strict=True))
    return {}


def read_ids(path: PathLike, role: Literal["user", "item"], **options: Any) -> pd.DataFrame:
    """A file of ids, one a line or in a named column, as ``user_id`` or ``item_id``. Items may come with users.

    Column names among ``read_interactions``'s options are tried before the usual ones.
    """
    given, usual = Columns(options.get("user"), options.get("item")), Columns()
    with _naming(path):
        try:
            table = _open(path, given, None, None, options.get("encoding"))
        except EmptyFileError:
            return pd.DataFrame({f"{role}_id": []})
        if not given.has(role, table.names):
            table = _open(path, usual, None, None, options.get("encoding"))
        places = {}
        for kind in dict.fromkeys(("user", role)):
            if knowing := [columns for columns in (given, usual) if columns.has(kind, table.names)]:
                places[f"{kind}_id"] = knowing[0].id_column(kind, table.names)
        if f"{role}_id" not in places:
            if places or len(table.names) > 1:
                raise DataError(f"Expected one {role} id a line, or a column {role}_id; got {first_few(table.names)}.")
            table, places = _open(path, usual, [role], None, options.get("encoding")), {f"{role}_id": 0}
        cells = table.load(sorted(places.values()))[list(places.values())].set_axis(list(places), axis=1)
        filled = cells.astype("str").fillna("").apply(lambda column: column.str.strip()) != ""
        if half_filled := cells.index[filled.any(axis=1) != filled.all(axis=1)].tolist():
            raise DataError(
                f"A user or an item is blank in {at_rows(half_filled)}. For items that hold for everyone, "
                "give a file without a user column."
            )
    return cells[filled.all(axis=1)]


def _open(
    source: PathLike | pd.DataFrame,
    columns: Columns,
    header: Sequence[str] | None,
    sheet: str | None,
    encoding: str | None,
) -> Table:
    if isinstance(source, pd.DataFrame):
        return open_frame(source)
    names = checked("header", header, tuple[str, ...] | None)
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.is_file() and path.stat().st_size == 0:
        raise EmptyFileError
    if suffix in (".parquet", ".pq"):
        return open_parquet(path)
    if not path.is_file():
        raise DataError("This is a folder or a pipe, and not a file.")
    if suffix in (".xlsx", ".xlsm"):
        from ppnw_lib.data.formats.excel import open_excel

        return open_excel(path, columns, names, sheet)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise DataError(f"{suffix} files cannot be read. Save it as .xlsx or .csv.")
    file = TextFile.survey(path, encoding)
    inner = Path(path.stem).suffix.lower() if suffix in COMPRESSIONS else suffix
    if inner in (".jsonl", ".ndjson", ".json"):
        return open_json_lines(file, columns)
    return open_delimited(file, columns, names)


@contextmanager
def _naming(source: PathLike | pd.DataFrame) -> Iterator[None]:
    """Put the file's name in every error, and turn those of the parsers into ``DataError``."""
    if isinstance(source, pd.DataFrame):
        yield
        return
    try:
        yield
    except DataError as error:
        raise DataError(f"{source}: {error}") from error
    except UnicodeError as error:
        raise DataError(f"{source}: The file's text cannot be decoded ({error}). {ENCODING_ADVICE}") from error
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, EOFError, ParseError, lzma.LZMAError, pa.ArrowInvalid, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{source}: The file is damaged, or is not what its ending says ({error}).") from error


def _without_remarks(cells: pd.DataFrame, names: list[str], ids: list[int]) -> tuple[pd.DataFrame, list[str]]:
    """Drop the header where joined exports repeat it, and a closing row of totals."""
    account = []
    if all(isinstance(cells[place].dtype, pd.StringDtype) for place in ids):
        is_header = np.logical_and.reduce(
            [cells[place].isin([names[place], f"\ufeff{names[place]}"]).to_numpy() for place in ids]
        )
        if is_header.any():
            rows = cells.index[is_header].tolist()
            account.append(f"Left out {counted(len(rows), 'repeat')} of the header ({at_rows(rows)}).")
            cells = cells[~is_header]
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
