"""5D: recommend each item to the users who like it more than others do."""

from typing import Literal

import numpy as np

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.recommending.parts import fit_part
from ppnw_lib.recommending.ranking import Block, require_finite, row_slices
from ppnw_lib.rerankers.reranker import Reranker
from ppnw_lib.settings import Share

RESOURCES_PER_ITEM = 3
LEAST_RESOURCE = 1


class FiveD(Reranker):
    """Resource allocation (Ho, Chiang and Hsu 2014) over the base model's scores for every user and item.

    Each user's scores are standardised to Z. An item gets a resource x_i that grows with its column sum of Z,
    and 5D(u, i) is x_i times Z_ui standardised over users. Fitting scores the whole catalogue for every user
    once, in blocks. The model's scores stand in for ratings in seen cells too.

    Parameters
    ----------
    variant
        ``"pop"`` ranks by 5D. ``"rr_acc"`` ranks by the product of the ranks under the base score and under
        5D, and puts first the items that pass the accuracy filter.
    filter_quantile
        The accuracy filter passes items at or above this quantile of the user's scores.
    """

    scores_decide_lists = False

    variant: Literal["pop", "rr_acc"] = "pop"
    filter_quantile: Share = 0.9

    def _fit(self, train: Interactions) -> None:
        if self.variant != "pop":
            # The costly statistics are the same, so stored runs compute them once for both variants.
            vars(self).update(fit_part(self.but(variant="pop"), train).learned())
            return
        super()._fit(train)
        self.user_mean_, self.user_scale_, self.threshold_ = np.zeros((3, train.n_users))
        total, squares = np.zeros((2, train.n_items))
        cut = int(np.ceil(self.filter_quantile * (train.n_items - 1)))
        for rows in row_slices(train.n_users, train.n_items):
            scores = self.model_.score_catalogue(np.arange(train.n_users)[rows])
            require_finite(scores)
            self.threshold_[rows] = np.partition(scores, cut, axis=1)[:, cut]
            self.user_mean_[rows] = scores.mean(1, dtype=float)
            centred = scores - self.user_mean_[rows, None]
            self.user_scale_[rows] = _inverse_deviation(np.einsum("ui,ui->u", centred, centred) / train.n_items)
            total += self.user_scale_[rows] @ centred
            squares += self.user_scale_[rows] ** 2 @ np.square(centred, out=centred)
        self.item_mean_ = total / train.n_users
        # Z has unit scale, so a variance this small is rounding, from a column that is equal for all users.
        variance = squares / train.n_users - self.item_mean_**2
        self.item_scale_ = allocate(total) * _inverse_deviation(np.where(variance > 1e-12, variance, 0))

    def score_block(self, block: Block, k: int) -> np.ndarray:
        scores, users = super().score_block(block, k), block.users[:, None]
        require_finite(scores)
        standardised = (scores - self.user_mean_[users]) * self.user_scale_[users]
        five_d = (standardised - block.by_item(self.item_mean_)) * block.by_item(self.item_scale_)
        if self.variant == "pop":
            return five_d
        base_rank, width = _ranks(scores, block), scores.shape[1]
        # The product, with the base rank as a fraction to break its ties; failing the filter outweighs both.
        order = base_rank * (_ranks(five_d, block) + 1 / (width + 1))
        return -(order + (scores < self.threshold_[users]) * (width**2 + 1.0))


def allocate(appeal: np.ndarray) -> np.ndarray:
    """The x that maximises Π x_i^a_i with Σ x = 3 · items and x ≥ 1, where a is ``appeal`` scaled to [0, 1].

    >>> allocate(np.array([0.0, 1.0, 3.0]))
    array([1., 2., 6.])
    """
    if np.ptp(appeal) == 0:
        return np.full(len(appeal), float(RESOURCES_PER_ITEM))
    share = (appeal - appeal.min()) / np.ptp(appeal)
    # The optimum is x = max(1, c · a). Supposing that the n largest exceed the floor gives a c for each n,
    # which is never below the true one and equals it for the right n.
    above = np.arange(1, len(share) + 1)
    left = RESOURCES_PER_ITEM * len(share) - LEAST_RESOURCE * (len(share) - above)
    return np.maximum(LEAST_RESOURCE, (left / np.cumsum(np.sort(share)[::-1])).min() * share)


def _inverse_deviation(variance: np.ndarray) -> np.ndarray:
    """One over the standard deviation; 0 where there is none, which makes those z-scores 0."""
    return np.divide(1, np.sqrt(variance), out=np.zeros_like(variance), where=variance > 1e-30)


def _ranks(scores: np.ndarray, block: Block) -> np.ndarray:
    """1 for the highest. Over the whole catalogue, seen items take ranks too, as in the 5D paper."""
    order = np.argsort(-scores if block.items is None else np.where(block.eligible, -scores, np.inf), axis=1)
    ranks = np.empty(scores.shape)
    np.put_along_axis(ranks, order, np.arange(1.0, scores.shape[1] + 1), axis=1)
    return ranks
