"""The grids that notebook 10 climbs, and where its climbs ended."""

import paper_settings as paper
import ppnw_lib as ppnw
from extra_methods import LightGCN
from frontier_tuning import HALVES
from ppnw_lib.data.datasets import SAMPLE

GRIDS: dict[str, dict[str, list[float]]] = {
    "EASE": {"regularization": [0.5, 1.5, 5, 15, 50, 150, 500, 1500, 5000, 15_000, 50_000, 150_000]},
    "RP3beta": {
        "beta": [0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.05, 1.2],
        "alpha": [0, 0.5, 1, 1.5, 2, 2.5],
        "neighbours": [10, 30, 100, 300, 800, 2400, 7200],
    },
    "iALS": {
        "regularization": [0.1, 0.3, 1, 3, 10, 30, 80, 160, 300, 600, 1200, 2400],
        "alpha": [0.5, 1, 2, 5, 10, 25, 50, 100, 200, 400, 800, 1600],
        "factors": [16, 32, 64, 128, 256, 512],
    },
    "LightGCN": {"regularization": [0, 1e-4, 1e-3, 0.01, 0.1], "layers": [0, 1, 2, 3, 4, 6, 8, 12]},
}
#: Each is 120 to 160 steps, but for the sample's. They are limited by cost, and not tuned.
LIGHTGCN_EPOCHS = {"citeulike-a": 40, "ml-1m": 10, "pinterest": 8, SAMPLE: 8}
#: Where the climbs begin on a dataset that ``FOUND`` lacks.
FIRST_GUESSES: dict[str, ppnw.Recommender] = {
    "EASE": ppnw.EASE(),
    "RP3beta": ppnw.RP3beta(beta=0.45, neighbours=800),
    "iALS": ppnw.IALS(factors=32, regularization=30, alpha=5),
    "LightGCN": LightGCN(regularization=1e-3, layers=2),
    "Most popular": ppnw.MostPopular(),
}
#: Values in the order of the grid: those for each half of the users, chosen on the other, or one set for both.
FOUND: dict[tuple[str, str], dict[str, list[tuple[float, ...]]]] = {
    ("citeulike-a", "sampled"): {
        "EASE": [(500,)],
        "RP3beta": [(0.3, 0.5, 800), (0.45, 0.5, 800)],
        "iALS": [(300, 100, 256)],
        "LightGCN": [(1e-3, 3)],
    },
    ("citeulike-a", "whole catalogue"): {
        "EASE": [(15,)],
        "RP3beta": [(0.45, 0.5, 300), (0.3, 0.5, 800)],
        "iALS": [(10, 100, 512), (10, 50, 512)],
        "LightGCN": [(0, 2), (1e-3, 2)],
    },
    ("ml-1m", "sampled"): {
        "EASE": [(1500,)],
        "RP3beta": [(0.75, 1.5, 2400)],
        "iALS": [(30, 5, 128), (30, 2, 128)],
        "LightGCN": [(1e-4, 2)],
    },
    ("ml-1m", "whole catalogue"): {
        "EASE": [(500,)],
        "RP3beta": [(0.6, 0.5, 2400), (0.6, 0.5, 800)],
        "iALS": [(10, 1, 128), (30, 2, 256)],
        "LightGCN": [(1e-3, 1)],
    },
    ("pinterest", "sampled"): {
        "EASE": [(5000,)],
        "RP3beta": [(0.45, 0.5, 800), (0.45, 1, 800)],
        "iALS": [(300, 50, 64), (300, 50, 128)],
        "LightGCN": [(1e-3, 2)],
    },
    ("pinterest", "whole catalogue"): {
        "EASE": [(150,)],
        "RP3beta": [(0.6, 0.5, 300), (0.45, 0.5, 2400)],
        "iALS": [(160, 100, 512), (160, 25, 256)],
        "LightGCN": [(1e-3, 2)],
    },
}


def starting_models(dataset: str, protocol: str) -> dict[str, list[ppnw.Recommender]]:
    """Each model for each half: where its last climb ended, if it has been climbed on this dataset."""
    models = dict(FIRST_GUESSES)
    if dataset in LIGHTGCN_EPOCHS:
        models["LightGCN"] = models["LightGCN"].but(epochs=LIGHTGCN_EPOCHS[dataset])
    own = {name: paper.base_model(name, dataset) for name in ("GMF", *paper.ADDED_MODELS)}
    starts = {name: [model, model] for name, model in (models | own).items()}
    for name, values in FOUND.get((dataset, protocol), {}).items():
        if name not in own:
            changes = (dict(zip(GRIDS[name], values[-half], strict=True)) for half in HALVES)
            starts[name] = [models[name].but(**settings) for settings in changes]
    return starts
