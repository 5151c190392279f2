"""The usual way to trade accuracy for novelty: a penalty on popular items' scores."""

from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.discovery.baselines.baseline import Baseline
from ppnw_lib.rerankers import Reranker
from ppnw_lib.settings import Bound
from ppnw_lib.weights import Novelty


class PopularityRescaled(Reranker):
    """Penalises any model's scores by each item's number of users n. A negative ``strength`` favours popular items.

    The baselines' scores are amounts of evidence, and become s / n^strength (Steck 2019). Other models' have no
    natural zero, and become s − strength · ln n.
    """

    strength: Annotated[float, Bound(lambda value: abs(value) <= 4, "a number from -4 to 4")] = 0.25

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.rescale(self.model_.score_catalogue(user_idx), self._log_popularity)

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        return self.rescale(self.model_.score_candidates(user_idx, item_idx), self._log_popularity[item_idx])

    def score_histories(self, history: csr_array) -> np.ndarray:
        return self.rescale(self.model_.score_histories(history), self._log_popularity)

    def rescale(self, scores: np.ndarray, log_popularity: np.ndarray) -> np.ndarray:
        penalty = self.strength * log_popularity
        return scores * np.exp(-penalty) if isinstance(self.model, Baseline) else scores - penalty

    @cached_property
    def _log_popularity(self) -> np.ndarray:
        return np.log(Novelty.of(self.train).popularity, dtype=np.float32)
