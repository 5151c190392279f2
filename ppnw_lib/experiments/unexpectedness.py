"""The jobs behind the unexpectedness paper's tables and pictures."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ppnw_lib.data.splits import Split, k_fold
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.jobs import Job, dataset
from ppnw_lib.ranking import EMPTY
from ppnw_lib.recommender import Recommender, fit_part
from ppnw_lib.rerankers import Reranker
from ppnw_lib.settings import Count, Share, Whole
from ppnw_lib.unexpectedness.attributes import WithAttributes
from ppnw_lib.unexpectedness.embedding import NetworkEmbedding
from ppnw_lib.unexpectedness.evaluation import PROTOCOLS, Among, evaluate_ratings
from ppnw_lib.unexpectedness.features import feature_distances
from ppnw_lib.unexpectedness.search import tune_unexpectedness
from ppnw_lib.unexpectedness.utility import Unexpected

FOLDS = 5
# How many items stand for the catalogue in a picture.
_BACKGROUND = 800


@lru_cache(maxsize=2)
def _folds(name: str, seed: int) -> list[Split]:
    return k_fold(dataset(name), folds=FOLDS, seed=seed)


class NetworkSize(Job):
    """Table 1: the size of a dataset and of its network."""

    def compute(self, cache: Cache) -> dict[str, Any]:
        data = dataset(self.dataset)
        links = WithAttributes(attributes=self.dataset).links(data)
        return {
            "ratings": len(data),
            "users": data.n_users,
            "items": data.n_items,
            "entities": links.item_entities.shape[1],
            "entity_links": links.user_entities.nnz + links.item_entities.nnz,
            "friendships": links.friends.nnz // 2,
        }


class OnFold(Job):
    """A job on one fold of the cross-validation, measured in one latent space."""

    model: Recommender
    embedding: NetworkEmbedding
    fold: Whole = 0
    k: Count = 10
    seed: Whole = 0

    def split(self) -> Split:
        return _folds(self.dataset, self.seed)[self.fold]


class FoldRun(OnFold):
    """Every metric of ``model``, a row for each protocol.

    With ``alpha_trials``, it is those of ``Unexpected(model)``, with alpha chosen inside the fold's training rows.
    """

    alpha_trials: Count | None = None
    protocols: tuple[Among, ...] = PROTOCOLS

    def compute(self, cache: Cache) -> dict[str, Any]:
        split, searched = self.split(), {}
        model: Recommender
        if self.alpha_trials:
            search = tune_unexpectedness(
                self.model, split.train, embedding=self.embedding, k=self.k, trials=self.alpha_trials, seed=self.seed
            )
            model, searched = search.model, {"alpha": search.model.alpha, "trials": search.trials}
        elif isinstance(self.model, Reranker):  # Its parts are cached, and a copy of them with it would only be bulk.
            model = self.model.but().fit(split.train)
        else:
            model = fit_part(self.model, split.train)
        rows = evaluate_ratings({"": model}, split, self.k, protocols=self.protocols, embedding=self.embedding)
        return {"rows": rows.droplevel("model").reset_index()} | searched


class UserHull(OnFold):
    """One user's items, their lists with and without unexpectedness, and a sample of the other items.

    The user is the first who has ``history`` training items, or the nearest number. ``x`` and ``y`` are the item
    vectors' first two principal components.
    """

    alpha: Share
    history: Count = 15

    def compute(self, cache: Cache) -> dict[str, Any]:
        train = self.split().train
        hybrid = Unexpected(self.model, alpha=self.alpha, embedding=self.embedding).fit(train)
        user = np.abs(np.diff(train.positives.indptr) - self.history).argmin(keepdims=True)
        before, after = (model.rank(user, self.k).items[0] for model in (hybrid.model_, hybrid))
        sample = np.random.default_rng(self.seed).permutation(train.n_items)[:_BACKGROUND]
        groups = {"history": train.positives[user].indices, "base": before, "unexpected": after, "other": sample}
        items = np.setdiff1d(np.concatenate(list(groups.values())), EMPTY)

        embedding = hybrid.embedding_
        centred = embedding.space.vectors
        variances, axes = np.linalg.eigh(centred.T @ centred)
        x, y = (centred[items] @ axes[:, [-1, -2]]).T
        measures = {
            "rating": hybrid.model_.score_candidates(user, items[None])[0],
            "unexpectedness": embedding.unexpectedness_of(user, items[None])[0],
            "feature_distance": feature_distances(embedding.item_features_, train.positives, user, items[None])[0],
        }
        roles = {name: np.isin(items, groups[name]) for name in ("history", "base", "unexpected")}
        return {
            "user_id": train.users.values[user[0]],
            "variance_shown": variances[-2:].sum() / variances.sum(),
            "items": pd.DataFrame({"x": x, "y": y} | measures | roles),
        }
