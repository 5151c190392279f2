"""Keeping a user's own data out of tracked files, and each run's lists apart from every other's."""

import os
import shutil
from collections.abc import Sequence
from contextlib import chdir, suppress
from itertools import count
from pathlib import Path

from ppnw_lib.discovery.cli.main import main as ppnw_command
from ppnw_lib.errors import DataError
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.files import PathLike


def run_command(export: str, options: Sequence[str]) -> int:
    """``./run_all.sh --data``: ``ppnw recommend`` with a report, run where the script was called."""
    folder = new_folder(export)
    outputs = [f"--output={folder / 'lists.csv'}", f"--report={folder / 'report.html'}"]
    try:
        with chdir(os.environ.get("PPNW_CALLER_FOLDER", ".")):
            return ppnw_command(["recommend", *outputs, *options, "--", export])
    finally:
        with suppress(OSError):  # They go only if the run left them empty.
            folder.rmdir()
            folder.parent.rmdir()


def new_folder(export: PathLike) -> Path:
    """An empty, ignored folder for one run's lists and report, such as ``output/data/reports/sales-csv/run-2``."""
    parent = Folders.find().root / "output/data/reports" / (Path(export).name.replace(".", "-")[:60] or "export")
    numbers = count(1)
    while True:
        with suppress(FileExistsError):
            (folder := parent / f"run-{next(numbers)}").mkdir(parents=True)
            return folder


def keep_private(notebook: str, export: PathLike | None) -> None:
    """In the tracked notebook, see that an ignored copy exists, and refuse an export: Jupyter would save its rows."""
    folders = Folders.find()
    if Path.cwd() != folders.notebooks:
        return
    copy = folders.root / "output" / notebook
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(folders.notebooks / notebook, copy)
    if export is not None:
        raise DataError(
            f"Git tracks this notebook, and Jupyter would save your data in it. Set path back to None here, "
            f"and set it in your own copy, output/{notebook}."
        )
