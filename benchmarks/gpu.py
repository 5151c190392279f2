"""Training on a GPU: each model's seconds an epoch, and its accuracy beside the CPU's.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --device cpu --quick

Times are by the clock, since a GPU's work takes no CPU time. ``--quick`` only shows that the script works: it
trains briefly on the bundled sample.
"""

import argparse
import statistics
import time
from itertools import pairwise, product

import pandas as pd
import torch

import ppnw_lib as ppnw
from ppnw_lib.data.datasets import SAMPLE
from ppnw_lib.experiments.datasets import paper_split
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.models.warm import WarmStarted
from ppnw_lib.training.devices import resolve_device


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
    kinds = [ppnw.GMF, ppnw.NeuMF, ppnw.CMN, ppnw.HOPRec, ppnw.NGCF]
    for kind, where in product(kinds, dict.fromkeys([device, "cpu"])):
        model = placed(kind(weighting=ppnw.PPNW()), where, quick)
        seeds = range(1 if quick else 3)
        fitted = {str(seed): model.but(seed=seed).fit(split.train) for seed in seeds}
        report = ppnw.evaluate(fitted, split, sampled_negatives=100)
        rows[kind.__name__, where] = {
            "optimizer": fitted["0"].optimizer_,
            "s/epoch": epoch_seconds(model, split.train, 1 if quick else 3),
            "hr": report["hr"].mean(),
            "hr_sd": report["hr"].std(),
            "long_tail": report["long_tail"].mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    dataset = SAMPLE if options.quick else "ml-1m"
    try:
        device = resolve_device(options.device)
        paper_split(dataset)
    except ValueError as error:
        parser.error(str(error))
    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else 'CPU'}, torch {torch.__version__}")
    print("Targets, for an H100 and ml-1m: 0.03 s/epoch for GMF, and 1 s/epoch for CMN.")
    print(f"{dataset}, validation data, PPNW(), 100 sampled negatives{', one epoch' if options.quick else ''}:")
    print(compare(dataset, str(device), options.quick).round(4).to_string())


if __name__ == "__main__":
    main()
