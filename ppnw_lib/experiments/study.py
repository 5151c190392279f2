"""What a notebook holds: it looks results up or computes them, and keeps its tables and figures."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from tqdm import tqdm

from ppnw_lib.errors import DataError
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.jobs import RECORD_FORMAT, Job, Record, dataset
from ppnw_lib.experiments.tables.latex import as_latex
from ppnw_lib.experiments.tables.markdown import as_markdown
from ppnw_lib.experiments.tables.results import mean_over_seeds
from ppnw_lib.experiments.workers import compute_records
from ppnw_lib.files import atomic_path, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Study:
    """The results of one notebook, written only under the ignored ``output`` folder.

    A job is looked up in the committed records, then in the resume cache, and otherwise computed.
    Under ``run_all.sh`` the committed records are not read.
    """

    def __init__(self, notebook: str, folders: Folders | None = None) -> None:
        self._folders = folders = folders or Folders.find()
        self.folder = folders.output / notebook
        (self.folder / "figures").mkdir(parents=True, exist_ok=True)
        self.cache = Cache(folders.cache)
        committed = [] if folders.regenerating else sorted(folders.results.glob("[!.]*.jsonl"))
        self._known = {_key(record["spec"]): record for path in committed for record in read_records(path)}
        self._used: dict[str, Record] = {}

    def records(self, jobs: Iterable[Job]) -> list[Record]:
        """Each job's record. Those that must be computed run in parallel."""
        jobs = list(jobs)
        # A job that holds code from a cell gets a key of its own, so that it is never looked up or kept.
        keys = [_key(job.spec()) if job.is_built_in() else str(position) for position, job in enumerate(jobs)]
        by_key = dict(zip(keys, jobs, strict=True))
        found = {key: self._known[key] for key in keys if key in self._known}
        found |= self._compute({key: job for key, job in by_key.items() if key not in found})

        kept = {key: found[key] for key, job in by_key.items() if job.is_built_in()}
        self._known |= kept
        self._used |= kept
        write_text(
            self.folder / "records.jsonl",
            "".join(json.dumps(record) + "\n" for record in self._used.values()),
        )
        return [found[key] for key in keys]

    def results(self, jobs: Mapping[Any, Job]) -> dict[Any, dict[str, Any]]:
        """Each job's result under its label. ``data`` is added, to name a subset, sample or stand-in."""
        records = zip(jobs, self.records(jobs.values()), strict=True)
        return {label: record["result"] | {"data": record["data_note"] or "full"} for label, record in records}

    def table(
        self,
        jobs: Mapping[Any, Job],
        labels: Sequence[str],
        seeds: Sequence[int] = (0,),
        seeds_by_model: Mapping[str, Sequence[int]] | None = None,
    ) -> pd.DataFrame:
        """One row for each job, the mean over ``seeds``. ``labels`` names the parts of the jobs' keys.

        ``seeds_by_model`` gives other seeds to the rows whose ``model`` label it names.
        """
        names = {key: dict(zip(labels, key if isinstance(key, tuple) else [key], strict=True)) for key in jobs}
        seeded = {
            (key, seed): job.reseeded(seed)
            for key, job in jobs.items()
            for seed in (seeds_by_model or {}).get(names[key].get("model", ""), seeds)
        }
        rows = [names[key] | result for (key, _), result in self.results(seeded).items()]
        return mean_over_seeds(pd.DataFrame(rows), list(labels))

    def save_table(self, name: str, figures: pd.DataFrame, shown: pd.DataFrame | None = None, *, caption: str) -> Any:
        """Write ``figures`` as CSV, and ``shown`` (by default the same) as Markdown and LaTeX, and display it."""
        from IPython.display import Markdown

        shown = figures if shown is None else shown
        markdown = as_markdown(shown, caption)
        stem = self.folder / "figures" / name
        write_text(f"{stem}.csv", figures.to_csv(index=False, float_format="%.6g"))
        write_text(f"{stem}.md", markdown)
        write_text(f"{stem}.tex", as_latex(shown, caption))
        return Markdown(markdown)

    def saved_table(self, notebook: str, name: str) -> pd.DataFrame:
        """A table of another notebook: the one just made under ``run_all.sh``, or else the committed one."""
        fresh = self._folders.output / notebook / "figures" / f"{name}.csv"
        is_fresh = self._folders.regenerating and fresh.exists()
        return pd.read_csv(fresh if is_fresh else self._folders.figures / fresh.name, dtype=str)

    def save_figure(self, name: str, figure: "Figure") -> None:
        for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            with atomic_path(self.folder / "figures" / f"{name}.{suffix}") as scratch:
                figure.savefig(scratch, dpi=150, metadata=metadata)

    def _compute(self, jobs: dict[str, Job]) -> dict[str, Record]:
        # Loading each dataset here reports a missing file at once, and not from inside a worker.
        cached = {key for key, job in jobs.items() if self.cache.path("record", job, dataset(job.dataset)).exists()}
        records = {key: jobs[key].record(self.cache) for key in cached}
        waiting = [key for key in jobs if key not in cached]
        if waiting:
            finished = compute_records([jobs[key] for key in waiting], self.cache)
            for position, record in tqdm(finished, total=len(waiting), unit="run", leave=False, delay=5):
                records[waiting[position]] = record
                with (self.folder / "progress.log").open("a", encoding="utf-8") as log:
                    print(f"{record['seconds']:7.1f} s  {jobs[waiting[position]]!r}", file=log)
        return records


def read_records(path: Path) -> list[Record]:
    try:
        records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        newest = max((record["format"] for record in records), default=RECORD_FORMAT)
    except (ValueError, KeyError) as error:
        raise DataError(f"{path} is damaged ({error}). Restore it from git.") from error
    if newest > RECORD_FORMAT:
        raise DataError(f"{path} has record format {newest}, and this version reads up to {RECORD_FORMAT}.")
    return records


def _key(spec: dict[str, Any]) -> str:
    return json.dumps(spec, sort_keys=True)
