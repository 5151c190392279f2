"""Diverse lists by fast greedy inference in a determinantal point process."""

from dataclasses import field
from functools import cached_property
from typing import Annotated

import numpy as np

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.ranking import EMPTY, Block, row_slices
from ppnw_lib.recommender import Recommender, fit_part
from ppnw_lib.rerankers import Reranker, scores_by_place
from ppnw_lib.settings import Bound, Count
from ppnw_lib.unexpectedness.embedding import NetworkEmbedding, unit_rows
from ppnw_lib.unexpectedness.predictors import SVD

# An item with less than this share of its similarity vector left unexplained adds nothing to the list.
_EXHAUSTED = 1e-10


class DPP(Reranker):
    """Greedily maximises det(g_i S_ij g_j) over the list (Chen, Zhang and Zhou 2018).

    The steps follow the authors' code; the kernel is not checked against the original paper. S is (1 + cosine) / 2
    of the items' network vectors, and g = exp(theta · r / (2 (1 − theta))), where r is the model's score scaled
    from 0 to 1 over the user's best ``shortlist`` items. A listed item's score only says its place.
    """

    scores_decide_lists = False

    model: Recommender = field(default_factory=SVD, kw_only=False)
    theta: Annotated[float, Bound(lambda value: 0 <= value < 1, "a number from 0 up to, but not, 1")] = 0.7
    shortlist: Count = 100
    embedding: NetworkEmbedding = field(default_factory=NetworkEmbedding)

    def _fit(self, train: Interactions) -> None:
        super()._fit(train)
        self.item_vectors_ = fit_part(self.embedding, train).item_vectors_

    def score_block(self, block: Block, k: int) -> np.ndarray:
        depth = min(max(k, self.shortlist), block.eligible.shape[1])
        base = np.asarray(self.model_.score_block(block, depth))
        columns = block.top(base, depth)
        relevance, items = np.take_along_axis(base, columns, 1), block.items_at(columns)
        relevance = np.where(columns == EMPTY, relevance[:, :1], relevance)
        relevance = relevance - relevance.min(1, keepdims=True)
        relevance = relevance / np.where(relevance[:, :1] > 0, relevance[:, :1], 1)
        log_quality = np.where(columns == EMPTY, -np.inf, self.theta / (1 - self.theta) * relevance)

        length = min(k, depth)
        order = np.empty((len(columns), length), int)
        for rows in row_slices(len(columns), 8 * depth * max(length, self._features.shape[1])):
            order[rows] = greedy_order(self._features[items[rows]], log_quality[rows], length)
        return scores_by_place(block, np.where(order == EMPTY, EMPTY, np.take_along_axis(columns, order, 1)), k)

    @cached_property
    def _features(self) -> np.ndarray:
        """Vectors whose inner products are (1 + cosine) / 2."""
        return np.insert(unit_rows(self.item_vectors_.astype(float)), 0, 1, axis=1) / np.sqrt(2)


def greedy_order(features: np.ndarray, log_quality: np.ndarray, length: int) -> np.ndarray:
    """For each row of candidates, sorted best first, the positions that in turn raise the determinant most.

    ``log_quality`` is ln g², or −∞ for padding. Once no candidate adds anything, the rest follow by quality.
    """
    rows, open_quality = np.arange(len(features)), log_quality.astype(float)
    unexplained = np.einsum("ucf,ucf->uc", features, features)
    cholesky, order = np.zeros((len(features), length, features.shape[1])), np.empty((len(features), length), int)
    for place in range(length):
        gain = open_quality + np.log(np.maximum(unexplained, _EXHAUSTED))
        pick = gain.argmax(1)
        order[:, place] = np.where(np.isfinite(gain[rows, pick]), pick, EMPTY)
        open_quality[rows, pick] = -np.inf
        similarity = (features @ features[rows, pick, :, None])[..., 0]
        similarity -= (cholesky[rows, :place, pick][:, None] @ cholesky[:, :place])[:, 0]
        left = unexplained[rows, pick, None]
        cholesky[:, place] = similarity / np.sqrt(np.where(left > _EXHAUSTED, left, np.inf))
        unexplained -= cholesky[:, place] ** 2
    return order
