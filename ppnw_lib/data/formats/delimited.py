"""CSV and TSV. Arrow reads a regular file; Python's slower parser reads an irregular one, and says what is wrong."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ppnw_lib.data.columns import Columns
from ppnw_lib.data.formats.table import HEAD_ROWS, Header, Row, Table, arrow_frame, text_frame
from ppnw_lib.data.formats.text import ENCODING_ADVICE, TextFile
from ppnw_lib.errors import DataError

if TYPE_CHECKING:
    from _csv import Reader


@dataclass(frozen=True)
class _Dialect:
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


def open_delimited(file: TextFile, columns: Columns, names: Sequence[str] | None) -> Table:
    with file.text() as text:
        lines = list(islice(text, HEAD_ROWS))
    if lines and "\0" in lines[0]:
        raise DataError(f"The file is not a table of text, or is UTF-16 without a byte-order mark. {ENCODING_ADVICE}")
    headers = {dialect: Header.find(dialect.head(lines), columns, names) for dialect in map(_Dialect, ",\t;|")}
    dialect, header = max(headers.items(), key=lambda pair: (pair[1].likeness, pair[1].width))
    if header.width == 1 < len(header.names):
        raise DataError("The cells must be separated by commas, tabs, semicolons or |.")

    # Spaces belong to an id, unless the header too has one after each separator.
    first = replace(dialect, padded=False, quoted=False).head(lines[max(header.skip - 1, 0) :][:1])
    dialect = replace(dialect, padded={name[0] for row in first for name in row[1:] if name} == {" "})
    # Many programs write TSV without quoting, so a title such as "Weird Al" Yankovic stands as it is.
    if dialect.separator == "\t" and file.n_quotes and '"' not in str(first) and not _obeys_quoting(file, dialect):
        dialect = replace(dialect, quoted=False)

    def load(places: list[int]) -> pd.DataFrame:
        # Arrow lets a stray quote swallow the rows after it. Then quotes are odd in number, or rows fewer than lines.
        if not dialect.padded and not (dialect.quoted and file.n_quotes % 2):
            with suppress(pa.ArrowInvalid):
                frame = _regular(file, dialect, header, places)
                if header.skip + len(frame) == file.n_lines:
                    return frame
        return text_frame(_checked_rows(file, dialect, header, max(places)), places, header.skip + 1)

    return header.table(dialect.head(lines), load)


def _obeys_quoting(file: TextFile, dialect: _Dialect) -> bool:
    with file.text() as text:
        try:
            deque(dialect.rows(text, strict=True), maxlen=0)
        except csv.Error:
            return False
    return True


def _regular(file: TextFile, dialect: _Dialect, header: Header, places: list[int]) -> pd.DataFrame:
    wanted = [str(place) for place in places]
    with file.bytes() as stream:
        table = arrow_csv.read_csv(
            stream,
            arrow_csv.ReadOptions(
                column_names=[str(place) for place in range(len(header.names))],
                skip_rows=header.skip,
                encoding=file.encoding,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator, quote_char=dialect.quoted and '"', ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    return arrow_frame(table, places, header.skip + 1)


def _holds_rows(row: list[str], dialect: _Dialect, width: int) -> bool:
    """Whether a row's line breaks come from two stray quotes, which made one cell of all the rows between them."""
    # In prose a space follows a comma, so those are not counted.
    separator = re.compile(re.escape(dialect.separator) + ("" if dialect.padded else "(?! )"))
    later_lines = dialect.separator.join(row).splitlines()[1:]
    like_rows = [len(separator.findall(line)) == width - 1 for line in later_lines]
    # The last line of a first cell has all the row's other cells after it, and so proves nothing.
    evidence = like_rows[:-1] if re.search("[\r\n]", row[0]) else like_rows
    return 2 * sum(evidence) > len(evidence)


def _checked_rows(file: TextFile, dialect: _Dialect, header: Header, last_used: int) -> Iterator[Row]:
    width, number, separator = len(header.names), header.skip, dialect.separator
    with file.text() as text:
        # The rows above the data are not held to the rules of quoting.
        list(islice(dialect.rows(text), header.skip))
        try:
            reader, lines_read = dialect.rows(text, strict=True), 0
            for row in reader:
                if reader.line_num > lines_read + 1 and _holds_rows(row, dialect, width):
                    raise csv.Error(
                        f"it takes in the next {reader.line_num - lines_read - 1:,} lines, which look like rows"
                    )
                number, lines_read = number + 1, reader.line_num
                # A row may lack cells that are not used. A lone cell is a remark, and is dropped for its blank id.
                if len(row) != width and "".join(row[width:] if len(row) > last_used else row[1:]).strip():
                    cause = (
                        "The file may be cut short" if len(row) < width else f"Quote any cell that holds {separator!r}"
                    )
                    raise DataError(
                        f"Row {number} has {len(row)} cells, but there are {width} columns: "
                        f"{separator.join(row)[:120]!r}. {cause}."
                    )
                yield row
        except csv.Error as error:
            raise DataError(
                f"Row {number + 1} has a cell that opens with a quote and is not closed by one ({error}). "
                'Put the whole cell in quotes, and write each quote inside it as "".'
            ) from error
