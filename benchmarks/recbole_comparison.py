"""NeuMF and NGCF beside RecBole's, on ML-1M. RecBole needs an environment of its own:

    python -m venv ../recbole-env
    ../recbole-env/bin/pip install torch==2.13.0 recbole==1.2.1 "numpy<2" "scipy<1.13"
    python benchmarks/recbole_comparison.py ../recbole-env/bin/python

One thread each, equal sizes and the same training rows, in CPU seconds, with sampling included. Ours are whole
epochs and fits. RecBole's are extrapolated from a few batches, at its default batch size and at ours.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

import ppnw_lib as ppnw
from ppnw_lib.studies.runs import paper_split
from ppnw_lib.training.devices import one_thread

DATASET, RECBOLE_BATCH = "ml-1m", 2048


def recbole_epochs(
    python: Path, train: ppnw.Interactions, name: str, settings: dict, batches_by_size: dict[int, int]
) -> dict[str, float]:
    """The seconds that an epoch would take at each batch size, under a label that says how it was measured."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "data", "train", "train.inter")
        rows.parent.mkdir(parents=True)
        train.to_frame()[["user_id", "item_id"]].add_suffix(":token").to_csv(rows, sep="\t", index=False)
        printed = subprocess.check_output(
            [python.absolute(), "-W", "ignore", Path(__file__).absolute().with_name("recbole_peer.py")],
            input=json.dumps([name, settings, list(batches_by_size.items())]),
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            text=True,
        )
    answer = json.loads(printed.splitlines()[-1])
    return {
        f"RecBole {answer['version']}, from {run['batches']} batches of {run['size']:,}": run["epoch_seconds"]
        for run in answer["runs"]
    }


def compare_neumf(python: Path) -> None:
    train = paper_split(DATASET).train
    model = ppnw.NeuMF(weighting=ppnw.PPNW(), device="cpu", progress=False)
    # The first epoch, which includes the warm start, is not timed.
    ends = [time.process_time() for _ in model.fit_by_epoch(train)]
    ours, thousands = (ends[-1] - ends[0]) / (len(ends) - 1), len(train) * (1 + model.negatives) / 1e3
    print(f"NeuMF with PPNW, k training pairs/s: ours {thousands / ours:,.0f}")

    settings = {
        "mf_embedding_size": model.factors,
        "mlp_embedding_size": model.widths[0] // 2,
        "mlp_hidden_size": model.widths[1:],
        "dropout_prob": 0.0,
        "train_neg_sample_args": {"distribution": "uniform", "sample_num": model.negatives},
    }
    batches = {RECBOLE_BATCH: 500, model.batch_size * (1 + model.negatives): 30}
    for label, peer in recbole_epochs(python, train, "NeuMF", settings, batches).items():
        print(f"  {label}: {thousands / peer:,.0f} ({peer / ours:.1f}x)")


def compare_ngcf(python: Path) -> None:
    split, model = paper_split(DATASET, "80/20"), ppnw.NGCF(device="cpu", progress=False)
    started = time.process_time()
    model.fit(split.train)
    ours = time.process_time() - started
    recall = ppnw.evaluate({"NGCF": model, "start": model.fitted_start(split.train)}, split, k=20)["recall"]
    print(
        f"NGCF, s for the warm start and {model.epochs} epochs at {model.negatives} negatives: ours {ours:.1f}, "
        f"reaching recall@20 {recall['NGCF']:.3f} (the start alone: {recall['start']:.3f})"
    )

    settings = {"embedding_size": model.factors, "hidden_size_list": [model.factors] * model.layers}
    batches = {RECBOLE_BATCH: 20, model.batch_size: 6}
    for label, peer in recbole_epochs(python, split.train, "NGCF", settings, batches).items():
        print(f"  {label}: {3 * peer:.1f} for 3 epochs at 1 negative ({3 * peer / ours:.1f}x)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", type=Path, help="the Python of the environment that holds RecBole")
    python = parser.parse_args().python
    if not python.is_file():
        parser.error(f"{python} is not a file")
    with one_thread(), threadpool_limits(1):
        compare_neumf(python)
        compare_ngcf(python)
