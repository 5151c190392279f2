"""Unexpectedness in feature space, as earlier work defines it: a distance between sets of attributes."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib._kernels.jaccard import fill_jaccard_distances
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.errors import DataError
from ppnw_lib.ranking import Block
from ppnw_lib.settings import Share
from ppnw_lib.unexpectedness.attributes import WithAttributes
from ppnw_lib.unexpectedness.hybrid import Hybrid


def feature_distances(
    features: csr_array, histories: csr_array, owners: np.ndarray, item_idx: np.ndarray
) -> np.ndarray:
    """The mean Jaccard distance of each item in ``item_idx[r]`` from the items of ``histories[owners[r]]``.

    Two items without attributes are at distance 1, and every item is at 0 from an empty history.

    >>> features = csr_array([[1, 1, 0], [0, 1, 1], [0, 0, 1]])
    >>> feature_distances(features, csr_array([[1, 1, 0]]), np.array([0]), np.array([[2]]))
    array([[0.75]], dtype=float32)
    """
    distances = np.zeros(item_idx.shape, np.float32)
    indices = (features.indptr, features.indices, histories.indptr, histories.indices, owners, item_idx)
    fill_jaccard_distances(distances, features.shape[1], *(np.require(idx, np.int64, ["C", "W"]) for idx in indices))
    return distances


class FeatureHybrid(Hybrid, WithAttributes):
    """Base of the hybrids whose distance is ``feature_distances``."""

    def _fit(self, train: Interactions) -> None:
        self.item_features_ = self.links(train).item_features
        if self.item_features_.nnz == 0:
            raise DataError(f"{type(self).__name__} needs attributes: a frame of item_id and what describes each item.")
        super()._fit(train)

    def _distances(self, block: Block) -> np.ndarray:
        return feature_distances(self.item_features_, *self._histories(block), self._item_idx(block))


class FeatureUnexpected(FeatureHybrid):
    """The paper's utility with the distance in feature space in place of the latent one, to compare the two."""

    alpha: Share = 0.1

    def _utility(self, relevance: np.ndarray, block: Block, k: int | None) -> np.ndarray:
        return (1 - self.alpha) * relevance + self.alpha * self._distances(block)
