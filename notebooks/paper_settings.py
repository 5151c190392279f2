"""The settings behind the PPNW paper's tables, and the one place to add a weighting, model or dataset.

After an edit, restart the kernel. docs/extending.md has examples.
"""

from collections.abc import Callable, Sequence
from typing import Any

import ppnw_lib as ppnw
from ppnw_lib.data.datasets import LOADERS, SAMPLE
from ppnw_lib.experiments.runs import Run

# ---- Add yours here, under the name that tables and figures should show. -------------------------------------------

#: Each is tried on every model that takes a weighting.
ADDED_WEIGHTINGS: dict[str, ppnw.Weighting] = {}
#: Each joins Tables 3 and 4 and the frontier.
ADDED_MODELS: dict[str, ppnw.Recommender] = {}
#: Each is a function that returns the rows.
ADDED_DATASETS: dict[str, Callable[[], ppnw.Interactions]] = {}

# ---- The paper's. --------------------------------------------------------------------------------------------------

MODELS: dict[str, type[ppnw.NeuralRecommender]] = {
    "GMF": ppnw.GMF,
    "NeuMF": ppnw.NeuMF,
    "CMN": ppnw.CMN,
    "HOP-Rec": ppnw.HOPRec,
    "NGCF": ppnw.NGCF,
}
# Where the paper's model is not the class's default. It mentions no pre-training of NeuMF.
AS_PUBLISHED: dict[str, dict[str, Any]] = {"NeuMF": {"start": None}}
DATASETS = ["citeulike-a", "ml-1m", "pinterest"]
TABLE_MODELS = {3: ["GMF", "NeuMF", "CMN"], 4: ["HOP-Rec", "NGCF"], 5: ["GMF", "CMN"]}
TABLE_DATASETS = {3: DATASETS, 4: ["citeulike-a", "ml-1m"], 5: ["citeulike-a", "pinterest"]}

# Where validation data prefers something other than a class's defaults. docs/reproduction.md has the search.
TUNED: dict[tuple[str, str], dict[str, Any]] = {
    ("GMF", "citeulike-a"): {"epochs": 60},
    ("NeuMF", "citeulike-a"): {"epochs": 40, "learning_rate": 0.08, "regularization": 0.025},
    ("NeuMF", "ml-1m"): {"epochs": 16, "learning_rate": 0.03},
    ("NeuMF", "pinterest"): {"epochs": 8, "learning_rate": 0.06, "regularization": 0.01},
    ("CMN", "citeulike-a"): {"start": ppnw.GMF(epochs=60)},
    ("CMN", "ml-1m"): {"epochs": 2, "learning_rate": 0.005},
    ("CMN", "pinterest"): {"epochs": 2},
    ("NGCF", "citeulike-a"): {"epochs": 60, "learning_rate": 0.01, "regularization": 0.003},
    ("HOP-Rec", "citeulike-a"): {"epochs": 100, "orders": 3},
    ("HOP-Rec", "ml-1m"): {"epochs": 15},
    # Not tuned: the quick run only has to show that every model trains.
    ("NeuMF", SAMPLE): {"epochs": 2, "learning_rate": 0.05},
    ("CMN", SAMPLE): {"epochs": 1, "learning_rate": 0.01, "neighbours": 4},
    ("HOP-Rec", SAMPLE): {"epochs": 8},
    ("NGCF", SAMPLE): {"epochs": 2, "start": ppnw.GMF()},
}
ALLRANK_EPOCHS = {"citeulike-a": 40, "pinterest": 6}
ALLRANK_CMN: dict[str, dict[str, Any]] = {"pinterest": {"epochs": 1, "learning_rate": 0.015}}

# For each dataset: lam, PPNW-BN's alpha, and PPNW-G's two (alpha, gamma). From section 4.2, with the names alpha and
# lambda swapped back. A dataset that is not in the paper borrows ML-1M's, with the gamma that the paper's rule gives.
WEIGHTS: dict[str, tuple[float, int, Any]] = {
    "citeulike-a": (1.5, 7, ((7, 40), (9, 75))),
    "ml-1m": (2.5, 2, ((2, 40), (4, 125))),
    "pinterest": (2.5, 2, ((2, 25), (4, 100))),
    SAMPLE: (2.5, 2, ((2, 12), (4, 12))),
}
OTHER_WEIGHTS = (2.5, 2, ((2, "auto"), (4, "auto")))


def paper_weightings(dataset: str) -> dict[str, ppnw.Weighting]:
    """The paper's three weightings for a dataset, under their labels in its tables."""
    lam, batch_norm_alpha, settings = WEIGHTS.get(dataset, OTHER_WEIGHTS)
    return {"PPNW-BN": ppnw.PPNWBatchNorm(alpha=batch_norm_alpha, lam=lam, kernel="density")} | {
        f"PPNW-G({alpha})": ppnw.PPNW(alpha=alpha, lam=lam, gamma=gamma, kernel="density") for alpha, gamma in settings
    }


def first_gamma_setting(dataset: str) -> str:
    """The label of the first PPNW-G setting, which the paper's sweeps start from."""
    return list(paper_weightings(dataset))[1]


def base_model(name: str, dataset: str) -> Any:
    """One of the paper's models or an added one, with the settings chosen for a dataset."""
    model = ADDED_MODELS[name] if name in ADDED_MODELS else MODELS[name](**AS_PUBLISHED.get(name, {}))
    return model.but(**TUNED.get((name, dataset), {}))


def allrank_model(name: str, dataset: str) -> Any:
    """GMF or CMN under the AllRank loss, whose smaller scale needs settings of its own."""
    gmf = ppnw.GMF(loss=ppnw.AllRank(), epochs=ALLRANK_EPOCHS.get(dataset, 10))
    cmn = base_model("CMN", dataset).but(loss=ppnw.AllRank(), start=gmf, **ALLRANK_CMN.get(dataset, {}))
    return gmf if name == "GMF" else cmn


def base_runs(table: int, datasets: Sequence[str]) -> dict[tuple[str, str], Run]:
    """The unweighted runs of Table 3, 4 or 5 under its protocol, by dataset and model.

    A dataset of the paper that this table lacks is left out, unless that would leave none.
    """
    chosen = [name for name in datasets if name in TABLE_DATASETS[table] or name not in DATASETS] or datasets
    models = [*TABLE_MODELS[table], *(ADDED_MODELS if table != 5 else ())]
    protocol: dict[str, Any] = {"split": "80/20", "k": 20, "sampled_negatives": None} if table == 4 else {}
    return {
        (dataset, model): Run(dataset=dataset, model=base_model(model, dataset), **protocol)
        for dataset in chosen
        for model in models
    }


def weighted_runs(base: Run) -> dict[str, Run]:
    """The same run under each weighting, to be compared with ``base``."""
    weightings = paper_weightings(base.dataset) | ADDED_WEIGHTINGS if hasattr(base.model, "weighting") else {}
    return {
        method: base.but(model=base.model.but(weighting=weighting), baseline=base.model)
        for method, weighting in weightings.items()
    }


def table_runs(table: int, datasets: Sequence[str]) -> dict[tuple[str, str, str], Run]:
    """A table's base and weighted runs, by dataset, model and method."""
    return {
        (dataset, model, method): run
        for (dataset, model), base in base_runs(table, datasets).items()
        for method, run in ({"base": base} | weighted_runs(base)).items()
    }


def without_additions(rows: Any) -> Any:
    """The rows of a table that the paper's claims are about."""
    return rows[~rows["model"].isin(ADDED_MODELS) & ~rows["method"].isin(ADDED_WEIGHTINGS)]


for name in (*ADDED_WEIGHTINGS, *ADDED_MODELS, *ADDED_DATASETS):
    if name in (*MODELS, *DATASETS, SAMPLE, "base", "PRA") or name.startswith(("PPNW-", "5D-", "AllRank")):
        raise ValueError(f"{name!r} in paper_settings.py would be mistaken for one of the paper's. Rename it.")
LOADERS.update(ADDED_DATASETS)
