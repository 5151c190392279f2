"""Writing files so that a reader never sees half of one."""

import errno
import os
import platform
import signal
import stat
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PathLike = str | os.PathLike[str]
_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"
_DAY = 86_400


@contextmanager
def atomic_path(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the target's suffix; it replaces the target if the block succeeds.

    A target that exists keeps its permissions, and until then only its owner can read the scratch file.
    """
    target = Path(target)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    _remove_abandoned(target.parent)
    scratch = target.with_name(f".partial-{_MACHINE}-{os.getpid()}-{uuid.uuid4().hex[:8]}-{target.name[-200:]}")
    old = target.stat() if target.is_file() else None
    try:
        if old:
            scratch.touch(mode=0o600)
        yield scratch
        if old:
            with suppress(OSError, AttributeError):  # Not every system has groups, or lets us choose this one.
                os.chown(scratch, -1, old.st_gid)
            scratch.chmod(stat.S_IMODE(old.st_mode))
        scratch.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or str(error.filename) == str(scratch):
            raise OSError(error.errno, os.strerror(error.errno or 0), str(target)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(target: PathLike, text: str) -> None:
    with atomic_path(target) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """For a command's main thread: end on SIGTERM by ``SystemExit(143)``, so that partial files are removed."""

    def stop(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _remove_abandoned(folder: Path) -> None:
    """Remove the scratch files of killed runs. One from another machine may be in use until it is a day old."""
    for path in folder.glob(".partial-*"):
        with suppress(OSError, ValueError, IndexError):
            machine, writer = path.name.split("-")[1:3]
            is_dead = machine == _MACHINE and not psutil.pid_exists(int(writer))
            if is_dead or time.time() - path.stat().st_mtime > _DAY:
                path.unlink()
