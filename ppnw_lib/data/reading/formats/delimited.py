"""CSV and TSV. Arrow reads a regular file; Python's slower parser reads an irregular one, and says what is wrong."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ppnw_lib.data.reading.formats.dialect import STAND_IN, Dialect, find_dialect
from ppnw_lib.data.reading.formats.table import HEAD_ROWS, Header, Row, Table, arrow_frame, text_frame
from ppnw_lib.data.reading.formats.text import ENCODING_ADVICE, TextFile
from ppnw_lib.data.reading.names import surest
from ppnw_lib.data.reading.options import Options
from ppnw_lib.errors import DataError


def open_delimited(file: TextFile, options: Options) -> Table:
    with file.text() as text:
        lines = list(islice(text, HEAD_ROWS))
    if lines and "\0" in lines[0]:
        raise DataError(f"The file is not a table of text, or is UTF-16 without a byte-order mark. {ENCODING_ADVICE}")
    dialect, header = find_dialect(file, lines, options)

    def load(places: list[int]) -> pd.DataFrame:
        is_plain = len(dialect.separator.encode()) == 1 and not dialect.padded and not dialect.backslashed
        # Arrow lets a stray quote swallow the rows after it. Then quotes are odd in number, or rows fewer than lines.
        if is_plain and not (dialect.quoted and file.n_quotes % 2):
            with suppress(pa.ArrowInvalid):
                frame = _regular(file, dialect, header, places)
                if header.skip + len(frame) == file.n_lines:
                    return frame
        last_needed = max(surest(["user", "item", "rating", "timestamp"], header.names, options), default=0)
        frame = text_frame(_checked_rows(file, dialect, header, last_needed), places, header.skip + 1)
        if len(dialect.separator) > 1:  # Inside quotes, it was text.
            return frame.apply(lambda column: column.str.replace(STAND_IN, dialect.separator))
        return frame

    return header.table(dialect.head(lines), load)


def _regular(file: TextFile, dialect: Dialect, header: Header, places: list[int]) -> pd.DataFrame:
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


def _holds_rows(row: list[str], dialect: Dialect, width: int) -> bool:
    """Whether a row's line breaks come from two stray quotes, which made one cell of all the rows between them."""
    # In prose a space follows a comma, so those are not counted.
    separator = re.compile(re.escape(dialect.separator) + ("" if dialect.padded else "(?! )"))
    # A separator in a cell of one line was properly quoted, so it is not counted either.
    cells = [cell if re.search("[\r\n]", cell) else "x" for cell in row]
    later_lines = dialect.separator.join(cells).splitlines()[1:]
    like_rows = [len(separator.findall(line)) == width - 1 for line in later_lines]
    # The last line of a first cell has all the row's other cells after it, and so proves nothing.
    last_of_first = len(re.findall("\r\n|[\r\n]", row[0]))
    evidence = [is_like for number, is_like in enumerate(like_rows, 1) if number != last_of_first]
    return 2 * sum(evidence) > len(evidence)


def _checked_rows(file: TextFile, dialect: Dialect, header: Header, last_needed: int) -> Iterator[Row]:
    width, number, lines_read = len(header.names), header.skip, 0
    with file.text() as text:
        # The rows above the data are not held to the rules of quoting.
        list(islice(dialect.rows(text), header.skip))
        reader = dialect.rows(text, strict=True)
        try:
            for row in reader:
                more_lines = reader.line_num - lines_read - 1
                if more_lines and _holds_rows(row, dialect, width):
                    raise csv.Error(f"it takes in the next {more_lines:,} lines, which look like rows")
                number, lines_read = number + 1, reader.line_num
                if len(row) != width:
                    _require_harmless_length(row, number, width, last_needed, dialect.separator)
                yield row
        except csv.Error as error:
            raise DataError(
                f"Row {number + 1} has a cell that opens with a quote and is not closed by one ({error}). "
                'Put the whole cell in quotes, and write each quote inside it as "".'
            ) from error


def _require_harmless_length(row: list[str], number: int, width: int, last_needed: int, separator: str) -> None:
    """A row may lack unused cells, or have extra blank ones. A lone cell is a remark, dropped for its blank id."""
    must_be_blank = row[width:] if len(row) > last_needed else row[1:]
    if "".join(must_be_blank).strip():
        too_many = f"Quote any cell that holds {separator!r}, and write one row for each pair of user and item"
        cause = "The file may be cut short" if len(row) < width else too_many
        raise DataError(
            f"Row {number} has {len(row)} cells, but there are {width} columns: {separator.join(row)[:120]!r}. {cause}."
        )
