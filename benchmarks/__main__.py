"""Time each feature on one thread, in CPU seconds, beside its fastest peers."""

import argparse
import os
import platform
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from benchmarks.results import RESULTS, Measure, record

SAMPLE = "movielens-small"


class Feature(NamedTuple):
    """Where the function of the feature's name is, and the inputs that it runs on by default."""

    module: str
    small: tuple[str, ...]
    large: tuple[str, ...]


FEATURES = {
    "startup": Feature("commands", (SAMPLE,), ()),
    "read": Feature("preparing", ("synthetic-100k",), ("synthetic-1m",)),
    "split": Feature("preparing", (SAMPLE,), ("synthetic-1m",)),
    "bpr": Feature("training", (SAMPLE,), ("citeulike-a", "ml-1m", "pinterest", "synthetic-1m")),
    "accuracy": Feature("training", (), ("citeulike-a",)),
    "models": Feature("training", (SAMPLE,), ("ml-1m",)),
    "deep": Feature("deep", (), ("ml-1m",)),
    "recommend": Feature("serving", (SAMPLE,), ("citeulike-a", "ml-1m", "pinterest", "synthetic-1m")),
    "rerank": Feature("serving", (SAMPLE,), ("ml-1m",)),
    "evaluate": Feature("serving", (SAMPLE,), ("pinterest",)),
    "predictors": Feature("unexpectedness", (SAMPLE,), ("yelp",)),
    "hull": Feature("unexpectedness", ("tripadvisor",), ("yelp",)),
    "tool": Feature("discovery", (SAMPLE,), ("amazon-beauty",)),
    "command": Feature(
        "commands", (SAMPLE, "synthetic-100k", "catalogue-100k"), ("synthetic-1m", "catalogue-1m", "synthetic-10m")
    ),
    "scale": Feature("scale", ("synthetic-1m",), ("synthetic-10m",)),
}


def main() -> None:
    options = _options()
    # Before NumPy or torch loads, and for every child process too.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    from benchmarks.peers import PYTHONS

    PYTHONS.update(cornac=options.cornac, RecBole=options.recbole, RecTools=options.rectools)
    print(_machine())
    for name in options.features or ([] if options.chart else FEATURES):
        feature = FEATURES[name]
        defaults = [*feature.small * (options.size != "large"), *feature.large * (options.size != "small")]
        for data in options.data or defaults:
            print(f"\n{name} on {data}", flush=True)
            for measure in _measures(name, data):
                print(f"  {measure}", flush=True)
                record(name, data, measure)
    if options.chart:
        from benchmarks.chart import draw_chart

        draw_chart({(name, data) for name, feature in FEATURES.items() for data in feature.large}, options.chart)
    print(f"\nEvery run's figures are in {RESULTS}")


def _measures(name: str, data: str) -> Iterator[Measure]:
    from ppnw_lib.errors import DataError

    try:
        yield from getattr(import_module(f"benchmarks.{FEATURES[name].module}"), name)(data)
    except DataError as error:
        print(f"  not run: {error}")


def _machine() -> str:
    from threadpoolctl import threadpool_info

    import_module("scipy.linalg")
    kernels = {f"{blas['internal_api']} ({blas.get('architecture')})" for blas in threadpool_info()}
    return f"Python {platform.python_version()} on {platform.machine()}, {', '.join(kernels)}. One thread, CPU time."


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=f"any of {', '.join(FEATURES)} (default: all)")
    inputs = parser.add_mutually_exclusive_group()
    inputs.add_argument("--size", choices=["small", "large"], help="only the inputs of this size (default: both)")
    inputs.add_argument("--data", nargs="+", metavar="NAME", help="other inputs: datasets, or such as synthetic-3m")
    for peer in ("cornac", "recbole", "rectools"):
        parser.add_argument(f"--{peer}", type=_python, metavar="PYTHON", help=f"the Python that has {peer} installed")
    parser.add_argument(
        "--chart", type=Path, metavar="IMAGE", help="draw the latest figures; times only named features"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.features if name not in FEATURES]:
        parser.error(f"there is no feature {unknown[0]!r}; choose from {', '.join(FEATURES)}")
    if options.chart and not (options.features or RESULTS.exists()):
        parser.error("there is nothing to draw yet; run the benchmarks first")
    return options


def _python(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).absolute()


if __name__ == "__main__":
    main()
