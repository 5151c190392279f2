"""What ``run_all.sh`` runs: executes the notebooks with papermill and publishes those that succeed."""

import argparse
import ast
import os
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import nbformat
import papermill
from filelock import FileLock, Timeout

from ppnw_lib.data.datasets import (
    LOADERS,
    PUBLISHED_SPLITS,
    SAMPLE,
    load_dataset,
    load_movies,
    published_split,
)
from ppnw_lib.errors import DataError
from ppnw_lib.files import atomic_path, write_text
from ppnw_lib.studies.folders import Folders


class RunError(Exception):
    """The run cannot go on, for a reason that the message gives in full."""


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    is_partial = bool(options.dataset or options.seeds)
    mode = "quick" if options.quick else "partial" if is_partial else "full"
    folders = Folders.find()
    folders = replace(folders, output=folders.root / "output" / mode)
    if options.quick:
        folders = replace(folders, cache=folders.output / "cache")
    try:
        plan = _plan(folders, options)
        _check_data(plan)
        folders.output.parent.mkdir(exist_ok=True)
        with FileLock(folders.output.with_suffix(".lock"), blocking=False):
            if options.quick:
                shutil.rmtree(folders.cache, ignore_errors=True)
            os.environ.update(folders.environment(), PPNW_JOBS=str(options.jobs), TQDM_DISABLE="1")
            for notebook, parameters in plan.items():
                _execute(notebook, parameters, folders, publish=mode == "full")
    except Timeout:
        print(f"Another {mode} run is using {folders.output}. Wait for it, or stop it.", file=sys.stderr)
        return 1
    except RunError as error:
        print(error, file=sys.stderr)
        return 1
    published = "notebooks/, figures/ and data/results/" if mode == "full" else folders.output
    print(f"Done. Executed notebooks, tables and figures are in {published}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run_all.sh",
        description="Regenerate every table and figure. An interrupted run resumes.",
        epilog="./run_all.sh --test runs every check, and ./run_all.sh --lab opens JupyterLab. "
        "With --quick, --dataset or --seeds, results stay under output/ and replace nothing.",
    )
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--quick", action="store_true", help="train from scratch on the bundled sample")
    data.add_argument("--dataset", nargs="+", choices=list(LOADERS), help="only these datasets")
    parser.add_argument("--notebook", nargs="+", metavar="NN", help="only these notebooks, such as 03 06")
    parser.add_argument("--seeds", nargs="+", type=int, metavar="SEED", help="average tables over these seeds")
    parser.add_argument("--jobs", type=int, default=-1, help="processes to train in (default: one a core)")
    return parser


def _plan(folders: Folders, options: argparse.Namespace) -> dict[Path, dict[str, Any]]:
    """The notebooks to run, each with the parameters that differ from its own."""
    notebooks = sorted(folders.notebooks.glob("[0-9]*.ipynb"))
    if options.notebook:
        numbers = {Path(name).name.partition("_")[0].zfill(2) for name in options.notebook}
        if unknown := numbers - {notebook.name[:2] for notebook in notebooks}:
            names = ", ".join(notebook.stem for notebook in notebooks)
            raise RunError(f"There is no notebook {', '.join(sorted(unknown))}. Choose from {names}.")
        notebooks = [notebook for notebook in notebooks if notebook.name[:2] in numbers]

    plan = {}
    for notebook in notebooks:
        declared = _declared(notebook)
        wanted = {"quick": options.quick, "seeds": options.seeds, "datasets": options.quick and [SAMPLE]}
        if options.dataset:
            wanted["datasets"] = [name for name in options.dataset if name in (SAMPLE, *declared.get("datasets", []))]
            if not wanted["datasets"]:
                continue
        # papermill accepts any name, so only those that the notebook declares are passed.
        plan[notebook] = {name: value for name, value in wanted.items() if value and name in declared}
    if not plan:
        raise RunError("None of these notebooks uses that dataset.")
    return plan


def _declared(notebook: Path) -> dict[str, Any]:
    """The names and default values in a notebook's parameters cell."""
    return {name: ast.literal_eval(found["default"]) for name, found in papermill.inspect_notebook(notebook).items()}


def _check_data(plan: dict[Path, dict[str, Any]]) -> None:
    needed = {name for notebook, given in plan.items() for name in (_declared(notebook) | given).get("datasets", [])}
    problems = []
    for name in sorted(needed):
        try:
            published_split(name) if name in PUBLISHED_SPLITS else load_dataset(name)
            if name == "ml-1m":
                load_movies(name)
        except DataError as error:
            problems.append(f"{name}: {error}")
    if problems:
        raise RunError("\n\n".join([*problems, "Nothing was trained. ./run_all.sh --quick needs no data."]))


def _execute(notebook: Path, parameters: dict[str, Any], folders: Folders, *, publish: bool) -> None:
    folder = folders.output / notebook.stem
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    source, started = notebook.read_bytes(), time.perf_counter()
    print(f"{notebook.stem}: running; finished runs are listed in {folder / 'progress.log'}", flush=True)
    try:
        executed = papermill.execute_notebook(
            notebook,
            None,
            parameters,
            kernel_name="python3",
            cwd=notebook.parent,
            progress_bar=sys.stderr.isatty(),
        )
    except papermill.PapermillExecutionError as error:
        raise RunError(f"{error}\n{notebook.stem} failed in cell {error.exec_count}. It replaced nothing.") from error
    # papermill takes a cell's sys.exit(0) for success, and skips the cells after it.
    if any(cell.cell_type == "code" and cell.source and cell.execution_count is None for cell in executed.cells):
        raise RunError(f"{notebook.stem} stopped before its last cell. It replaced nothing.")
    write_text(folder / notebook.name, without_run_details(executed))
    if publish:
        if notebook.read_bytes() != source:
            raise RunError(f"{notebook.name} was edited while it ran, so it was not replaced. Run it again.")
        publish_results(folder, folders)
    print(f"{notebook.stem}: finished in {time.perf_counter() - started:.0f} s", flush=True)


def without_run_details(executed: Any) -> str:
    """A notebook's text without the paths and clock times that papermill adds."""
    executed.metadata.pop("papermill", None)
    for cell in executed.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
    return str(nbformat.writes(executed)) + "\n"


def publish_results(folder: Path, folders: Folders) -> None:
    """Copy one notebook's figures, records and executed copy over the committed ones."""
    copies = {path: folders.figures / path.name for path in folder.glob("figures/*")}
    copies |= dict.fromkeys(folder.glob("records.jsonl"), folders.results / f"{folder.name}.jsonl")
    copies[folder / f"{folder.name}.ipynb"] = folders.notebooks / f"{folder.name}.ipynb"
    for source, target in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(target) as scratch:
            shutil.copyfile(source, scratch)


if __name__ == "__main__":
    sys.exit(main())
