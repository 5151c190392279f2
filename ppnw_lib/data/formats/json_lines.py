"""JSON Lines, or one JSON array. Arrow reads a regular file, and Python's slower parser an irregular one."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from ppnw_lib.data.columns import Columns
from ppnw_lib.data.formats.table import HEAD_ROWS, EmptyFileError, Table, arrow_frame, text_frame
from ppnw_lib.data.formats.text import TextFile
from ppnw_lib.errors import DataError

_ARROW_TYPES = {float: pa.float64(), int: pa.int64(), bool: pa.bool_()}


def open_json_lines(file: TextFile, columns: Columns) -> Table:
    head = list(islice(_records(file), HEAD_ROWS))
    names = list(dict.fromkeys(name for record in head for name in record))
    if not names:
        raise EmptyFileError
    for name in (names[columns.id_column(role, names)] for role in ("user", "item") if columns.has(role, names)):
        if any(isinstance(record.get(name), list | dict) for record in head):
            raise DataError(f"{name!r} holds a list or an object. Write a flat record for each user and item.")

    def as_text(records: Iterator[dict[str, Any]], places: list[int]) -> pd.DataFrame:
        rows = ([_text(record.get(names[place])) for place in places] for record in records)
        return text_frame(rows, range(len(places)), 1).set_axis(places, axis=1)

    def load(places: list[int]) -> pd.DataFrame:
        if file.encoding == "utf-8":
            with suppress(pa.ArrowInvalid):
                return arrow_frame(_regular(file, [names[place] for place in places], head), places, 1)
        return as_text(_records(file), places)

    return Table(names, as_text(iter(head), list(range(len(names)))), load)


def _regular(file: TextFile, names: list[str], head: list[dict[str, Any]]) -> pa.Table:
    # The types are stated, since Arrow would otherwise guess, and take an id such as "2024-01-31" for a date.
    schema = pa.schema({name: _arrow_type({type(record.get(name)) for record in head}) for name in names})
    options = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    with file.bytes() as stream:
        table = arrow_json.read_json(stream, arrow_json.ReadOptions(use_threads=False), options)
    return pa.table([_column_text(column) for column in table.columns], names)


def _arrow_type(kinds: set[type]) -> pa.DataType:
    return next((arrow for kind, arrow in _ARROW_TYPES.items() if kind in kinds), pa.string())


def _column_text(column: pa.ChunkedArray) -> pa.Array:
    if column.type != pa.float64():
        return column.cast(pa.large_string())
    if (pc.max(pc.abs(column)).as_py() or 0) >= 2**53:
        raise pa.ArrowInvalid("Long integers among floats have been rounded.")
    distinct = column.combine_chunks().dictionary_encode()
    return pa.array(map(_text, distinct.dictionary.to_pylist()), pa.large_string()).take(distinct.indices)


def _records(file: TextFile) -> Iterator[dict[str, Any]]:
    with file.text() as text:
        opening = list(islice(text, HEAD_ROWS))
        is_array = "".join(opening).lstrip().startswith("[")
        for number, line in enumerate(["".join(opening) + text.read()] if is_array else chain(opening, text), 1):
            if not line.strip():
                continue
            try:
                value = json.loads(line)
            except json.JSONDecodeError as error:
                raise DataError(f"Line {error.lineno if is_array else number} is not JSON: {error.msg}.") from error
            for record in value if is_array else [value]:
                if not isinstance(record, dict):
                    raise DataError(
                        f'Each record must be an object, like {{"user": 1, "item": 2}}; got {record!r:.60}.'
                    )
                yield record


def _text(value: Any) -> str | None:
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() and abs(value) < 2**53 else value)
    return value if value is None or isinstance(value, str) else json.dumps(value)
