"""Fitting: BPR beside its peers, and every other model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy.sparse import csr_matrix

import ppnw_lib as ppnw
from benchmarks.inputs import load, some_users
from benchmarks.peers import ask
from benchmarks.results import Measure
from benchmarks.timing import seconds
from ppnw_lib.evaluation import Protocol
from ppnw_lib.experiments.datasets import paper_split
from ppnw_lib.metrics import per_user

FACTORS = 64
QUIET: dict[str, Any] = {"device": "cpu", "progress": False}
_TRIPLES = 12_000_000
# Each side's quickest way to each hit rate on Citeulike-a, from the search that docs/performance.md describes.
_RACES: dict[float, tuple[dict[str, Any], dict[str, Any]]] = {
    0.88: ({"epochs": 6, "learning_rate": 0.45}, {"iterations": 27, "learning_rate": 0.2, "regularization": 0.02}),
    0.90: ({"epochs": 14, "learning_rate": 0.3}, {"iterations": 64, "learning_rate": 0.2, "regularization": 0.02}),
}
_SEEDS = range(3)


class _Implicit(ppnw.Recommender):
    """implicit's BPR behind our interface, so that one protocol measures both sides."""

    options: dict

    def _fit(self, train: ppnw.Interactions) -> None:
        self.peer_ = implicit_bpr(**self.options)
        self.peer_.fit(csr_matrix(train.positives), show_progress=False)

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.peer_.user_factors[user_idx] @ self.peer_.item_factors.T


def weighted_gmf(**settings: Any) -> ppnw.GMF:
    return ppnw.GMF(factors=FACTORS, weighting=ppnw.PPNW(), **QUIET, **settings)


def implicit_bpr(**settings: Any) -> BayesianPersonalizedRanking:
    return BayesianPersonalizedRanking(FACTORS, num_threads=1, **{"random_state": 0} | settings)


def bpr(name: str) -> Iterator[Measure]:
    """Whole fits of equally many triples, with set-up, sampling and weights included."""
    data, negatives = load(name), weighted_gmf().negatives
    epochs = max(2, round(_TRIPLES / len(data) / negatives))
    # One of a peer's iterations draws one triple for each positive.
    iterations = epochs * negatives
    millions = data.positives.nnz * iterations / 1e6
    ours = seconds(weighted_gmf(epochs=epochs).fit, data)
    implicit = seconds(implicit_bpr(iterations=iterations).fit, csr_matrix(data.positives), show_progress=False)
    cornac = ask("cornac", data, "BPR", {"k": FACTORS, "max_iter": iterations, "seed": 0})
    peers = {"implicit": millions / implicit, "cornac": cornac and millions / cornac}
    yield Measure("Train GMF with PPNW", millions / ours, "M triples/s", peers, f"{epochs} epochs")


def accuracy(name: str) -> Iterator[Measure]:
    """The time to a sampled HR@10 on validation data, as means over three seeds."""
    protocol = Protocol(paper_split(name, on="validation"), sampled_negatives=100)

    def race(models: list[ppnw.Recommender]) -> np.ndarray:
        times = [seconds(model.fit, protocol.split.train) for model in models]
        return np.mean([times, [per_user(protocol.lists(model), protocol)["hr"].mean() for model in models]], axis=1)

    for goal, (our_settings, peer_settings) in _RACES.items():
        ours, our_rate = race([weighted_gmf(seed=seed, **our_settings) for seed in _SEEDS])
        peer, peer_rate = race([_Implicit(options=peer_settings | {"random_state": seed}) for seed in _SEEDS])
        note = f"HR {our_rate:.4f}, and the peer's {peer_rate:.4f}"
        yield Measure(f"Train GMF with PPNW to HR {goal:.2f}", ours, peers={"implicit": peer}, note=note)


def models(name: str) -> Iterator[Measure]:
    data, start = load(name), ppnw.GMF(epochs=1)
    once: dict[str, Any] = {"epochs": 1, "weighting": ppnw.PPNW(), **QUIET}
    trained = [kind(**once) for kind in (ppnw.GMF, ppnw.HOPRec)]
    trained += [kind(start=start, **once) for kind in (ppnw.NeuMF, ppnw.CMN, ppnw.NGCF)]
    for model in trained:
        yield Measure(f"Fit {type(model).__name__} with PPNW, one epoch", seconds(model.fit, data))
        yield list_rate(model, 64 if isinstance(model, ppnw.NeuMF | ppnw.CMN) else 2000)
    for model in (ppnw.MostPopular(), ppnw.EASE(), ppnw.RP3beta(), ppnw.IALS()):
        # cornac inverts an items-by-items matrix of doubles, which takes minutes on a larger catalogue.
        has_peer = isinstance(model, ppnw.EASE) and data.n_items < 5000
        peers = {"cornac": ask("cornac", data, "EASE", {"posB": False})} if has_peer else {}
        yield Measure(f"Fit {type(model).__name__}", seconds(model.fit, data), peers=peers)
        yield list_rate(model, 2000)


def list_rate(model: ppnw.Recommender, count: int, name: str = "", **peers: float) -> Measure:
    """Whole-catalogue top-10 lists, for a sample of users."""
    users = model.train.users.values[some_users(model.train, count)]
    rate = len(users) / seconds(model.recommend, users)
    return Measure(f"Top 10 from {name or type(model).__name__}", rate, "lists/s", peers, f"{len(users):,} users")
