"""Random lists: what a model must beat to count as a ranker."""

import numpy as np

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Whole


class Random(Recommender):
    """Uniform random scores. A user's scores depend on the seed, and not on who else is scored with them."""

    seed: Whole = 0

    def _fit(self, train: Interactions) -> None:
        pass

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        scores = np.empty((len(user_idx), self.train.n_items))
        for row, user in zip(scores, user_idx, strict=True):
            np.random.default_rng([self.seed, user]).random(out=row)
        return scores
