"""The settings behind the PPNW paper's tables, which several notebooks share."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from ppnw_lib.data.datasets import SAMPLE
from ppnw_lib.experiments.runs import Run
from ppnw_lib.experiments.tables.published import published
from ppnw_lib.models.cmn import CMN
from ppnw_lib.models.gmf import GMF
from ppnw_lib.models.hoprec import HOPRec
from ppnw_lib.models.neumf import NeuMF
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.models.ngcf import NGCF
from ppnw_lib.training.losses import AllRank
from ppnw_lib.weights import PPNW, PPNWBatchNorm, Weighting

MODELS: dict[str, type[NeuralRecommender]] = {"GMF": GMF, "NeuMF": NeuMF, "CMN": CMN, "HOP-Rec": HOPRec, "NGCF": NGCF}
GRAPH_MODELS = ("HOP-Rec", "NGCF")

# Where validation data prefers something other than a class's defaults. docs/reproduction.md has the search.
_TUNED: dict[tuple[str, str], dict[str, Any]] = {
    ("GMF", "citeulike-a"): {"epochs": 60},
    ("NeuMF", "citeulike-a"): {"epochs": 10, "start": GMF(epochs=100, regularization=0.02)},
    ("CMN", "citeulike-a"): {"epochs": 2, "learning_rate": 0.002, "start": GMF(epochs=60)},
    ("NGCF", "citeulike-a"): {"epochs": 60, "learning_rate": 0.01, "regularization": 0.003},
    ("HOP-Rec", "citeulike-a"): {"epochs": 100, "orders": 3},
    ("HOP-Rec", "ml-1m"): {"epochs": 15},
    # Not tuned: the quick run only has to show that every model trains.
    ("NGCF", SAMPLE): {"epochs": 5, "start": GMF()},
}
_TUNED_ALLRANK: dict[str, dict[str, Any]] = {"citeulike-a": {"epochs": 40}, "pinterest": {"epochs": 6}}

# For each dataset: lam, PPNW-BN's alpha, and PPNW-G's two (alpha, gamma). From section 4.2, with the names
# alpha and lambda swapped back. The bundled sample is not in the paper: it borrows ML-1M's
# settings, with the gamma that the paper's own rule gives.
_WEIGHTS = {
    "citeulike-a": (1.5, 7, ((7, 40), (9, 75))),
    "ml-1m": (2.5, 2, ((2, 40), (4, 125))),
    "pinterest": (2.5, 2, ((2, 25), (4, 100))),
    SAMPLE: (2.5, 2, ((2, 12), (4, 12))),
}


def paper_weightings(dataset: str) -> dict[str, Weighting]:
    """The paper's three weightings for a dataset, under their labels in its tables."""
    lam, batch_norm_alpha, settings = _WEIGHTS[dataset]
    return {"PPNW-BN": PPNWBatchNorm(alpha=batch_norm_alpha, lam=lam, kernel="density")} | {
        f"PPNW-G({alpha})": PPNW(alpha=alpha, lam=lam, gamma=gamma, kernel="density") for alpha, gamma in settings
    }


def first_gamma_setting(dataset: str) -> str:
    """The label of the first PPNW-G setting, which the paper's sweeps start from."""
    return list(paper_weightings(dataset))[1]


def base_model(name: str, dataset: str) -> NeuralRecommender:
    """A base model with the settings chosen for a dataset on validation data."""
    model: NeuralRecommender = MODELS[name](**_TUNED.get((name, dataset), {}))
    return model


def allrank_model(name: str, dataset: str) -> NeuralRecommender:
    """GMF or CMN under the AllRank loss, whose smaller scale needs settings of its own."""
    gmf = GMF(loss=AllRank(), **_TUNED_ALLRANK.get(dataset, {"epochs": 10}))
    return gmf if name == "GMF" else base_model(name, dataset).but(loss=AllRank(), start=gmf)


def pairs(table: int, datasets: Sequence[str]) -> list[tuple[str, str]]:
    """Each (dataset, model) of one of the paper's tables. If it has none of ``datasets``, they stand in."""
    rows = published(table)
    chosen = [name for name in datasets if name in set(rows["dataset"])] or datasets
    return list(product(chosen, rows["model"].unique()))


def ppnw_runs(name: str, dataset: str) -> dict[tuple[str, str, str], Run]:
    """A base model and its three weighted variants under the paper's protocol, by (dataset, model, method)."""
    base = base_model(name, dataset)
    run = Run(dataset=dataset, model=base)
    if name in GRAPH_MODELS:
        run = run.but(split="80/20", k=20, sampled_negatives=None)
    return {(dataset, name, "base"): run} | {
        (dataset, name, method): run.but(model=base.but(weighting=weighting), baseline=base)
        for method, weighting in paper_weightings(dataset).items()
    }
