"""What PPNW does to single users' lists (Table 6). Novelty is on the 0-to-1 scale of Eq. 6."""

from typing import Any

import numpy as np
import pandas as pd

from ppnw_lib.data.datasets import load_movies
from ppnw_lib.evaluation import Estimate
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.datasets import paper_split
from ppnw_lib.experiments.jobs import Job
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count
from ppnw_lib.weights import Novelty

TASTE_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)


class _Comparison(Job):
    """Two models' lists over the whole catalogue, fitted on the leave-one-out split."""

    base: Recommender
    weighted: Recommender
    k: Count = 5

    def _lists(self, cache: Cache, user_idx: np.ndarray) -> dict[str, np.ndarray]:
        train, models = paper_split(self.dataset).train, {"base": self.base, "weighted": self.weighted}
        return {name: cache.fit(model, train).rank(user_idx, self.k).items for name, model in models.items()}


class UserLists(_Comparison):
    """Film titles for one user or, by default, for five from low to high taste for novelty."""

    user_id: str | None = None

    def compute(self, cache: Cache) -> dict[str, Any]:
        train, movies = paper_split(self.dataset).train, load_movies(self.dataset)
        novelty = Novelty.of(train)
        if self.user_id is None:
            user_idx = np.argsort(novelty.taste)[(np.array(TASTE_QUANTILES) * (train.n_users - 1)).astype(int)]
        else:
            user_idx = train.users.require([self.user_id])
        item_novelty, lists = novelty.normalised(novelty.item), self._lists(cache, user_idx)
        titles = (movies["title"] + " (" + movies["year"].astype("string") + ")").fillna("(no title)")

        def described(item_idx: np.ndarray) -> dict[str, Any]:
            return {"titles": titles[train.items.values[item_idx]], "novelty": item_novelty[item_idx]}

        users = [
            {
                "user_id": train.users.text[user],
                "taste": novelty.normalised(novelty.taste[user]),
                # Counts only: the histories themselves may not be redistributed.
                "history": np.histogram(item_novelty[train.positives[[user]].indices], 25, (0, 1))[0],
                **{name: described(items[row]) for name, items in lists.items()},
            }
            for row, user in enumerate(user_idx)
        ]
        return {"users": users}


class GainByTaste(_Comparison):
    """The mean novelty of both lists in each fifth of a seeded sample of users, from low to high taste."""

    max_users: Count = 2000

    def compute(self, cache: Cache) -> dict[str, Any]:
        novelty = Novelty.of(paper_split(self.dataset).train)
        sample = np.random.default_rng(0).permutation(len(novelty.taste))[: self.max_users]
        user_idx = sample[np.argsort(novelty.taste[sample])]
        item_novelty = novelty.normalised(novelty.item)
        users = pd.DataFrame(
            {name: item_novelty[items].mean(1) for name, items in self._lists(cache, user_idx).items()}
        )
        users = users.assign(gain=users["weighted"] - users["base"], taste=novelty.normalised(novelty.taste[user_idx]))
        fifths = [Estimate.of_users(users.iloc[rows]).summary() for rows in np.array_split(np.arange(len(users)), 5)]
        return {"users": len(users), "fifths": fifths}
