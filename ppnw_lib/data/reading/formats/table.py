"""What every format gives: column names, the first rows, and a way to load whole columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from ppnw_lib.data.reading.names import ID_ROLES, candidates
from ppnw_lib.data.reading.options import Options
from ppnw_lib.errors import DataError

#: How many rows are looked at to see what columns hold, and how many to find the header.
HEAD_ROWS, HEADER_ROWS = 1000, 50
Row = Sequence[str | None]


class EmptyFileError(DataError):
    def __init__(self) -> None:
        super().__init__("The file is empty.")


@dataclass(frozen=True)
class Table:
    """Frames have columns labelled by position, and rows labelled as a person would find them in the file."""

    names: list[str]
    head: pd.DataFrame
    load: Callable[[list[int]], pd.DataFrame]
    #: About how many rows there are, where that is known before they are parsed.
    n_rows: int = 0
    #: The encoding, if nothing but the failure of the others speaks for it.
    guessed_encoding: str | None = None


@dataclass(frozen=True, order=True)
class Header:
    """A guess at the header. Of several guesses, the greatest is the best."""

    #: How many of the user and item columns it names.
    likeness: int
    #: How many of its cells are filled.
    width: int
    #: How many rows precede the data.
    skip: int
    names: list[str]

    @classmethod
    def find(cls, rows: Sequence[Row], options: Options) -> "Header":
        """The first row that names the user and item. Failing that the fullest row, for the error to show."""
        if options.header is not None:
            return cls(_likeness(options.header, options), max(map(_filled, rows), default=0), 0, list(options.header))
        guesses = [cls._at(place, rows, options) for place in range(min(len(rows), HEADER_ROWS))]
        fullest = max(guesses, key=lambda guess: (guess.likeness, guess.width), default=cls(0, 0, 0, []))
        return next((guess for guess in guesses if guess.likeness == 2), fullest)

    @classmethod
    def _at(cls, place: int, rows: Sequence[Row], options: Options) -> "Header":
        row = rows[place]
        likeness, width = _likeness(row, options), _filled(row)
        # Data can look like a header too, as in 17,B2,member,video; but its words recur in their columns.
        if place and likeness and (width == 1 or _recurs(row, rows, options)):
            likeness = 0
        return cls(likeness, width, place + 1, [(name or "").strip() for name in row])

    def table(self, rows: Sequence[Row], load: Callable[[list[int]], pd.DataFrame]) -> Table:
        if self.width == 0:
            raise EmptyFileError
        return Table(self.names, text_frame(rows[self.skip :], range(len(self.names)), self.skip + 1), load)


def text_frame(rows: Iterable[Row], places: Iterable[int], first_row: int) -> pd.DataFrame:
    """Some columns of rows of text. They move to Arrow in batches, as Python's strings take several times the room."""
    chunks: dict[int, list[pa.Array]] = {place: [] for place in places}
    rows = iter(rows)
    while batch := list(islice(rows, HEAD_ROWS)):
        for place, column in chunks.items():
            column.append(
                pa.array([row[place] or None if place < len(row) else None for row in batch], pa.large_string())
            )
    columns = {str(place): pa.chunked_array(column, pa.large_string()) for place, column in chunks.items()}
    return arrow_frame(pa.table(columns), list(chunks), first_row)


def arrow_frame(table: pa.Table, places: Iterable[int], first_row: int) -> pd.DataFrame:
    def exact(kind: pa.DataType) -> pd.api.extensions.ExtensionDtype | None:
        # By default, one null turns integers into floats, and before Arrow 19 text becomes Python objects.
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            return pd.StringDtype(na_value=np.nan)
        return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_nested(kind) else None

    frame = table.to_pandas(types_mapper=exact, ignore_metadata=True, date_as_object=False, use_threads=False)
    return frame.set_axis(list(places), axis=1).set_axis(pd.RangeIndex(first_row, first_row + len(frame)))


def _likeness(row: Row, options: Options) -> int:
    """How many of the user and item columns a row names, which tells a header from a title or data."""
    return sum(bool(candidates(role, [name or "" for name in row], options)) for role in ID_ROLES)


def _recurs(row: Row, rows: Sequence[Row], options: Options) -> bool:
    names = [(place, cell) for place, cell in enumerate(row) if _likeness([cell], options)]
    others = (other for other in rows if other != row)
    return any(place < len(other) and other[place] == cell for other in others for place, cell in names)


def _filled(row: Row) -> int:
    return sum(bool(cell and cell.strip()) for cell in row)
