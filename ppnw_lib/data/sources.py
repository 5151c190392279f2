"""Finding a dataset's raw files: placed by hand, or downloaded and checked."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from ppnw_lib.errors import DataError
from ppnw_lib.files import atomic_path

Content = TypeVar("Content")
GITHUB = "https://raw.githubusercontent.com"

#: Set this to a list, and it collects each source that is read.
sources_read: ContextVar[list["Source"]] = ContextVar("sources_read")


def raw_folder() -> Path:
    """``PPNW_DATA``; else ``data/raw`` in a checkout; else the user's cache folder."""
    if os.environ.get("PPNW_DATA"):
        return Path(os.environ["PPNW_DATA"]).expanduser()
    checkout = Path(__file__).resolve().parents[2]
    return checkout / "data" / "raw" if (checkout / "run_all.sh").exists() else user_cache_path("ppnw")


@dataclass(frozen=True)
class Source:
    """One raw file. The checksum guards downloads; a file placed by hand is judged by its content."""

    #: Where it lies under the raw folder.
    name: str
    url: str
    #: ``sha256:...`` of what the address serves, or ``git:...`` where only its git blob id is published.
    checksum: str
    #: Its name inside the zip archive that the address serves, if it serves one.
    member: str | None = None

    @property
    def path(self) -> Path:
        return raw_folder() / self.name

    def read(self, parse: Callable[[Path], Content]) -> Content:
        """Parse the file, downloading it first if need be. ``parse`` raises ``ValueError`` on wrong content."""
        sources_read.get([]).append(self)
        if not self.path.exists():
            try:
                self._download()
            except (OSError, ValueError) as error:
                raise self._problem(f"is missing, and downloading it failed: {_first_cause(error)}") from error
        try:
            return parse(self.path)
        except (OSError, ValueError, LookupError, OverflowError, zipfile.BadZipFile) as error:
            raise self._problem(f"is truncated or is not the expected file ({str(error).strip()})") from error

    def _problem(self, what: str) -> DataError:
        origin = f"{self.member} from the archive {self.url}" if self.member else self.url
        return DataError(
            f"{Path(self.name).name} {what}.\nGet {origin}\nand save it as {self.path}\n"
            "(PPNW_DATA names the folder of raw data)."
        )

    def _download(self) -> None:
        import pooch  # Slow to import, and it warns in a notebook that has no widgets.

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(self.path) as scratch:
            pooch.HTTPDownloader(timeout=30)(self.url, str(scratch), None)
            if _checksum(scratch.read_bytes(), self.checksum.partition(":")[0]) != self.checksum:
                raise ValueError("what the address serves does not have the published checksum")
            if self.member:
                with zipfile.ZipFile(scratch) as archive:
                    content = archive.read(self.member)
                scratch.write_bytes(content)


def _first_cause(error: BaseException) -> str:
    """Such as "Connection refused", which the HTTP libraries wrap in several errors of their own."""
    while earlier := error.__cause__ or error.__context__:
        if getattr(error, "filename", None):
            break
        error = earlier
    return str(error) or type(error).__name__


def _checksum(content: bytes, algorithm: str) -> str:
    if algorithm == "git":
        return "git:" + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    return "sha256:" + hashlib.sha256(content).hexdigest()


def expect(what: str, found: object, *allowed: object) -> None:
    """For parsers: refuse content whose counts or fingerprint are not the known ones."""
    if found not in allowed:
        raise ValueError(f"{what}: found {found}, expected {' or '.join(map(str, allowed))}")
