"""One run of ``./run_all.sh``: check everything, take the lock, and execute the plan."""

import argparse
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from ppnw_lib.data.wording import for_command_line
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.own_data import run_command
from ppnw_lib.experiments.runner.execution import execute
from ppnw_lib.experiments.runner.kernel import Kernels
from ppnw_lib.experiments.runner.options import parse
from ppnw_lib.experiments.runner.plan import RunError, check_cluster, check_data, edited_notebooks, plan_notebooks
from ppnw_lib.experiments.runner.schedule import run_notebooks, share_of_cores


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    if options.data:
        return run_command(options.data, options.for_data)
    try:
        print(_run(options))
    except RunError as error:
        print(for_command_line(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept; run the same command to go on.", file=sys.stderr)
        return 130
    return 0


def _run(options: argparse.Namespace) -> str:
    """Returns the closing message."""
    started, is_partial = time.perf_counter(), bool(options.dataset or options.seeds)
    mode = "quick" if options.quick else "partial" if is_partial else "full"
    folders = Folders.find()
    if mode == "full" and not options.publish and (edited := edited_notebooks(folders, options)):
        print(f"The parameters of {', '.join(edited)} were edited, so nothing is replaced without --publish.")
        mode = "partial"
    folders = replace(folders, output=folders.root / "output" / mode, rechecking=options.recheck)
    if options.quick:
        folders = replace(folders, cache=folders.output / "cache")

    plan = plan_notebooks(folders, options)
    if options.scheduler:
        check_cluster(options.scheduler)
    check_data(plan)

    with _only_run_in(folders.output):
        if options.quick:
            shutil.rmtree(folders.cache, ignore_errors=True)
        folders.rechecked.unlink(missing_ok=True)
        share, kernels = share_of_cores(options), Kernels()

        def run(notebook: Path, is_alone: bool) -> None:
            jobs = options.jobs if is_alone else share.jobs
            workers = {"PPNW_JOBS": str(jobs or ""), "PPNW_SCHEDULER": options.scheduler or ""}
            kernel = kernels.options(notebook.parent, folders.environment() | workers | {"TQDM_DISABLE": "1"})
            execute(notebook, plan[notebook], folders, kernel, publish=mode == "full")

        run_notebooks(plan, run, kernels, share.notebooks)
    published = "notebooks/, figures/ and data/results/" if mode == "full" else folders.output
    minutes = (time.perf_counter() - started) / 60
    return f"Done in {minutes:.1f} minutes. Executed notebooks, tables and figures are in {published}"


@contextmanager
def _only_run_in(output: Path) -> Iterator[None]:
    output.parent.mkdir(exist_ok=True)
    try:
        with FileLock(output.with_suffix(".lock"), blocking=False):
            yield
    except Timeout:
        raise RunError(f"Another {output.name} run is using {output}. Wait for it, or stop it.") from None


if __name__ == "__main__":
    sys.exit(main())
