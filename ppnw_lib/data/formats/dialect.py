"""How a CSV file separates and quotes its cells: in the way that gives a header with users and items."""

import csv
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ppnw_lib.data.columns import Columns
from ppnw_lib.data.formats.table import Header, Row
from ppnw_lib.data.formats.text import TextFile
from ppnw_lib.errors import DataError

if TYPE_CHECKING:
    from _csv import Reader


@dataclass(frozen=True)
class Dialect:
    separator: str
    #: Whether spaces after a separator belong to it, and not to the cell.
    padded: bool = True
    #: Whether quotes enclose cells. If not, they are text like any other.
    quoted: bool = True

    def rows(self, lines: Iterable[str], *, strict: bool = False) -> "Reader":
        quote = '"' if self.quoted else None
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded, quotechar=quote, strict=strict)

    def head(self, lines: list[str]) -> list[Row]:
        rows: list[Row] = []
        with suppress(csv.Error):  # Under the wrong separator, a quote can open a cell that never ends.
            rows.extend(self.rows(lines))
        return rows


def find_dialect(
    file: TextFile, lines: list[str], columns: Columns, names: Sequence[str] | None
) -> tuple[Dialect, Header]:
    """The dialect and the header, judged by the file's first lines."""
    headers = {dialect: Header.find(dialect.head(lines), columns, names) for dialect in map(Dialect, ",\t;|")}
    dialect, header = max(headers.items(), key=lambda pair: (pair[1].likeness, pair[1].width))
    if header.width == 1 < len(header.names):
        raise DataError("The cells must be separated by commas, tabs, semicolons or |.")

    header_line = lines[max(header.skip - 1, 0)] if lines else ""
    # Spaces belong to an id, unless the header too has one after each separator.
    later_names = header_line.rstrip("\r\n").split(dialect.separator)[1:]
    dialect = replace(dialect, padded={name[0] for name in later_names if name} == {" "})
    # Many programs write TSV without quoting, so a title such as "Weird Al" Yankovic stands as it is.
    if dialect.separator == "\t" and file.n_quotes and '"' not in header_line and not _obeys_quoting(file, dialect):
        dialect = replace(dialect, quoted=False)
    return dialect, header


def _obeys_quoting(file: TextFile, dialect: Dialect) -> bool:
    with file.text() as text:
        try:
            deque(dialect.rows(text, strict=True), maxlen=0)
        except csv.Error:
            return False
    return True
