"""Executing one notebook, and publishing its results once it has succeeded."""

import logging
import re
import shutil
import sys
import textwrap
import threading
import time
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from tqdm import tqdm

from ppnw_lib.errors import DataError
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.runner.kernel import Kernel
from ppnw_lib.experiments.runner.plan import RunError, parameters_digest
from ppnw_lib.files import atomic_path, write_text

# Two notebooks can finish at once, and both update the index of figures.
_PUBLISHING = threading.Lock()


def execute(notebook: Path, parameters: dict[str, Any], folders: Folders, kernel: Kernel, *, publish: bool) -> None:
    folder = folders.output / notebook.stem
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    source, started = notebook.read_bytes(), time.perf_counter()
    _say(f"{notebook.stem}: running; finished runs are listed in {folder / 'progress.log'}")
    unfinished = folder / "unfinished.ipynb"
    executed = _run_cells(notebook, parameters, unfinished, kernel)
    executed.metadata["published_parameters"] = parameters_digest(executed)
    write_text(folder / notebook.name, _without_run_details(executed))
    unfinished.unlink()
    if publish:
        if notebook.read_bytes() != source:
            raise RunError(f"{notebook.name} was edited while it ran, so it was not replaced. Run it again.")
        with _PUBLISHING:
            _publish(folder, folders)
    _say(f"{notebook.stem}: finished in {time.perf_counter() - started:.0f} s")


def _say(line: str) -> None:
    with tqdm.external_write_mode():
        print(line, flush=True)


def _run_cells(notebook: Path, parameters: dict[str, Any], copy: Path, kernel: Kernel) -> Any:
    """The executed notebook. ``copy`` is saved after each cell, so it shows how far a failed one got."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # Its errors are reported below, or come of Ctrl-C.
    outcome = f"It replaced nothing, and what it ran is in {copy}"
    bar = sys.stderr.isatty() and {"desc": notebook.stem, "leave": False}
    try:
        with kernel as options:
            executed = papermill.execute_notebook(notebook, copy, parameters, progress_bar=bar, **options)
    except DeadKernelError as error:
        raise RunError(f"{notebook.stem}'s kernel died, perhaps for lack of memory. {outcome}") from error
    except papermill.PapermillExecutionError as error:
        cause = error.evalue
        if error.ename not in (DataError.__name__, "ClusterError", "RecheckError"):
            cause = textwrap.shorten(f"{error.ename}: {cause}", 500)
        raise RunError(f"{cause}\n{notebook.stem} failed in cell {error.exec_count}. {outcome}") from error
    # papermill takes a cell's sys.exit(0) for success, and skips the cells after it.
    if any(cell.cell_type == "code" and cell.source and cell.execution_count is None for cell in executed.cells):
        raise RunError(f"{notebook.stem} stopped before its last cell. {outcome}")
    return executed


def _without_run_details(executed: Any) -> str:
    """A notebook's text without the paths and clock times that papermill adds."""
    executed.metadata.pop("papermill", None)
    for cell in executed.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
    return str(nbformat.writes(executed)) + "\n"


def _publish(folder: Path, folders: Folders) -> None:
    """Copy one notebook's figures, records and executed copy over the committed ones."""
    copies = {path: folders.figures / path.name for path in folder.glob("figures/*")}
    copies |= dict.fromkeys(folder.glob("records.jsonl"), folders.results / f"{folder.name}.jsonl")
    copies[folder / f"{folder.name}.ipynb"] = folders.notebooks / f"{folder.name}.ipynb"
    for source, target in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(target) as scratch:
            shutil.copyfile(source, scratch)
    if (folder / "index.md").exists():
        _update_index(folders.figures / "README.md", folder.name, (folder / "index.md").read_text(encoding="utf-8"))


def _update_index(page: Path, notebook: str, entries: str) -> None:
    """Replace one notebook's section."""
    text = page.read_text(encoding="utf-8") if page.exists() else "# Tables and figures\n"
    heading = f"## [{notebook}](../notebooks/{notebook}.ipynb)\n"
    opening, *sections = re.split("\n(?=## )", text)
    others = [section for section in sections if not section.startswith(heading)]
    write_text(page, "\n".join([opening, *sorted([*others, f"{heading}\n{entries}"])]))
