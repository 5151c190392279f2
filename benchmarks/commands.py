"""Whole processes: importing, compiling, the command line and a notebook."""

import shutil
import tempfile
from collections.abc import Iterator

from benchmarks.inputs import export
from benchmarks.results import ROOT, Measure
from benchmarks.timing import python_costs

_PPNW = "-m", "ppnw_lib.discovery.cli.main"


def startup(name: str) -> Iterator[Measure]:
    def least(*arguments: str) -> float:
        return min(python_costs(*arguments)[0] for _ in range(2))

    peers = {"implicit": least("-c", "import implicit")}
    yield Measure("import ppnw_lib", least("-c", "import ppnw_lib"))
    yield Measure("Import GMF, and so torch and numba", least("-c", "from ppnw_lib import GMF"), peers=peers)
    yield Measure("ppnw --help", least(*_PPNW, "--help"))
    script = f"import ppnw_lib as p; p.GMF(weighting=p.PPNW(), device='cpu').fit(p.load_dataset({name!r})).recommend()"
    with tempfile.TemporaryDirectory() as compiled:
        first, later = (python_costs("-c", script, NUMBA_CACHE_DIR=compiled)[0] for _ in range(2))
    yield Measure("A script that loads, fits GMF and recommends", later)
    yield Measure("Compiling, in the first such script only", first - later)


def command(name: str) -> Iterator[Measure]:
    with export(name) as path:
        for work, option in (("ppnw recommend", "--save-model"), ("ppnw recommend with a saved model", "--model")):
            arguments = "recommend", path, "--output", "lists.csv", option, "model.npz"
            seconds, peak = python_costs(*_PPNW, *arguments, folder=path.parent)
            yield Measure(work, seconds, note=f"{peak:.2f} GB at most")


def notebook(name: str) -> Iterator[Measure]:
    """Notebook 11 through the runner, in a copy of the notebooks so that no report of the checkout's is replaced."""
    with export(name) as path:
        shutil.copytree(ROOT / "notebooks", path.parent / "notebooks")
        shutil.copy(ROOT / "run_all.sh", path.parent)
        seconds, peak = python_costs(
            "-m", "ppnw_lib.experiments.runner.main", "--data", path, "--jobs", "1", folder=path.parent
        )
    yield Measure("Notebook 11, with its HTML report", seconds, note=f"{peak:.2f} GB at most")
