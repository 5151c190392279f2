"""What a notebook holds: it looks results up or computes them, and keeps its tables and figures."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from traceback import walk_tb
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import Markdown

from ppnw_lib.errors import DataError
from ppnw_lib.experiments.calls import Call
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.library_code import PACKAGE
from ppnw_lib.experiments.records import Records
from ppnw_lib.experiments.runs import Run
from ppnw_lib.experiments.tables.latex import as_latex
from ppnw_lib.experiments.tables.markdown import as_markdown, escape
from ppnw_lib.experiments.tables.results import mean_over_seeds
from ppnw_lib.files import atomic_path, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Results = dict[Any, dict[str, Any]]


class Study:
    """The results of one notebook, written only under the ignored ``output`` folder."""

    def __init__(self, notebook: str, folders: Folders | None = None) -> None:
        self._folders = folders = folders or Folders.find()
        self.folder = folders.output / notebook
        (self.folder / "figures").mkdir(parents=True, exist_ok=True)
        self._records = Records(notebook, folders)
        self._index: dict[str, str] = {}
        if shell := get_ipython():
            shell.set_custom_exc((ValueError, FloatingPointError), _show_mistake)
            warnings.filterwarnings("ignore", "IProgress not found")  # Said on a first download, which needs no widget.

    def __reduce__(self) -> NoReturn:
        raise ValueError("A mapped function cannot use the study. To fit models, give it a `cache` argument.")

    def map(self, function: Callable[..., Any], grid: Mapping[Any, Mapping[str, Any]]) -> Results:
        """``function(**arguments)`` for each entry of ``grid``, by label. New ones run in parallel and are kept.

        Every entry names a ``dataset``. A function that takes ``cache`` is given one, whose ``fit`` trains each model
        once. It returns a small dict of numbers, text, lists, arrays and frames, which comes back as JSON values,
        with ``data`` added to name a subset, sample or stand-in.
        """
        return self._results({label: Call(function, arguments) for label, arguments in grid.items()})

    def results(self, runs: Mapping[Any, Run]) -> Results:
        """``map`` for runs."""
        return self._results({label: Call(type(run), run.settings()) for label, run in runs.items()})

    def table(
        self,
        runs: Mapping[Any, Run],
        labels: Sequence[str],
        seeds: Sequence[int] = (0,),
        seeds_by_model: Mapping[str, Sequence[int]] | None = None,
    ) -> pd.DataFrame:
        """One row for each run, the mean over ``seeds``. ``labels`` names the parts of the runs' keys.

        ``seeds_by_model`` gives other seeds to the rows whose ``model`` label it names.
        """
        names = {key: dict(zip(labels, key if isinstance(key, tuple) else [key], strict=True)) for key in runs}
        seeded = {
            (key, seed): run.reseeded(seed)
            for key, run in runs.items()
            for seed in (seeds_by_model or {}).get(names[key].get("model", ""), seeds)
        }
        rows = [names[key] | result for (key, _), result in self.results(seeded).items()]
        return mean_over_seeds(pd.DataFrame(rows), list(labels))

    def save_table(self, name: str, figures: pd.DataFrame, shown: pd.DataFrame | None = None, *, caption: str) -> Any:
        """Write ``figures`` as CSV, and ``shown`` (by default the same) as Markdown and LaTeX, and display it."""
        shown = figures if shown is None else shown
        markdown = as_markdown(shown, caption)
        stem = self.folder / "figures" / name
        write_text(f"{stem}.csv", figures.to_csv(index=False, float_format="%.6g"))
        write_text(f"{stem}.md", markdown)
        write_text(f"{stem}.tex", as_latex(shown, caption))
        self._list(name, f"[table]({name}.md), [CSV]({name}.csv), [LaTeX]({name}.tex)", caption)
        return Markdown(markdown)

    def saved_table(self, notebook: str, name: str) -> pd.DataFrame:
        """Another notebook's table, just made by ``run_all.sh`` or else committed. It may be stale: do not show it."""
        fresh = self._folders.output / notebook / "figures" / f"{name}.csv"
        is_fresh = self._folders.regenerating and fresh.exists()
        return pd.read_csv(fresh if is_fresh else self._folders.figures / fresh.name, dtype=str)

    def save_figure(self, name: str, figure: "Figure", *, caption: str = "") -> None:
        """Write a figure as PNG and PDF. The caption is for the index of ``figures/``."""
        for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            with atomic_path(self.folder / "figures" / f"{name}.{suffix}") as scratch:
                figure.savefig(scratch, dpi=150, metadata=metadata)
        self._list(name, f"[picture]({name}.png), [PDF]({name}.pdf)", caption or figure.get_suptitle())

    def _list(self, name: str, links: str, caption: str) -> None:
        # By links, since a table and a figure may share a name.
        self._index[links] = f"- **{escape(name)}** ({links}). {escape(caption)}".rstrip() + "\n"
        write_text(self.folder / "index.md", "".join(self._index.values()))

    def _results(self, calls: Mapping[Any, Call]) -> Results:
        records = zip(calls, self._records.of(list(calls.values())), strict=True)
        return {label: record["result"] | {"data": record["data_note"] or "full"} for label, record in records}


def _show_mistake(shell: Any, kind: type, error: Exception, traceback: TracebackType, tb_offset: Any = None) -> None:
    """The library's refusals say what to change, so a notebook shows them without a traceback. ``%tb`` shows that."""
    *_, (frame, _) = walk_tb(traceback)
    is_refusal = isinstance(error, DataError | FloatingPointError) or PACKAGE in Path(frame.f_code.co_filename).parents
    shell.showtraceback((kind, error, traceback), exception_only=is_refusal)
