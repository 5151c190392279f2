"""Choosing the reader for a file by its ending, and wording the readers' failures."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa

from ppnw_lib.data.limits import require_room, require_within_limit
from ppnw_lib.data.reading.formats.delimited import open_delimited
from ppnw_lib.data.reading.formats.json_lines import open_json_lines
from ppnw_lib.data.reading.formats.table import HEAD_ROWS, EmptyFileError, Table
from ppnw_lib.data.reading.formats.text import COMPRESSIONS, ENCODING_ADVICE, TextFile
from ppnw_lib.data.reading.formats.typed import open_frame, open_parquet
from ppnw_lib.data.reading.options import Options
from ppnw_lib.errors import DataError, first_few

_MATRIX_ADVICE = (
    'For a matrix, take rows, columns = matrix.nonzero(), and a frame {"user_id": rows, "item_id": columns}.'
)


def open_table(source: Any, options: Options) -> Table:
    if hasattr(source, "__arrow_c_stream__") and len(getattr(source, "shape", (0, 0))) == 2:
        table = open_frame(source)
        require_within_limit("row", table.n_rows)
        return table
    if not isinstance(source, str | os.PathLike):
        advice = _MATRIX_ADVICE if hasattr(source, "nonzero") else "It needs one row for each pair of user and item."
        raise TypeError(
            f"Expected a file's path or a pandas, polars or Arrow table, got {type(source).__name__}. {advice}"
        )
    path = Path(source).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    table = _open_folder(path, options) if path.is_dir() else _open_file(path, options)
    require_room(table.n_rows)
    return table


def _open_file(path: Path, options: Options) -> Table:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise DataError("This is a pipe or a device, which cannot be read twice. Save it to a file.")
    if path.stat().st_size == 0:
        raise EmptyFileError
    if path.name.lower().endswith((".parquet", ".pq", ".parquet.gzip")):
        return open_parquet(path)
    if suffix in (".xlsx", ".xlsm"):
        from ppnw_lib.data.reading.formats.excel import open_excel

        return open_excel(path, options)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise DataError(f"{suffix} files cannot be read. Save it as .xlsx or .csv.")
    if suffix in (".npz", ".npy", ".mtx"):
        raise DataError(f"This holds a matrix, and a table with one row for each pair is needed. {_MATRIX_ADVICE}")
    file = TextFile.survey(path, options.encoding)
    inner = Path(path.stem).suffix.lower() if suffix in COMPRESSIONS else suffix
    table = (open_json_lines if inner in (".jsonl", ".ndjson", ".json") else open_delimited)(file, options)
    is_guess = file.encoding == "cp1252" and not options.encoding
    return replace(table, n_rows=file.n_lines - 1, guessed_encoding="Windows-1252" if is_guess else None)


def _open_folder(folder: Path, options: Options) -> Table:
    """The parts that Spark and its like write, as one table. Subfolders such as user=007 hold a column of text."""
    parts, keys = {}, {}
    for path in sorted(folder.rglob("*")):
        inner = path.relative_to(folder)
        if path.is_file() and path.stat().st_size and not any(name[0] in "._" for name in inner.parts):
            with naming_errors(inner):
                parts[str(inner)] = _open_file(path, options)
            keys[str(inner)] = dict(unquote(name).split("=", 1) for name in inner.parts[:-1] if "=" in name)
    if not parts:
        raise DataError("The folder holds no data.")
    columns = {part: [*table.names, *keys[part]] for part, table in parts.items()}
    first, names = next(iter(columns.items()))
    if others := [part for part in parts if columns[part] != names]:
        raise DataError(f"The columns of {first_few(others)} differ from those of {first!r}. Name one file.")

    def stacked(places: list[int], read: Callable[[Table, list[int]], pd.DataFrame]) -> pd.DataFrame:
        frames = {}
        for part, table in parts.items():
            frames[part] = frame = read(table, [place for place in places if place < len(table.names)])
            for place, value in enumerate(keys[part].values(), len(table.names)):
                frame[place] = pd.Series(None if value == "__HIVE_DEFAULT_PARTITION__" else value, frame.index, "str")
        return pd.concat(frames)[places]

    return Table(
        names,
        stacked(list(range(len(names))), lambda table, places: table.head[places]).head(HEAD_ROWS),
        lambda places: stacked(places, lambda table, places: table.load(places or [0])),
        sum(table.n_rows for table in parts.values()),
        next(filter(None, (table.guessed_encoding for table in parts.values())), None),
    )


@contextmanager
def naming_errors(source: Any) -> Iterator[None]:
    """Put the file's name in every error, and turn those of the parsers into ``DataError``."""
    if not isinstance(source, str | os.PathLike):
        yield
        return
    try:
        yield
    except DataError as error:
        raise DataError(f"{source}: {error}") from error
    except UnicodeError as error:
        raise DataError(f"{source}: The file's text cannot be decoded ({error}). {ENCODING_ADVICE}") from error
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, EOFError, ParseError, lzma.LZMAError, pa.ArrowInvalid, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{source}: The file is damaged, or is not what its ending says ({error}).") from error
