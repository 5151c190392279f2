"""HOM-LIN: items as far from the history, in feature space, as the user usually goes."""

from dataclasses import field

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.ranking import Block
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import NonNegative
from ppnw_lib.unexpectedness.features import FeatureHybrid, feature_distances
from ppnw_lib.unexpectedness.predictors import SVD


class HOMLIN(FeatureHybrid):
    """Ranks by rating − lam · |δ − δ*| (Adamopoulos and Tuzhilin 2015); not checked against the original paper.

    δ is the item's mean Jaccard distance from the user's items. The user's preferred level δ* is the mean δ of
    their own items, each measured against the others; it is 0 for a history of one.
    """

    model: Recommender = field(default_factory=SVD, kw_only=False)
    lam: NonNegative = 8

    def _utility(self, relevance: np.ndarray, block: Block, k: int | None) -> np.ndarray:
        histories, owners = self._histories(block)
        distinct, place = np.unique(owners, return_inverse=True)
        preferred = np.array([self._preferred(histories, owner) for owner in distinct], np.float32)[place]
        return relevance - self.lam * np.abs(self._distances(block) - preferred[:, None])

    def _preferred(self, histories: csr_array, owner: int) -> float:
        own = histories.indices[histories.indptr[owner] : histories.indptr[owner + 1]]
        if len(own) < 2:
            return 0.0
        features, alone = self.item_features_, csr_array((np.ones(len(own)), own, [0, len(own)]))
        total = len(own) * feature_distances(features, alone, np.zeros(1, int), own[None]).sum(dtype=float)
        # An item is at 0 from itself, unless it has no attributes.
        from_themselves = np.count_nonzero(features.indptr[own] == features.indptr[own + 1])
        return float(total - from_themselves) / (len(own) * (len(own) - 1))
