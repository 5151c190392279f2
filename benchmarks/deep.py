"""NeuMF and NGCF beside RecBole's, at equal sizes and on the same rows, with sampling included.

Ours are whole epochs and fits. RecBole's are extrapolated from a few batches, at its batch size and at ours.
"""

from collections.abc import Iterator
from typing import Any

import ppnw_lib as ppnw
from benchmarks.peers import PYTHONS, ask
from benchmarks.results import Measure
from benchmarks.timing import seconds
from benchmarks.training import QUIET
from ppnw_lib.experiments.datasets import paper_split

_RECBOLE_BATCH = 2048


def deep(name: str) -> Iterator[Measure]:
    if PYTHONS["RecBole"] is None:
        raise ppnw.DataError("it is only a comparison with RecBole. Pass --recbole PYTHON.")
    yield _neumf(paper_split(name).train)
    yield _ngcf(paper_split(name, "80/20"))


def _neumf(train: ppnw.Interactions) -> Measure:
    model = ppnw.NeuMF(weighting=ppnw.PPNW(), epochs=100, start=ppnw.GMF(epochs=1), **QUIET)
    epochs, thousands = model.fit_by_epoch(train), len(train) * (1 + model.negatives) / 1e3
    next(epochs)  # The first includes the warm start.
    settings = {
        "mf_embedding_size": model.factors,
        "mlp_embedding_size": model.widths[0] // 2,
        "mlp_hidden_size": model.widths[1:],
        "dropout_prob": 0.0,
        "train_neg_sample_args": {"distribution": "uniform", "sample_num": model.negatives},
    }
    batches = {_RECBOLE_BATCH: 500, model.batch_size * (1 + model.negatives): 30}
    peers = {label: thousands / epoch for label, epoch in _recbole_epochs(train, "NeuMF", settings, batches).items()}
    return Measure("Train NeuMF with PPNW", thousands / seconds(next, epochs), "k pairs/s", peers)


def _ngcf(split: ppnw.Split) -> Measure:
    model = ppnw.NGCF(**QUIET)
    ours = seconds(model.fit, split.train)
    recall = ppnw.evaluate({"NGCF": model}, split, k=20).loc["NGCF", "recall"]
    settings = {"embedding_size": model.factors, "hidden_size_list": [model.factors] * model.layers}
    epochs = _recbole_epochs(split.train, "NGCF", settings, {_RECBOLE_BATCH: 20, model.batch_size: 6})
    note = f"ours has a GMF start, {model.epochs} epochs and {model.negatives} negatives; recall@20 {recall:.3f}"
    peers = {label: 3 * epoch for label, epoch in epochs.items()}
    return Measure("Fit NGCF, against three of the peer's epochs", ours, peers=peers, note=note)


def _recbole_epochs(
    train: ppnw.Interactions, model: str, settings: dict[str, Any], batches_by_size: dict[int, int]
) -> dict[str, float]:
    epochs = ask("RecBole", train, model, settings, list(batches_by_size.items()))
    return {f"RecBole, batch {size:,}": epoch for size, epoch in zip(batches_by_size, epochs, strict=True)}
