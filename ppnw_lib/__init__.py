"""Recommending beyond the popular. Each public name loads on first use, so importing is quick."""

import gc
from importlib import import_module
from typing import Any

# Saved models and run records name their classes by these keys, so a released key is never renamed.
_MODULE_OF = {
    "DataError": "errors",
    "DataWarning": "errors",
    "NotFittedError": "errors",
    "Interactions": "data.interactions",
    "read_interactions": "data.reading",
    "load_attributes": "data.attributes",
    "load_dataset": "data.datasets",
    "Split": "data.splits",
    "holdout": "data.splits",
    "k_fold": "data.splits",
    "leave_one_out": "data.splits",
    "split_by_time": "data.splits",
    "published_split": "data.datasets",
    "Novelty": "weights",
    "PPNW": "weights",
    "PPNWBatchNorm": "weights",
    "Weighting": "weights",
    "AllRank": "training.losses",
    "BPR": "training.losses",
    "GradedBPR": "training.losses",
    "SquaredBPR": "training.losses",
    "Recommender": "recommender",
    "load": "recommender",
    "Network": "training.network",
    "NeuralRecommender": "models.neural",
    "GMF": "models.gmf",
    "NeuMF": "models.neumf",
    "CMN": "models.cmn",
    "HOPRec": "models.hoprec",
    "NGCF": "models.ngcf",
    "MostPopular": "discovery.baselines.popular",
    "EASE": "discovery.baselines.ease",
    "RP3beta": "discovery.baselines.rp3beta",
    "IALS": "discovery.baselines.ials",
    "Reranker": "rerankers",
    "PRA": "rerankers",
    "FiveD": "rerankers",
    "PopularityRescaled": "discovery.baselines.rescaled",
    "CalibratedSelection": "discovery.calibrated.selection",
    "hull_distance": "unexpectedness.hull",
    "NetworkEmbedding": "unexpectedness.embedding",
    "Unexpected": "unexpectedness.utility",
    "BiasOnly": "unexpectedness.predictors",
    "KNN": "unexpectedness.predictors",
    "SVD": "unexpectedness.predictors",
    "CoClustering": "unexpectedness.predictors",
    "NMF": "unexpectedness.predictors",
    "FM": "unexpectedness.fm",
    "SPR": "unexpectedness.baselines.spr",
    "Auralist": "unexpectedness.baselines.auralist",
    "HOMLIN": "unexpectedness.baselines.homlin",
    "DPP": "unexpectedness.baselines.dpp",
    "Random": "unexpectedness.baselines.random",
    "evaluate": "evaluation",
    "evaluate_ratings": "unexpectedness.evaluation",
    "tune_unexpectedness": "unexpectedness.search",
    "NovelRecommender": "discovery.novel",
}

__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # torch, pandas and numba make many objects and no garbage as they load. Looking for some takes a fifth of the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    finally:
        if was_collecting:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
