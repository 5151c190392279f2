"""Checks on where the command is asked to write, made before any work."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path


def checked_output(name: str, others: Mapping[str, str | None], suffixes: Sequence[str] = ()) -> Path:
    """The real path of a file that can be written, and that is none of ``others``, which are named by their role."""
    path = Path(name).expanduser().resolve()
    for role, other in others.items():
        if other is not None and _overlaps(path, Path(other).expanduser().resolve()):
            raise ValueError(f"Cannot write {name}: it would overwrite {role}. Choose another name.")
    if name.endswith("/") or (path.exists() and not path.is_file()):
        raise ValueError(f"Cannot write {name}: it is a folder or a device. Name a file.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {name}: its name must end in {suffixes[0]}.")
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {name}: the folder {path.parent} does not exist.")
    try:
        # Named like the scratch file of an atomic write, so that a name too long for that is found too.
        tempfile.NamedTemporaryFile(dir=path.parent, prefix=".partial-", suffix=f"-{path.name}").close()
    except OSError as error:
        raise ValueError(f"Cannot write {name}: {error.strerror}.") from error
    return path


def _overlaps(path: Path, other: Path) -> bool:
    # A Parquet input may be a folder. samefile sees through hard links, and file systems that ignore case.
    return path.is_relative_to(other) or (path.exists() and other.exists() and path.samefile(other))
