"""Which notebooks run with which parameters, and the checks that come before any training."""

import argparse
import ast
import os
import warnings
from pathlib import Path
from typing import Any

import papermill

import ppnw_lib
from ppnw_lib.data.datasets import SAMPLE
from ppnw_lib.data.wording import counted
from ppnw_lib.discovery.cli.arguments import READING, TUNING, given
from ppnw_lib.errors import DataError, DataWarning
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.inputs import load_inputs
from ppnw_lib.experiments.runner.errors import RunError

#: Each notebook to run, with the parameters that differ from its own.
Plan = dict[Path, dict[str, Any]]


def plan_notebooks(folders: Folders, options: argparse.Namespace) -> Plan:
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
        wanted = {"quick": True, "datasets": [SAMPLE], "gmf_seeds": [0, 1]} if options.quick else {}
        if options.seeds:
            wanted |= {"seeds": options.seeds, "gmf_seeds": options.seeds}
        if options.dataset:
            wanted["datasets"] = [name for name in options.dataset if name in (SAMPLE, *declared.get("datasets", []))]
            if not wanted["datasets"]:
                continue
        # papermill accepts any name, so only those that the notebook declares are passed.
        plan[notebook] = {name: value for name, value in wanted.items() if name in declared}
    if not plan:
        raise RunError("None of these notebooks uses that dataset.")
    return plan


def plan_report(folders: Folders, options: argparse.Namespace) -> Plan:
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


def check_cluster(address: str) -> None:
    try:
        from ppnw_lib.experiments.cluster import ClusterError, connect
    except ModuleNotFoundError as error:
        raise RunError(f"--scheduler needs Dask ({error}). Install it with: pip install -e '.[cluster]'") from error
    print(f"Connecting to {address}", flush=True)
    try:
        with connect(address) as client:
            print(f"Training on {counted(len(client.nthreads()), 'worker')}", flush=True)
    except ClusterError as error:
        raise RunError(f"{error}\nNothing was trained.") from error


def check_data(plan: Plan) -> None:
    needed = {name for notebook, given in plan.items() for name in (_declared(notebook) | given).get("datasets", [])}
    problems = []
    for name in sorted(needed):
        try:
            load_inputs(name)
        except DataError as error:
            problems.append(f"{name}: {error}")
    if problems:
        raise RunError("\n\n".join([*problems, "Nothing was trained. ./run_all.sh --quick needs no data."]))


def _declared(notebook: Path) -> dict[str, Any]:
    """The names and default values in a notebook's parameters cell."""
    return {name: ast.literal_eval(found["default"]) for name, found in papermill.inspect_notebook(notebook).items()}
