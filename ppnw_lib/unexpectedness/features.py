"""Unexpectedness in feature space, as earlier work defines it: a distance between sets of attributes."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from ppnw_lib.data.attributes import WithAttributes
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.errors import DataError
from ppnw_lib.ranking import Block
from ppnw_lib.settings import Share
from ppnw_lib.unexpectedness.hybrid import Hybrid

# A history is padded to whole vector instructions.
_LANES = 16


def feature_distances(
    features: csr_array, histories: csr_array, owners: np.ndarray, item_idx: np.ndarray
) -> np.ndarray:
    """The mean Jaccard distance of each row of ``item_idx`` from the items of the history that ``owners`` names.

    Two items without attributes are at distance 1, and every item is at 0 from an empty history.

    >>> features = csr_array([[1, 1, 0], [0, 1, 1], [0, 0, 1]])
    >>> feature_distances(features, csr_array([[1, 1, 0]]), np.array([0]), np.array([[2]]))
    array([[0.75]], dtype=float32)
    """
    distances = np.zeros(item_idx.shape, np.float32)
    indices = (features.indptr, features.indices, histories.indptr, histories.indices, owners, item_idx)
    _fill(distances, features.shape[1], *(np.require(idx, np.int64, ["C", "W"]) for idx in indices))
    return distances


class FeatureHybrid(Hybrid, WithAttributes):
    """Base of the hybrids whose distance is ``feature_distances``."""

    def _fit(self, train: Interactions) -> None:
        self.item_features_ = self.links(train).item_features
        if self.item_features_.nnz == 0:
            raise DataError(f"{type(self).__name__} needs attributes: a frame of item_id and what describes each item.")
        super()._fit(train)

    def _distances(self, block: Block) -> np.ndarray:
        return feature_distances(self.item_features_, *self._histories(block), self._cells(block))


class FeatureUnexpected(FeatureHybrid):
    """The paper's utility with the distance in feature space in place of the latent one, to compare the two."""

    alpha: Share = 0.1

    def _utility(self, relevance: np.ndarray, block: Block, k: int | None) -> np.ndarray:
        return (1 - self.alpha) * relevance + self.alpha * self._distances(block)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
def _fill(
    distances: np.ndarray,
    n_features: int,
    item_starts: np.ndarray,
    features: np.ndarray,
    history_starts: np.ndarray,
    members: np.ndarray,
    owners: np.ndarray,
    items: np.ndarray,
) -> None:
    zero, one = np.float32(0), np.float32(1)
    # The history's own features get rows of ``holders`` from 1 up. Row 0 stands for all the others.
    row_of = np.zeros(n_features, np.uint32)
    for row, owner in enumerate(owners):
        history = members[history_starts[owner] : history_starts[owner + 1]]
        if len(history) == 0:
            continue
        width, used = -(-len(history) // _LANES) * _LANES, 0
        for member in history:
            for feature in features[item_starts[member] : item_starts[member + 1]]:
                if row_of[feature] == 0:
                    used += 1
                    row_of[feature] = used
        holders = np.zeros((used + 1, width), np.float32)
        sizes, shared = np.zeros(width, np.float32), np.zeros(width, np.float32)
        for place, member in enumerate(history):
            for feature in features[item_starts[member] : item_starts[member + 1]]:
                holders[row_of[feature], place] = 1
                sizes[place] += 1

        for column in range(items.shape[1]):
            first, end = item_starts[items[row, column]], item_starts[items[row, column] + 1]
            for entry in range(first, end):
                held = row_of[features[entry]]
                if held:
                    for place in range(width):
                        shared[place] += holders[held, place]
            size, similarity = max(np.float32(end - first), one), zero
            for place in range(width):
                similarity += shared[place] / (sizes[place] + size - shared[place])
            for place in range(width):
                shared[place] = zero
            distances[row, column] = 1 - similarity / len(history)

        for member in history:
            for feature in features[item_starts[member] : item_starts[member + 1]]:
                row_of[feature] = 0
