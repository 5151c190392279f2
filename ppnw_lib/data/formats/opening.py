"""Choosing the reader for a file by its ending, and wording the readers' failures."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa

from ppnw_lib.data.columns import Columns
from ppnw_lib.data.formats.delimited import open_delimited
from ppnw_lib.data.formats.json_lines import open_json_lines
from ppnw_lib.data.formats.table import EmptyFileError, Table
from ppnw_lib.data.formats.text import COMPRESSIONS, ENCODING_ADVICE, TextFile
from ppnw_lib.data.formats.typed import open_frame, open_parquet
from ppnw_lib.errors import DataError
from ppnw_lib.files import PathLike
from ppnw_lib.settings import checked


def open_table(
    source: PathLike | pd.DataFrame,
    columns: Columns,
    *,
    header: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    if isinstance(source, pd.DataFrame):
        return open_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"Expected a file's path or a pandas DataFrame, got {type(source).__name__}.")
    names = checked("header", header, tuple[str, ...] | None)
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.is_file() and path.stat().st_size == 0:
        raise EmptyFileError
    if path.name.lower().endswith((".parquet", ".pq", ".parquet.gzip")):
        return open_parquet(path.resolve())
    if not path.is_file():
        raise DataError("This is a folder or a pipe, and not a file. A folder of Parquet parts must end in .parquet.")
    if suffix in (".xlsx", ".xlsm"):
        from ppnw_lib.data.formats.excel import open_excel

        return open_excel(path, columns, names, sheet)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise DataError(f"{suffix} files cannot be read. Save it as .xlsx or .csv.")
    file = TextFile.survey(path, encoding)
    inner = Path(path.stem).suffix.lower() if suffix in COMPRESSIONS else suffix
    if inner in (".jsonl", ".ndjson", ".json"):
        return open_json_lines(file, columns)
    return open_delimited(file, columns, names)


@contextmanager
def naming_errors(source: PathLike | pd.DataFrame) -> Iterator[None]:
    """Put the file's name in every error, and turn those of the parsers into ``DataError``."""
    if isinstance(source, pd.DataFrame):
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
