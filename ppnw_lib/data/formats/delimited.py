"""CSV and TSV. Arrow reads a regular file; Python's slower parser reads an irregular one, and says what is wrong."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ppnw_lib.data.columns import Columns
from ppnw_lib.data.formats.table import HEAD_ROWS, Header, Row, Table, arrow_frame, text_frame
from ppnw_lib.data.formats.text import ENCODING_ADVICE, TextFile
from ppnw_lib.errors import DataError

_SEPARATORS = (",", "\t", ";", "|")


def open_delimited(file: TextFile, columns: Columns, names: Sequence[str] | None) -> Table:
    with file.text() as text:
        lines = list(islice(text, HEAD_ROWS))
    if lines and "\0" in lines[0]:
        raise DataError(f"The file is not a table of text, or is UTF-16 without a byte-order mark. {ENCODING_ADVICE}")
    heads = {separator: _head(lines, separator, padded=True) for separator in _SEPARATORS}
    headers = {separator: Header.find(rows, columns, names) for separator, rows in heads.items()}
    separator = max(_SEPARATORS, key=lambda separator: (headers[separator].likeness, headers[separator].width))
    header = headers[separator]
    # Spaces belong to an id, unless the header too has one after each separator.
    written = _head(lines, separator, padded=False)[max(header.skip - 1, 0) :]
    padded = {name[0] for row in written[:1] for name in row[1:] if name} == {" "}

    def load(places: list[int]) -> pd.DataFrame:
        if not padded:
            with suppress(pa.ArrowInvalid):
                frame = _regular(file, separator, header, places)
                # Fewer rows than lines means line breaks in cells, or a stray quote that has swallowed rows.
                if header.skip + len(frame) == file.n_lines:
                    return frame
        return text_frame(_checked_rows(file, separator, padded, header, max(places)), places, header.skip + 1)

    return header.table(heads[separator], load)


def _head(lines: list[str], separator: str, *, padded: bool) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):  # Under the wrong separator, a quote can open a field that never ends.
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=padded))
    return rows


def _regular(file: TextFile, separator: str, header: Header, places: list[int]) -> pd.DataFrame:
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
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    return arrow_frame(table, places, header.skip + 1)


def _checked_rows(file: TextFile, separator: str, padded: bool, header: Header, last_used: int) -> Iterator[Row]:
    width, number = len(header.names), header.skip
    with file.text() as text:
        # The rows above the data are not held to the rules of quoting.
        list(islice(csv.reader(text, delimiter=separator, skipinitialspace=padded), header.skip))
        try:
            for row in csv.reader(text, delimiter=separator, skipinitialspace=padded, strict=True):
                number += 1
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
