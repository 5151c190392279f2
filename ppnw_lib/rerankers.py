"""Re-rankers, which reorder a fitted model's candidates: the base class, and the PPNW paper's baselines PRA and 5D."""

from dataclasses import field
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.ranking import EMPTY, Block, require_finite, row_slices
from ppnw_lib.recommender import Recommender, fit_part
from ppnw_lib.settings import Count, Share, Whole
from ppnw_lib.weights import Novelty

# 5D shares out this many resources for each item, and leaves no item with less than the minimum.
RESOURCES_PER_ITEM = 3
LEAST_RESOURCE = 1


class Reranker(Recommender):
    """Orders a base model's candidates anew in ``score_block``.

    ``fit`` reuses ``model`` if it is already fitted on the same data, and otherwise trains a copy; either
    way it is kept as ``model_``. Unless a subclass scores single pairs itself, ``score`` is the base model's.
    """

    model: Recommender = field(kw_only=False)
    #: Whether this computes with the base model's scores, and not just with their order.
    needs_scores: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.needs_scores and not self.model.scores_decide_lists:
            raise ValueError(
                f"{type(self).__name__} needs a score for each item, and {type(self.model).__name__} orders whole "
                "lists instead. Give it a model, such as GMF or EASE."
            )

    def _fit(self, train: Interactions) -> None:
        self.model_ = fit_part(self.model, train)

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.model_.score_catalogue(user_idx)

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        return self.model_.score_candidates(user_idx, item_idx)


def scores_by_place(block: Block, columns: np.ndarray, k: int) -> np.ndarray:
    """Scores that list each row's ``columns`` in their order: k for the first, down to 1, and 0 for other cells."""
    scores = np.zeros(block.eligible.shape, np.float32)
    rows, places = np.nonzero(columns[:, :k] != EMPTY)
    scores[rows, columns[rows, places]] = k - places
    return scores


class PRA(Reranker):
    """PRA (Jugovac, Jannach and Lerche 2017), as the PPNW authors apply it; not checked against the original.

    The popularity level of a set of items is the mean plus the standard deviation of their user counts.
    Up to ``max_steps`` times, PRA exchanges the item of the top k and the item of the next ``alternatives``
    that bring the list's level closest to that of ``sample_size`` of the user's own items. The newcomer takes
    the leaver's rank. It matches a taste and does not seek novelty, so L_Tail can fall.

    A listed item's score only says its place: k for the first, down to 1.
    """

    scores_decide_lists = needs_scores = False

    alternatives: Count = 25
    max_steps: Count = 25
    sample_size: Count = 10
    seed: Whole = 0

    def _fit(self, train: Interactions) -> None:
        super()._fit(train)
        self.popularity_ = Novelty.of(train).popularity.astype(float)
        owners, items = train.positives.nonzero()
        owned = pd.Series(self.popularity_[items], owners).sample(frac=1, random_state=self.seed)
        sampled = owned.groupby(level=0).head(self.sample_size).groupby(level=0)
        # NaN for a user without positives, whose list then stays as it is.
        self.level_ = (sampled.mean() + sampled.std(ddof=0)).reindex(range(train.n_users)).to_numpy()

    def score_block(self, block: Block, k: int) -> np.ndarray:
        columns = block.top(self.model_.score_block(block, k + self.alternatives), k + self.alternatives)
        counts = np.where(columns == EMPTY, np.nan, self.popularity_[block.items_at(columns)])
        for rows in row_slices(len(columns), 8 * k * self.alternatives):
            _exchange(columns[rows], counts[rows], self.level_[block.users[rows]], k, self.max_steps)
        return scores_by_place(block, columns, k)


def _exchange(columns: np.ndarray, counts: np.ndarray, target: np.ndarray, k: int, max_steps: int) -> None:
    """Swap entries between the first k and the rest of each row, in place, for all rows at once."""

    def error(total: np.ndarray, squares: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.abs((total + np.sqrt(np.maximum(k * squares - total**2, 0))) / k - target)

    active = np.arange(len(columns))
    for _ in range(max_steps):
        # The list is scanned from its end, so that of equally good exchanges the lowest rank gives way.
        leavers, newcomers = counts[active, k - 1 :: -1, None], counts[active, None, k:]
        total, squares = leavers.sum(1, keepdims=True), (leavers**2).sum(1, keepdims=True)
        goal = target[active, None, None]
        errors = error(total - leavers + newcomers, squares - leavers**2 + newcomers**2, goal)
        errors = np.fmin(errors, np.inf).reshape(len(active), -1)
        improves = errors.min(1) < error(total, squares, goal).ravel()
        from_end, newcomer = np.divmod(errors[improves].argmin(1), newcomers.shape[2])
        active, leaves, enters = active[improves], k - 1 - from_end, k + newcomer
        if len(active) == 0:
            return
        for table in (columns, counts):
            table[active, leaves], table[active, enters] = table[active, enters], table[active, leaves]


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

    def with_variant(self, variant: Literal["pop", "rr_acc"]) -> Self:
        """This fitted model as the other variant, which needs the same costly statistics."""
        self._check_fitted()
        twin = self.but(variant=variant)
        vars(twin).update(self.learned())
        return twin

    def _fit(self, train: Interactions) -> None:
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
