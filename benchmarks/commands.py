"""Whole processes: importing, compiling and the command line."""

import tempfile
import time
from collections.abc import Iterator

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

from benchmarks.inputs import export, load
from benchmarks.results import Measure
from benchmarks.timing import in_new_process, python_costs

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
    """The peer is given the matrix, and writes no file."""
    peers: dict[str, float | None] = {"implicit's ALS": in_new_process(_als_seconds, name)}
    with export(name) as path:
        for work, options in (
            ("ppnw recommend", ["--save-model", "model.npz"]),
            ("ppnw recommend with a saved model", ["--model", "model.npz"]),
        ):
            seconds, peak = python_costs(*_PPNW, "recommend", path, "-o", "lists.csv", *options, folder=path.parent)
            yield Measure(work, seconds, peers=peers, note=f"{peak:.2f} GB at most")


def _als_seconds(name: str) -> float:
    """One fit at 64 factors, and everyone's top 10."""
    seen = csr_matrix(load(name).seen)
    model, started = AlternatingLeastSquares(factors=64, num_threads=1), time.process_time()
    model.fit(seen, show_progress=False)
    model.recommend(np.arange(seen.shape[0]), seen)
    return time.process_time() - started
