"""CPU seconds and peak memory, of calls and of commands."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from numba.core.event import install_recorder

from benchmarks.results import ROOT

Result = TypeVar("Result")
_MOST_RUNS, _ENOUGH_SECONDS = 5, 1.5


def timed(work: Callable[..., Result], *arguments: Any, **keywords: Any) -> tuple[Result, float]:
    """The result and the least CPU seconds of up to five calls. A slow call is made once, unless it compiled."""
    times: list[float] = []
    while len(times) < _MOST_RUNS and sum(times) < _ENOUGH_SECONDS:
        with install_recorder("numba:compile") as compiled:
            started = time.process_time()
            result = work(*arguments, **keywords)
            elapsed = time.process_time() - started
        times += [] if compiled.buffer else [elapsed]
    return result, min(times)


def seconds(work: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    return timed(work, *arguments, **keywords)[1]


def peak_gigabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def in_new_process(work: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function where the peak memory is its own. A spawned process would inherit this one's peak."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def python_costs(*arguments: str | Path, folder: Path = ROOT, **environment: str) -> tuple[float, float]:
    """The CPU seconds and the peak gigabytes of a new Python, its children included, on this checkout."""
    return in_new_process(_run, [sys.executable, *arguments], folder, {"PYTHONPATH": str(ROOT)} | environment)


def _run(command: list[str | Path], folder: Path, environment: dict[str, str]) -> tuple[float, float]:
    finished = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"{command} failed:\n{finished.stderr}")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime, peak_gigabytes(resource.RUSAGE_CHILDREN)
