"""Choosing the weight of unexpectedness by Bayesian optimisation, on validation data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.splits import holdout
from ppnw_lib.evaluation import Protocol
from ppnw_lib.metrics import list_mean, per_user
from ppnw_lib.recommender import Recommender, fit_part
from ppnw_lib.settings import Count, Share, Whole, checked
from ppnw_lib.unexpectedness.embedding import NetworkEmbedding
from ppnw_lib.unexpectedness.evaluation import RELEVANT, with_relevant_test
from ppnw_lib.unexpectedness.extras import extra
from ppnw_lib.unexpectedness.keeping import keeping_distances, keeping_scores
from ppnw_lib.unexpectedness.utility import Unexpected

# Measured before the Gaussian processes take over.
_FIRST_ALPHAS = (0.1, 0.3, 0.7)


@dataclass(frozen=True)
class AlphaSearch:
    #: With the chosen ``alpha``, fitted on all the data that was given.
    model: Unexpected
    #: Each ``alpha`` tried, 0 first, with its validation ``recall`` and ``unexpectedness``, and ``within_budget``.
    trials: pd.DataFrame


def tune_unexpectedness(
    model: Recommender,
    train: Interactions,
    *,
    embedding: NetworkEmbedding | None = None,
    max_recall_loss: float = 0.02,
    k: int = 10,
    relevant: float = RELEVANT,
    trials: int = 8,
    seed: int = 0,
) -> AlphaSearch:
    """``Unexpected(model)`` with the alpha of the most unexpected lists within ``max_recall_loss`` of its recall.

    A fifth of each user's rows in ``train`` is held out, and copies of the model and the embedding are fitted on
    the rest. Recall@k is over the whole catalogue, of the rows rated ``relevant`` or more, or of all held-out rows
    if there are no ratings. Gaussian processes for unexpectedness and for the loss of recall propose each alpha.
    If the model finds no held-out item at all, no loss can be measured, and alpha stays 0.
    Given an ``Unexpected``, this chooses that model's own alpha anew.
    """
    if isinstance(model, Unexpected):
        embedding, model = embedding or model.embedding, model.model
    hybrid = Unexpected(model, embedding=embedding or NetworkEmbedding())
    checked("max_recall_loss", max_recall_loss, Share)
    checked("trials", trials, Count)
    split = holdout(train, seed=checked("seed", seed, Whole))
    validation = Protocol(split if train.rating is None else with_relevant_test(split, relevant), k=k)
    alpha, tried = search_alpha(hybrid, validation, max_recall_loss, trials, seed)
    return AlphaSearch(hybrid.but(alpha=alpha).fit(train), tried)


def search_alpha(
    hybrid: Unexpected, validation: Protocol, max_recall_loss: float, trials: int, seed: int
) -> tuple[float, pd.DataFrame]:
    """The chosen alpha and the trials, on a given validation set. Parts already fitted on its rows are reused."""
    train = validation.split.train
    model, embedding = (
        keeping_scores(fit_part(hybrid.model, train)),
        keeping_distances(fit_part(hybrid.embedding, train)),
    )

    @cache
    def measure(alpha: float) -> dict[str, float]:
        items = validation.lists(Unexpected(model, alpha=alpha, embedding=embedding).fit(train))
        unexpectedness = np.nan_to_num(list_mean(embedding.unexpectedness_of(validation.users, items), items))
        recall = per_user(items, validation)["recall"]
        return {"alpha": alpha, "recall": recall.mean(), "unexpectedness": unexpectedness.mean()}

    base = measure(0.0)
    least_recall = (1 - max_recall_loss) * base["recall"]
    points = _optimise(measure, base["recall"], least_recall, trials, seed) if base["recall"] > 0 else [base]
    tried = pd.DataFrame(points).assign(within_budget=lambda frame: frame["recall"] >= least_recall)
    best = tried.sort_values("alpha").query("within_budget")["unexpectedness"].idxmax()
    return float(tried.loc[best, "alpha"]), tried


def _optimise(
    measure: Callable[[float], dict[str, float]], base_recall: float, least_recall: float, trials: int, seed: int
) -> list[dict[str, float]]:
    optuna, points = extra("optuna"), []
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=1 + len(_FIRST_ALPHAS))
        study = optuna.create_study(direction="maximize", sampler=sampler)
        # Alpha 0 is measured already, and gives the search a point that is within the budget.
        for alpha in (0.0, *_FIRST_ALPHAS):
            study.enqueue_trial({"alpha": alpha})
        for _ in range(1 + trials):
            trial = study.ask()
            points.append(measure(trial.suggest_float("alpha", 0, 1)))
            trial.set_constraint("recall", (least_recall - points[-1]["recall"]) / base_recall)
            study.tell(trial, points[-1]["unexpectedness"])
    finally:
        optuna.logging.set_verbosity(verbosity)
    return points
