"""Training on a GPU: seconds an epoch, accuracy beside the CPU's, and the time of the paper's training runs.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --device cpu --quick

Times are by the clock, since a GPU's work takes no CPU time. ``--quick`` only shows that the script works: it
trains briefly on the bundled sample.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import pandas as pd
import torch

import ppnw_lib as ppnw
from ppnw_lib.data.datasets import SAMPLE
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.models.warm import WarmStarted
from ppnw_lib.recommending.parts import part_fitter
from ppnw_lib.studies import paper
from ppnw_lib.studies.cache import Cache
from ppnw_lib.studies.runs import Run, paper_split
from ppnw_lib.training.devices import resolve_device

DATASETS = ["citeulike-a", "ml-1m", "pinterest"]


def placed(model: NeuralRecommender, device: str, quick: bool) -> NeuralRecommender:
    if quick and isinstance(model, WarmStarted):
        model = model.but(start=model.start.but(epochs=1))
    return model.but(device=device, progress=False, epochs=1 if quick else model.epochs)


def epoch_seconds(model: NeuralRecommender, train: ppnw.Interactions, count: int) -> float:
    """The median after a first epoch. Each ends by reading its loss, so the device has finished when it is timed."""
    ends = [time.perf_counter() for _ in model.but(epochs=1 + count).fit_by_epoch(train)]
    return statistics.median(later - earlier for earlier, later in pairwise(ends))


def compare(dataset: str, device: str, quick: bool) -> pd.DataFrame:
    """Each model with its defaults and PPNW, on validation data. The spread over seeds says what is noise."""
    split, rows = paper_split(dataset, on="validation"), {}
    for (name, kind), where in product(paper.MODELS.items(), dict.fromkeys([device, "cpu"])):
        model = placed(kind(weighting=ppnw.PPNW()), where, quick)
        seeds = range(1 if quick else 3)
        fitted = {str(seed): model.but(seed=seed).fit(split.train) for seed in seeds}
        report = ppnw.evaluate(fitted, split, sampled_negatives=100)
        rows[name, where] = {
            "optimizer": fitted["0"].optimizer_,
            "s/epoch": epoch_seconds(model, split.train, 1 if quick else 3),
            "hr": report["hr"].mean(),
            "hr_sd": report["hr"].std(),
            "long_tail": report["long_tail"].mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def paper_runs(datasets: list[str]) -> Iterator[Run]:
    """The training behind Tables 3 to 5 and 7, and Figs. 4 to 6 on the grids of notebook 07."""
    for table in (3, 4, 5):
        for dataset, name in paper.pairs(table, datasets):
            yield from paper.ppnw_runs(name, dataset).values()
    for (dataset, name), beta in product(paper.pairs(5, datasets), (0, 0.9, 0.95)):
        yield Run(dataset=dataset, model=paper.allrank_model(name, dataset).but(loss=ppnw.AllRank(beta=beta)))
    for dataset, terms in product(datasets, ("matching", "scaling")):
        ablated = paper.paper_weightings(dataset)["PPNW-BN"].but(terms=terms)
        yield Run(dataset=dataset, model=paper.base_model("GMF", dataset).but(weighting=ablated))

    cmn, gmf = (paper.base_model(name, datasets[0]) for name in ("CMN", "GMF"))
    batch_norm, gamma, _ = paper.paper_weightings(datasets[0]).values()
    swept = [cmn.but(negatives=count, weighting=gamma) for count in (2, 4, 6, 8, 10)]
    for weighting in (gamma, batch_norm):
        swept += [cmn.but(weighting=weighting.but(alpha=alpha)) for alpha in (3, 5, 7, 9, 11)]
        swept += [cmn.but(weighting=weighting.but(lam=lam)) for lam in (1, 1.5, 2, 2.5, 3)]
    swept += [gmf.but(weighting=gamma.but(gamma=value)) for value in (0, 20, 40, 80, 120, 160)]
    yield from (Run(dataset=datasets[0], model=model) for model in swept)


def training_seconds(runs: list[Run], device: str, quick: bool) -> float:
    """One after another, with an empty cache, in which runs that share a model or a start train it once."""
    trains = [paper_split(run.dataset, run.split).train for run in runs]
    with tempfile.TemporaryDirectory() as folder:
        cache, started = Cache(Path(folder)), time.perf_counter()
        token = part_fitter.set(cache.fit)
        for run, train in zip(runs, trains, strict=True):
            cache.fit(placed(run.model, device, quick), train)
        part_fitter.reset(token)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    try:
        device = resolve_device(options.device)
        runs = list(paper_runs([SAMPLE] if options.quick else DATASETS))
        for name in dict.fromkeys(run.dataset for run in runs):
            paper_split(name)
    except ValueError as error:
        parser.error(str(error))
    dataset, runs = (SAMPLE, runs[::10]) if options.quick else ("ml-1m", runs)
    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else 'CPU'}, torch {torch.__version__}")
    print("Targets, for an H100 and ml-1m: 0.03 s/epoch for GMF, 1 s/epoch for CMN, 600 s for the paper's training.")
    print(f"{dataset}, validation data, PPNW(), 100 sampled negatives{', one epoch' if options.quick else ''}:")
    print(compare(dataset, str(device), options.quick).round(4).to_string())
    seconds = training_seconds(runs, str(device), options.quick)
    print(f"{len(runs)} {'shortened runs on the sample' if options.quick else 'runs of the paper'}: {seconds:.0f} s")


if __name__ == "__main__":
    main()
