"""Which notebooks run with which parameters, and the checks that come before any training."""

import argparse
import ast
import sys
from pathlib import Path
from typing import Any

import nbformat

from ppnw_lib.data.datasets import LOADERS, SAMPLE
from ppnw_lib.data.wording import counted
from ppnw_lib.errors import DataError
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.inputs import load_inputs
from ppnw_lib.experiments.library_code import digest, meaning

#: Each notebook to run, with the parameters that differ from its own.
Plan = dict[Path, dict[str, Any]]


class RunError(Exception):
    """The run cannot go on, for a reason that the message gives in full."""


def plan_notebooks(folders: Folders, options: argparse.Namespace) -> Plan:
    plan = {}
    for notebook in _chosen(folders, options):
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
    if unknown := [name for name in options.dataset or () if name not in LOADERS]:
        raise RunError(f"There is no dataset {unknown[0]!r}. Choose from {', '.join(LOADERS)}.")
    if not plan:
        raise RunError("None of these notebooks uses that dataset.")
    return plan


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


def edited_notebooks(folders: Folders, options: argparse.Namespace) -> list[str]:
    """Those whose parameters are not the ones that their committed results were made with."""
    notebooks = {path.stem: nbformat.read(path, as_version=4) for path in _chosen(folders, options)}
    return [
        name
        for name, notebook in notebooks.items()
        if notebook.metadata.get("published_parameters") not in (None, parameters_digest(notebook))
    ]


def parameters_digest(notebook: Any) -> str:
    return digest(meaning(ast.parse("".join(_opening_cells(notebook)[-1:]))))


def _chosen(folders: Folders, options: argparse.Namespace) -> list[Path]:
    notebooks = sorted(folders.notebooks.glob("[0-9]*.ipynb"))
    numbers = {Path(name).name.partition("_")[0].zfill(2) for name in options.notebook or map(str, notebooks)}
    if unknown := numbers - {notebook.name[:2] for notebook in notebooks}:
        names = ", ".join(notebook.stem for notebook in notebooks)
        raise RunError(f"There is no notebook {', '.join(sorted(unknown))}. Choose from {names}.")
    return [notebook for notebook in notebooks if notebook.name[:2] in numbers]


def _opening_cells(notebook: Any) -> list[str]:
    """The code up to and including the parameters cell."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    count = next((n for n, cell in enumerate(cells, 1) if "parameters" in cell.metadata.get("tags", ())), 0)
    return [cell.source for cell in cells[:count]]


def _declared(notebook: Path) -> dict[str, Any]:
    """The values in a notebook's parameters cell. This imports ``paper_settings``, and so registers added datasets."""
    if str(notebook.parent) not in sys.path:
        sys.path.append(str(notebook.parent))
    names: dict[str, Any] = {}
    try:
        exec("\n".join(_opening_cells(nbformat.read(notebook, as_version=4))), names)
    except Exception as error:
        raise RunError(f"{notebook.name} fails in its first cells. {type(error).__name__}: {error}") from error
    return names
