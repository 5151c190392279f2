"""JSON Lines, or one JSON array, read as the text of its values."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pandas as pd

from ppnw_lib.data.reading.formats.table import HEAD_ROWS, EmptyFileError, Row, Table, text_frame
from ppnw_lib.data.reading.formats.text import TextFile
from ppnw_lib.data.reading.names import ID_ROLES, surest
from ppnw_lib.data.reading.options import Options
from ppnw_lib.errors import DataError

_Record = dict[str, Any]
_ADVICE = 'Write flat records like {"user": 1, "item": 2}, one a line or in one array.'


def open_json_lines(file: TextFile, options: Options) -> Table:
    head = list(islice(_records(file), HEAD_ROWS))
    names = list(dict.fromkeys(name for record in head for name in record))
    if not names:
        raise EmptyFileError
    id_names = [names[place] for place in surest(ID_ROLES, names, options)]

    def as_text(records: Iterable[_Record], places: list[int]) -> pd.DataFrame:
        rows = _rows(records, [names[place] for place in places], id_names)
        return text_frame(rows, range(len(places)), 1).set_axis(places, axis=1)

    return Table(names, as_text(head, list(range(len(names)))), lambda places: as_text(_records(file), places))


def _records(file: TextFile) -> Iterator[_Record]:
    with file.text() as text:
        opening = list(islice(text, HEAD_ROWS))
        if "".join(opening).lstrip().startswith("["):
            values = _parsed("".join(opening) + text.read(), 1)
        else:
            values = (_parsed(line, number) for number, line in enumerate(chain(opening, text), 1) if line.strip())
        for value in values:
            if not isinstance(value, dict):
                raise DataError(f"Each record must be an object; got {value!r:.60}. {_ADVICE}")
            yield value


def _parsed(text: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        raise DataError(f"Line {first_line + error.lineno - 1} is not JSON: {error.msg}. {_ADVICE}") from error


def _rows(records: Iterable[_Record], names: list[str], id_names: list[str]) -> Iterator[Row]:
    for number, record in enumerate(records, 1):
        for name in id_names:
            if isinstance(record.get(name), (list, dict)):
                raise DataError(f"In record {number}, {name!r} holds a list or an object. {_ADVICE}")
        yield [_text(record.get(name)) for name in names]


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if value != value:
        return None
    # A blank among integer ids makes pandas write the others as floats.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value) if type(value) in (int, float) else json.dumps(value)
