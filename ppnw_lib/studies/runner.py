"""What ``run_all.sh`` runs: executes the notebooks with papermill and publishes those that succeed."""

import argparse
import ast
import logging
import os
import shutil
import sys
import textwrap
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import nbformat
import papermill
from filelock import FileLock, Timeout
from nbclient.exceptions import DeadKernelError

import ppnw_lib
from ppnw_lib.data.datasets import LOADERS, SAMPLE
from ppnw_lib.data.wording import counted, for_command_line
from ppnw_lib.errors import DataError, DataWarning
from ppnw_lib.files import atomic_path, write_text
from ppnw_lib.studies.arguments import READING, TUNING, add_reading, add_tuning, at_least, given
from ppnw_lib.studies.folders import Folders, remove_partial_files
from ppnw_lib.studies.inputs import load_inputs
from ppnw_lib.studies.kernel import kernel_options
from ppnw_lib.studies.report import as_report


class RunError(Exception):
    """The run cannot go on, for a reason that the message gives in full."""


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.data is not None and (not options.data or options.notebook or options.seeds):
        parser.error("--data takes a file, and runs notebook 11 with one --seed; leave out --notebook and --seeds")
    if options.data is None and (stray := given(options, READING + TUNING)):
        parser.error(f"--{next(iter(stray)).replace('_', '-')} needs --data FILE")
    if options.scheduler is not None and (not options.scheduler or options.data):
        parser.error("--scheduler takes an address, and does not go with --data, which runs on this machine")
    if options.seeds and len(set(options.seeds)) < len(options.seeds):
        parser.error("--seeds names a seed twice")
    is_partial = bool(options.dataset or options.seeds)
    mode = "data" if options.data else "quick" if options.quick else "partial" if is_partial else "full"
    folders = Folders.find()
    folders = replace(folders, output=folders.root / "output" / mode)
    if options.quick:
        folders = replace(folders, cache=folders.output / "cache")
    try:
        plan = _plan_report(folders, options) if options.data else _plan(folders, options)
        if options.scheduler:
            _check_cluster(options.scheduler)
        _check_data(plan)
        folders.output.parent.mkdir(exist_ok=True)
        with FileLock(folders.output.with_suffix(".lock"), blocking=False):
            if options.quick:
                shutil.rmtree(folders.cache, ignore_errors=True)
            if mode == "full":
                for folder in (folders.notebooks, folders.figures, folders.results):
                    remove_partial_files(folder)
            workers = {"PPNW_JOBS": str(options.jobs or ""), "PPNW_SCHEDULER": options.scheduler or ""}
            os.environ.update(folders.environment() | workers, TQDM_DISABLE="1")
            for notebook, parameters in plan.items():
                _execute(notebook, parameters, folders, publish=mode == "full")
                if options.data:
                    print(_deliver_report(notebook, Path(parameters["path"]), folders))
                    return 0
    except Timeout:
        print(f"Another {mode} run is using {folders.output}. Wait for it, or stop it.", file=sys.stderr)
        return 1
    except RunError as error:
        print(for_command_line(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept; run the same command to go on.", file=sys.stderr)
        return 130
    published = "notebooks/, figures/ and data/results/" if mode == "full" else folders.output
    print(f"Done. Executed notebooks, tables and figures are in {published}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run_all.sh",
        description="Regenerate every table and figure. An interrupted run resumes.",
        epilog="./run_all.sh --test runs every check, and ./run_all.sh --lab opens JupyterLab. "
        "With --quick, --dataset, --seeds or --data, results stay under output/ and replace nothing.",
        allow_abbrev=False,
    )
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--quick", action="store_true", help="train from scratch on the bundled sample")
    data.add_argument("--dataset", nargs="+", choices=list(LOADERS), help="only these datasets")
    data.add_argument("--data", metavar="FILE", help="make lists and an HTML report from your own export")
    parser.add_argument("--notebook", nargs="+", metavar="NN", help="only these notebooks, such as 03 06")
    parser.add_argument("--seeds", nargs="+", type=at_least(0), metavar="SEED", help="average tables over these seeds")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=at_least(1), help="processes to train in (default: one a core, or 2 on a GPU)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster; see docs/cluster.md")
    add_reading(parser.add_argument_group("with --data: reading the file"))
    add_tuning(parser.add_argument_group("with --data: the lists"))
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


def _plan_report(folders: Folders, options: argparse.Namespace) -> dict[Path, dict[str, Any]]:
    """Notebook 11 on the user's file. Faults in the file or the options are found here, before a kernel starts."""
    path = Path(os.environ.get("PPNW_CALLER_FOLDER", ""), Path(options.data).expanduser()).absolute()
    if path.resolve().is_relative_to(folders.output.resolve()):
        raise RunError(f"{path} lies in {folders.output}, which this run overwrites. Copy it elsewhere first.")
    reading, tuning = given(options, READING), given(options, TUNING)
    try:
        ppnw_lib.NovelRecommender(**tuning)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            print(ppnw_lib.read_interactions(path, **reading).summary())
    except (ValueError, OSError) as error:
        raise RunError(error) from error
    return {folders.notebooks / "11_your_data.ipynb": {"path": str(path), "reading": reading, "tuning": tuning}}


def _deliver_report(notebook: Path, path: Path, folders: Folders) -> str:
    """Move the lists and the report to a folder of the file's own, which a later, failed run leaves alone."""
    made, folder = folders.output / notebook.stem, folders.output / "reports" / path.name.replace(".", "-")
    folder.mkdir(parents=True, exist_ok=True)
    remove_partial_files(folder)
    executed = nbformat.read(made / notebook.name, as_version=4)
    write_text(folder / "report.html", as_report(executed, f"Novel recommendations from {path.name}"))
    (made / "lists.csv").replace(folder / "lists.csv")
    return f"Done.\nReport: {folder / 'report.html'}\nLists:  {folder / 'lists.csv'}"


def _declared(notebook: Path) -> dict[str, Any]:
    """The names and default values in a notebook's parameters cell."""
    return {name: ast.literal_eval(found["default"]) for name, found in papermill.inspect_notebook(notebook).items()}


def _check_cluster(address: str) -> None:
    try:
        from ppnw_lib.studies.cluster import ClusterError, connect
    except ModuleNotFoundError as error:
        raise RunError(f"--scheduler needs Dask ({error}). Install it with: pip install -e '.[cluster]'") from error
    print(f"Connecting to {address}", flush=True)
    try:
        with connect(address) as client:
            print(f"Training on {counted(len(client.nthreads()), 'worker')}", flush=True)
    except ClusterError as error:
        raise RunError(f"{error}\nNothing was trained.") from error


def _check_data(plan: dict[Path, dict[str, Any]]) -> None:
    needed = {name for notebook, given in plan.items() for name in (_declared(notebook) | given).get("datasets", [])}
    problems = []
    for name in sorted(needed):
        try:
            load_inputs(name)
        except DataError as error:
            problems.append(f"{name}: {error}")
    if problems:
        raise RunError("\n\n".join([*problems, "Nothing was trained. ./run_all.sh --quick needs no data."]))


def _execute(notebook: Path, parameters: dict[str, Any], folders: Folders, *, publish: bool) -> None:
    folder = folders.output / notebook.stem
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    source, started = notebook.read_bytes(), time.perf_counter()
    log = "" if "path" in parameters else f"; finished runs are listed in {folder / 'progress.log'}"
    print(f"{notebook.stem}: running{log}", flush=True)
    unfinished = folder / "unfinished.ipynb"
    executed = _run_cells(notebook, parameters, unfinished)
    write_text(folder / notebook.name, without_run_details(executed))
    unfinished.unlink()
    if publish:
        if notebook.read_bytes() != source:
            raise RunError(f"{notebook.name} was edited while it ran, so it was not replaced. Run it again.")
        publish_results(folder, folders)
    print(f"{notebook.stem}: finished in {time.perf_counter() - started:.0f} s", flush=True)


def _run_cells(notebook: Path, parameters: dict[str, Any], copy: Path) -> Any:
    """The executed notebook. ``copy`` is saved after each cell, so it shows how far a failed one got."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # Its errors are reported below, or come of Ctrl-C.
    outcome = f"It replaced nothing, and what it ran is in {copy}"
    try:
        with kernel_options() as kernel:
            executed = papermill.execute_notebook(
                notebook, copy, parameters, cwd=notebook.parent, progress_bar=sys.stderr.isatty(), **kernel
            )
    except DeadKernelError as error:
        raise RunError(f"{notebook.stem}'s kernel died, perhaps for lack of memory. {outcome}") from error
    except papermill.PapermillExecutionError as error:
        cause = error.evalue
        if error.ename not in (DataError.__name__, "ClusterError"):
            cause = textwrap.shorten(f"{error.ename}: {cause}", 500)
        raise RunError(f"{cause}\n{notebook.stem} failed in cell {error.exec_count}. {outcome}") from error
    # papermill takes a cell's sys.exit(0) for success, and skips the cells after it.
    if any(cell.cell_type == "code" and cell.source and cell.execution_count is None for cell in executed.cells):
        raise RunError(f"{notebook.stem} stopped before its last cell. {outcome}")
    return executed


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
