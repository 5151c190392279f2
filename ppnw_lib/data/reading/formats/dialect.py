"""How a CSV file separates and quotes its cells: in the way that gives a header with users and items."""

import csv
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ppnw_lib.data.reading.formats.table import Header, Row
from ppnw_lib.data.reading.formats.text import TextFile
from ppnw_lib.data.reading.options import Options
from ppnw_lib.data.wording import option
from ppnw_lib.errors import DataError

if TYPE_CHECKING:
    from _csv import Reader


#: Stands in for a separator of several characters, which the parsers do not take.
STAND_IN = "\x1f"


@dataclass(frozen=True)
class Dialect:
    separator: str
    #: Whether spaces after a separator belong to it, and not to the cell.
    padded: bool = True
    #: Whether quotes enclose cells. If not, they are text like any other.
    quoted: bool = True
    #: Whether a quote inside a cell follows a backslash, as Spark writes it, instead of being doubled.
    backslashed: bool = False

    def rows(self, lines: Iterable[str], *, strict: bool = False) -> "Reader":
        separator, quote = self.separator, '"' if self.quoted else None
        if len(separator) > 1:
            lines, separator = (line.replace(self.separator, STAND_IN) for line in lines), STAND_IN
        if self.backslashed:
            lines = (line.replace('\\"', '""') for line in lines)
        return csv.reader(lines, delimiter=separator, skipinitialspace=self.padded, quotechar=quote, strict=strict)

    def head(self, lines: list[str]) -> list[Row]:
        rows: list[Row] = []
        with suppress(csv.Error):  # Under the wrong separator, a quote can open a cell that never ends.
            rows.extend(self.rows(lines))
        return rows


def find_dialect(file: TextFile, lines: list[str], options: Options) -> tuple[Dialect, Header]:
    """The dialect and the header, judged by the file's first lines."""

    def best(separators: Iterable[str]) -> tuple[Dialect, Header]:
        guesses = [(dialect, Header.find(dialect.head(lines), options)) for dialect in map(Dialect, separators)]
        return max(guesses, key=lambda guess: (guess[1].likeness, guess[1].width))

    dialect, header = best([options.sep.replace("\\t", "\t")] if options.sep else ",\t;|")
    if header.width == 1 and not options.sep:
        # Ids and titles hold these too, so they separate cells only where that gives a user and an item.
        rare = (guess for guess in (best(["::"]), best(" ")) if guess[1].likeness == 2 and guess[1].width > 1)
        dialect, header = next(rare, (dialect, header))
    if header.width == 1 < len(header.names):
        raise DataError(f"The rows are not divided into cells. Give the separator with {option('sep')}.")

    header_line = lines[max(header.skip - 1, 0)] if lines else ""
    # Spaces belong to an id, unless the header too has one after each separator.
    later_names = header_line.rstrip("\r\n").split(dialect.separator)[1:]
    dialect = replace(dialect, padded=dialect.separator == " " or {name[0] for name in later_names if name} == {" "})
    others = [replace(dialect, backslashed=True)] if file.has_backslashed_quotes else []
    # Many programs write TSV without quoting, so a title such as "Weird Al" Yankovic stands as it is.
    if dialect.separator in ("\t", "::") and file.n_quotes and '"' not in header_line:
        others.append(replace(dialect, quoted=False))
    if others:
        dialect = next((each for each in (dialect, *others) if _parses(file, each, header)), dialect)
    return dialect, header


def _parses(file: TextFile, dialect: Dialect, header: Header) -> bool:
    """Whether the whole file keeps a dialect's rules of quoting, and no row then has too many cells."""
    with file.text() as text, suppress(csv.Error):
        return not any(any(row[len(header.names) :]) for row in dialect.rows(text, strict=True))
    return False
