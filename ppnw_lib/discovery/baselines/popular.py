"""The same list for everyone."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.discovery.baselines.baseline import Baseline


class MostPopular(Baseline):
    """Scores an item by how many users have it."""

    def _fit(self, train: Interactions) -> None:
        self.counts_ = train.positives.sum(0)

    def score_histories(self, history: csr_array) -> np.ndarray:
        return np.tile(self.counts_, (history.shape[0], 1))
