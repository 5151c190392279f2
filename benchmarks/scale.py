"""From a file to everyone's lists in one process, with the peak memory so far after each step."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ppnw_lib as ppnw
from benchmarks.inputs import export
from benchmarks.results import Measure
from benchmarks.timing import in_new_process, peak_gigabytes, timed


def scale(name: str) -> Iterator[Measure]:
    with export(name) as path:
        yield from in_new_process(_steps, path)


def _steps(path: Path) -> list[Measure]:
    measures = []

    def step(work: str, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        result, seconds = timed(call, *arguments, **keywords)
        measures.append(Measure(work, seconds, note=f"{peak_gigabytes():.2f} GB at most"))
        return result

    model = ppnw.GMF(weighting=ppnw.PPNW(), device="cpu", progress=False)
    data = step("Read", ppnw.read_interactions, path)
    split = step(f"Split {data.n_users:,} users and {data.n_items:,} items", ppnw.leave_one_out, data)
    step(f"Fit GMF with PPNW, {model.epochs} epochs", model.fit, split.train)
    step("Evaluate among 100 sampled negatives", ppnw.evaluate, {"GMF": model}, split, sampled_negatives=100)
    step("Evaluate over the catalogue, with intervals", ppnw.evaluate, {"GMF": model}, split, intervals=True)
    step("Top 10 for every user", model.recommend)
    return measures
