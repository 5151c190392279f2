"""Making lists, re-ranking them and evaluating them."""

from collections.abc import Iterator

import numpy as np
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.evaluation import ranking_metrics_at_k
from scipy.sparse import csr_matrix

import ppnw_lib as ppnw
from benchmarks.inputs import load
from benchmarks.results import Measure
from benchmarks.timing import seconds
from benchmarks.training import implicit_bpr, list_rate, weighted_gmf
from ppnw_lib.evaluation import Protocol

_EPOCHS = 5


def recommend(name: str) -> Iterator[Measure]:
    """Ours takes ids and returns a frame of them. The peer takes indices and returns arrays."""
    data = load(name)
    model, seen = weighted_gmf(epochs=_EPOCHS).fit(data), csr_matrix(data.seen)
    peer = _with_vectors_of(model)
    everyone = seconds(peer.recommend, np.arange(data.n_users), seen)
    yield Measure("Top 10 for every user", seconds(model.recommend), peers={"implicit": everyone})
    one = 1e3 * seconds(lambda: peer.recommend(0, seen[0]))
    yield Measure("Top 10 for one user", 1e3 * seconds(model.recommend, data.users.values[:1]), "ms", {"implicit": one})


def rerank(name: str) -> Iterator[Measure]:
    data = load(name)
    base = weighted_gmf(epochs=_EPOCHS).fit(data)
    rerankers = {
        "PRA": ppnw.PRA(base),
        "5D-Pop": ppnw.FiveD(base),
        "5D-RR_ACC": ppnw.FiveD(base, variant="rr_acc"),
        "PopularityRescaled": ppnw.PopularityRescaled(base),
        "CalibratedSelection": ppnw.CalibratedSelection(base),
    }
    for label, model in rerankers.items():
        yield Measure(f"Fit {label} over a fitted GMF", seconds(model.fit, data))
        yield list_rate(model, 2000, label)


def evaluate(name: str) -> Iterator[Measure]:
    split = ppnw.leave_one_out(load(name))
    models = {"GMF": weighted_gmf(epochs=_EPOCHS).fit(split.train)}
    protocol = Protocol(split)
    rows, columns = protocol.relevant.nonzero()
    test = csr_matrix((np.ones(len(rows)), (protocol.users[rows], columns)), split.train.seen.shape)
    arguments = _with_vectors_of(models["GMF"]), csr_matrix(split.train.seen), test
    peers = {"implicit": seconds(ranking_metrics_at_k, *arguments, show_progress=False, num_threads=1)}
    yield Measure("Evaluate over the whole catalogue", seconds(ppnw.evaluate, models, split), peers=peers)
    yield Measure("Evaluate among 100 sampled negatives", seconds(ppnw.evaluate, models, split, sampled_negatives=100))
    yield Measure("Evaluate over the catalogue, with intervals", seconds(ppnw.evaluate, models, split, intervals=True))


def _with_vectors_of(model: ppnw.GMF) -> BayesianPersonalizedRanking:
    """implicit's model with our vectors, so that both sides rank the same scores."""
    peer, network = implicit_bpr(), model.network
    peer.user_factors = (network.user_factors * network.output).detach().numpy()
    peer.item_factors = network.item_factors.detach().numpy()
    return peer
