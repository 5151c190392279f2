"""Running two notebooks at once, so that no core idles while one imports, draws or waits for its last result."""

import argparse
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

import torch
from joblib import cpu_count

from ppnw_lib.experiments.runner.kernel import Kernels
from ppnw_lib.memory import available_bytes

# Notebooks up to this one run in order: they share models, and it reads their tables.
_LAST_IN_ORDER = "08"
# Enough for two workers on the papers' datasets.
_BYTES_A_CORE = 6 * 2**30


class Share(NamedTuple):
    notebooks: int
    #: The processes in which each trains while another runs, or None for its own default.
    jobs: int | None


def share_of_cores(options: argparse.Namespace) -> Share:
    cores = cpu_count()
    if options.jobs or options.scheduler or cores == 1 or torch.cuda.is_available():
        return Share(1, options.jobs)
    if options.quick:  # Its calls are so short that starting more workers would cost more than they save.
        return Share(2, cores // 2)
    # Each keeps a worker for every core, and so takes up whatever the other leaves.
    return Share(2 if available_bytes() >= cores * _BYTES_A_CORE else 1, None)


def run_notebooks(
    notebooks: Iterable[Path], execute: Callable[[Path, bool], None], kernels: Kernels, at_once: int
) -> None:
    """``execute`` is told whether the notebook has the machine to itself.

    The first failure, or Ctrl-C, stops them all and is raised here.
    """
    series: dict[str, list[Path]] = {}
    for notebook in notebooks:
        series.setdefault(max(notebook.name[:2], _LAST_IN_ORDER), []).append(notebook)

    def run(name: str) -> None:
        try:
            for notebook in series[name]:
                if not kernels.are_killed:
                    execute(notebook, len(series) == 1)
            del series[name]
        except BaseException:
            if not kernels.are_killed:  # Otherwise this is no failure of its own.
                kernels.kill()
                raise

    with ThreadPoolExecutor(at_once) as threads:
        try:
            for finished in as_completed([threads.submit(run, name) for name in list(series)]):
                finished.result()
        finally:
            kernels.kill()
