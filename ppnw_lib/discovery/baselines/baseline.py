"""Base of the baselines."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.recommender import Recommender


class Baseline(Recommender):
    """A model that scores any history, known or new, on a scale where 0 means no evidence."""

    def score_histories(self, history: csr_array) -> np.ndarray:
        raise NotImplementedError

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.score_histories(self.train.positives[user_idx])
