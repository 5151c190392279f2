"""A text file, compressed or not, read as a stream so that its size does not matter."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa

from ppnw_lib.data.limits import require_within_limit
from ppnw_lib.data.wording import option
from ppnw_lib.errors import DataError, first_few

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
ENCODING_ADVICE = f"Name its encoding with {option('encoding')}, or save it as UTF-8."


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise DataError(f"The archive must hold one file, but holds {first_few(names) or 'none'}. Unpack it.")
        return archive.open(names[0])


COMPRESSIONS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda path: io.BufferedReader(pa.input_stream(path, compression="zstd")),
}


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    n_lines: int
    n_quotes: int
    has_backslashed_quotes: bool

    @classmethod
    def survey(cls, path: Path, encoding: str | None) -> "TextFile":
        """Count lines and quotes, which refuses an oversized file before any of it is parsed."""
        n_lines, n_quotes, backslashed, sample, ending = 0, 0, False, b"", b"\n"
        with _open(path) as file:
            while block := file.read(2**18):
                if not sample and not block.isascii():
                    # Plain ASCII says nothing of the encoding. The sample ends with a line, on a whole character.
                    block += file.readline()
                    sample = block + b"\n" * (len(block) % 2)
                n_lines += _count(block, b"\n") or _count(block, b"\r")
                n_quotes += _count(block, b'"')
                backslashed |= b"\\" in block and b'\\"' in block  # Looking for one byte is much the faster.
                ending = block[-2:]
                require_within_limit("row", n_lines - 1)
        if b"\n" not in ending and b"\r" not in ending:
            n_lines += 1
        return cls(path, _codec(encoding or _encoding(sample)), n_lines, n_quotes, backslashed)

    def bytes(self) -> Any:
        return _open(self.path)

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.bytes(), "utf-8-sig" if self.encoding == "utf-8" else self.encoding, newline="")


def _open(path: Path) -> Any:
    return COMPRESSIONS.get(path.suffix.lower(), lambda plain: plain.open("rb"))(path)


def _count(block: bytes, byte: bytes) -> int:
    """``block.count``, several times as fast."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))


def _encoding(sample: bytes) -> str:
    # Ids are not prose. These settings turn off the test of how natural the text looks, which takes UTF-8 ids
    # for Windows-1252.
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=np.inf, steps=1, chunk_size=1, preemptive_behaviour=False
    ).best()
    if match is None:
        raise DataError(f"The file is not UTF-8, UTF-16 or Windows-1252 text. {ENCODING_ADVICE}")
    return match.encoding


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)  # Codecs such as hex exist, but not for text.
        return codecs.lookup(encoding).name
    except LookupError as error:
        raise DataError(f"There is no encoding {encoding!r}. Examples are utf-8, cp1251 and shift-jis.") from error
