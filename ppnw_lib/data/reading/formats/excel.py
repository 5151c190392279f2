"""Excel workbooks, read as the text of their cells."""

import datetime
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from ppnw_lib.data.reading.formats.table import HEAD_ROWS, Header, Row, Table, text_frame
from ppnw_lib.data.reading.names import ID_ROLES, surest
from ppnw_lib.data.reading.options import Options
from ppnw_lib.data.wording import option
from ppnw_lib.errors import DataError, first_few

#: Excel replaces a number's later digits with zeros.
_EXACT_DIGITS = 15


def open_excel(path: Path, options: Options) -> Table:
    sheet = options.sheet
    with _workbook(path) as book:
        titles = [page.title for page in book.worksheets]
        if sheet is not None and sheet not in titles:
            raise DataError(f"There is no sheet {sheet!r}. The sheets are {first_few(titles, most=20)}.")
        heads = {title: list(islice(_rows(book[title]), HEAD_ROWS)) for title in titles if sheet in (None, title)}
    headers = {title: Header.find(rows, options) for title, rows in heads.items()}
    usable = [title for title, header in headers.items() if header.likeness == 2 and header.width]
    if len(usable) > 1:
        raise DataError(f"The sheets {first_few(usable)} all have users and items. Choose one with {option('sheet')}.")
    title = max(headers, key=lambda title: (bool(headers[title].width), headers[title]))
    header = headers[title]

    def load(places: list[int]) -> pd.DataFrame:
        ids = surest(ID_ROLES, header.names, options)
        with _workbook(path) as book:
            return text_frame(islice(_rows(book[title], ids), header.skip, None), places, header.skip + 1)

    return header.table(heads[title], load)


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    # openpyxl warns of styles and extensions that it skips, none of which holds data.
    with warnings.catch_warnings(action="ignore", category=UserWarning), path.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(f"The file is not an Excel workbook that can be read ({error}).") from error
        with closing(book):
            yield book


def _rows(sheet: Any, ids: Sequence[int] = ()) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and rows beyond it would be lost.
    for row in sheet.iter_rows():
        for cell in (row[place] for place in ids if place < len(row)):
            if isinstance(cell.value, int | float) and abs(cell.value) >= 10**_EXACT_DIGITS:
                raise DataError(
                    f"Cell {cell.coordinate} holds the id {cell.value} as a number, too long for Excel to keep, "
                    "so different ids may have merged. Export the column as text."
                )
        yield [_text(cell) for cell in row]


def _text(cell: Any) -> str | None:
    value = cell.value
    if value is None or cell.data_type == "e":
        return None
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and float(value).is_integer():
        # Under the format 000, the sheet shows 7 as 007.
        return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
    return str(value)
