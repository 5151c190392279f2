"""Writing lists to a file, with their ids intact."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ppnw_lib.data.wording import counted
from ppnw_lib.errors import DataError, first_few
from ppnw_lib.files import PathLike, atomic_path

FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")
_EXCEL_ROWS, _EXCEL_CELL = 1_048_575, 32_767
# XML cannot hold most control characters, and Excel reads _x0041_ as an escaped "A".
_NOT_IN_EXCEL = "[\\x00-\\x08\\x0b-\\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_"
# A spreadsheet runs these as formulas. Without a call, a link or a sheet's name, -17 and @name can do no harm.
_FORMULA = r"(?s)^(=|[+@-].*[(|!])"


def require_format(path: PathLike, n_rows: int = 0, ids: Sequence[pd.Index] = ()) -> None:
    """Raise unless the file's format can hold that many rows, and those ids as text."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise DataError(f"Cannot write {path}: its name must end in one of {', '.join(FORMATS)}.")
    if suffix != ".xlsx":
        return
    advice = "Write .csv or .parquet instead."
    if n_rows > _EXCEL_ROWS:
        raise DataError(
            f"Cannot write {path}: a sheet holds {_EXCEL_ROWS:,} rows, and the lists need {n_rows:,}. {advice}"
        )
    for text in ids:
        if unfit := text[text.str.contains(_NOT_IN_EXCEL) | (text.str.len() > _EXCEL_CELL)].str[:40].tolist():
            raise DataError(f"Cannot write {path}: Excel would alter the ids {first_few(unfit)}. {advice}")


def write_lists(lists: pd.DataFrame, path: PathLike) -> list[str]:
    """Write the result of ``recommend`` in the format that the file's name ends in: all of it, or nothing.

    Returns a sentence for the summary if any id had to be changed.
    """
    ids = [pd.Index(lists[name].unique()).astype("str") for name in ("user_id", "item_id")]
    require_format(path, len(lists), ids)
    suffix = Path(path).suffix.lower()
    notes: list[str] = []
    with atomic_path(path) as scratch:
        if suffix == ".parquet":
            lists.to_parquet(scratch, index=False)
        elif suffix == ".xlsx":
            _write_excel(lists.astype({"user_id": "str", "item_id": "str"}), scratch)
        else:
            lists, notes = _without_formulas(lists)
            # Before Python 3.13, minimal quoting overlooks a carriage return.
            quoting = csv.QUOTE_ALL if any(text.str.contains("\r").any() for text in ids) else csv.QUOTE_MINIMAL
            lists.to_csv(scratch, sep="\t" if suffix == ".tsv" else ",", index=False, quoting=quoting)
    return notes


def _without_formulas(lists: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Put an apostrophe before any text that a spreadsheet would run."""
    escaped = []
    for name in lists.select_dtypes(exclude="number"):
        formulas = [text for text in lists[name].unique() if isinstance(text, str) and re.match(_FORMULA, text)]
        if formulas:
            text = lists[name].astype("str")
            lists = lists.assign(**{name: text.mask(text.isin(formulas), "'" + text)})
            escaped += formulas
    if not escaped:
        return lists, []
    return lists, [
        f"Put an apostrophe before {counted(len(escaped), 'id')} that a spreadsheet would run as a formula, such as "
        f"{escaped[0]!r}. A .parquet or .xlsx file holds them unchanged."
    ]


def _write_excel(lists: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("lists")

    def as_text(value: str) -> WriteOnlyCell:
        # Otherwise =1+1 becomes a formula and #N/A an error, and editing 007 turns it into 7.
        cell = WriteOnlyCell(sheet, value)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    sheet.append(list(lists.columns))
    for row in lists.itertuples(index=False, name=None):
        sheet.append([as_text(value) if isinstance(value, str) else value for value in row])
    book.save(path)
