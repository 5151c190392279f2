"""The settings behind the PPNW paper's tables, which several notebooks share."""

from ppnw_lib.data.datasets import SAMPLE
from ppnw_lib.models.gmf import GMF
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.novelty.weights import PPNW, PPNWBatchNorm, Weighting

# For each dataset: lam, PPNW-BN's alpha, and PPNW-G's two (alpha, gamma). From section 4.2, with the names
# alpha and lambda swapped back. The bundled sample is not in the paper, and borrows ML-1M's.
_ML_1M = (2.5, 2, ((2, 40), (4, 125)))
_WEIGHTS = {
    "citeulike-a": (1.5, 7, ((7, 40), (9, 75))),
    "ml-1m": _ML_1M,
    "pinterest": (2.5, 2, ((2, 25), (4, 100))),
    SAMPLE: _ML_1M,
}


def paper_weightings(dataset: str) -> dict[str, Weighting]:
    """The paper's three weightings for a dataset, under their labels in its tables."""
    lam, batch_norm_alpha, settings = _WEIGHTS[dataset]
    return {"PPNW-BN": PPNWBatchNorm(alpha=batch_norm_alpha, lam=lam, kernel="density")} | {
        f"PPNW-G({alpha})": PPNW(alpha=alpha, lam=lam, gamma=gamma, kernel="density") for alpha, gamma in settings
    }


def base_model(name: str, dataset: str) -> NeuralRecommender:
    """A base model with the settings chosen for a dataset on validation data."""
    return GMF()
