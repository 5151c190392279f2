"""Rating predictors. Surprise fits them; we score whole catalogues from its fitted arrays."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib._kernels.knn import neighbour_offsets
from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.errors import DataError
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, NonNegative, Positive, Whole
from ppnw_lib.unexpectedness.extras import extra


class Terms(NamedTuple):
    """What a predictor adds to the mean rating: b_u + b_i + p_u · q_i."""

    user_bias: np.ndarray
    item_bias: np.ndarray
    user_factors: np.ndarray
    item_factors: np.ndarray


def rated_rows(data: Interactions, needed_by: str) -> np.ndarray:
    """Mark the rows that have a rating."""
    if data.rating is None or np.isnan(data.rating).all():
        raise DataError(
            f"{needed_by} needs ratings, and this data has none. Give it a rating column; "
            "for clicks or purchases, use a model such as GMF, and evaluate."
        )
    return ~np.isnan(data.rating)


class RatingPredictor(Recommender):
    """Base of the models that learn from every row that has a rating, liked or not.

    Scores are estimated ratings. They are not clipped to the scale, which would tie the best items.
    """

    def predict(self, user_ids: ArrayLike, item_ids: ArrayLike) -> np.ndarray:
        """Each pair's rating, clipped to the training range. With an unknown id it is the mean plus any known bias."""
        user_idx, item_idx = self.train.users.find(user_ids), self.train.items.find(item_ids)
        if len(user_idx) != len(item_idx):
            raise ValueError(f"predict takes pairs, but got {len(user_idx)} user ids and {len(item_idx)} item ids.")
        ratings = self.mean_ + np.append(self.user_bias_, 0)[user_idx] + np.append(self.item_bias_, 0)[item_idx]
        known = (user_idx != UNKNOWN) & (item_idx != UNKNOWN)
        ratings[known] = self.score_candidates(user_idx[known], item_idx[known, None])[:, 0]
        return np.clip(ratings, *self.range_)

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        users, items = self._tables
        return users[user_idx] @ items.T

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        users, items = self._tables
        queries = users[user_idx]
        return np.column_stack([np.einsum("uf,uf->u", queries, items[column]) for column in item_idx.T])

    def _terms(self, rated: Interactions, ratings: np.ndarray) -> Terms:
        """Learn from rows that all have a rating."""
        raise NotImplementedError

    def _fit(self, train: Interactions) -> None:
        rated = train.take(rated_rows(train, type(self).__name__))
        ratings = np.asarray(rated.rating)
        self.mean_, self.range_ = float(ratings.mean()), (float(ratings.min()), float(ratings.max()))
        terms = self._terms(rated, ratings)
        if not all(np.isfinite(values).all() for values in terms):
            raise FloatingPointError(
                f"{type(self).__name__} diverged on ratings from {self.range_[0]:g} to {self.range_[1]:g}. "
                "Lower learning_rate, or scale the ratings to about 1 to 5."
            )
        # An id without a rating has the index -1, which selects an added last row of zeros.
        users, items = rated.users.find(train.users.values), rated.items.find(train.items.values)
        self.user_bias_, self.item_bias_, self.user_factors_, self.item_factors_ = (
            np.insert(values, len(values), 0, axis=0)[idx]
            for values, idx in zip(terms, (users, items) * 2, strict=True)
        )

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """Factors with the biases folded in, so that a score is one inner product."""
        users = np.column_stack([self.user_factors_, self.mean_ + self.user_bias_, np.ones_like(self.user_bias_)])
        items = np.column_stack([self.item_factors_, np.ones_like(self.item_bias_), self.item_bias_])
        return users.astype(np.float32), items.astype(np.float32)


class BiasOnly(RatingPredictor):
    """The mean rating plus a user's and an item's bias. It is the primitive model that serendipity refers to."""

    def _terms(self, rated: Interactions, ratings: np.ndarray) -> Terms:
        fitted = _surprise("BaselineOnly", rated, ratings, verbose=False)
        return Terms(fitted.bu, fitted.bi, np.zeros((rated.n_users, 0)), np.zeros((rated.n_items, 0)))


class KNN(BiasOnly):
    """Surprise's user-based ``KNNBaseline``, which the authors run, without its users-by-users matrix.

    To the biases it adds the mean residual of the item's most similar raters, weighted by similarity:
    1 / (1 + the mean squared difference on shared items).
    """

    neighbours: Count = 40

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return super().score_catalogue(user_idx) + neighbour_offsets(user_idx, *self._ratings, self.neighbours)

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        return Recommender.score_candidates(self, user_idx, item_idx)

    @cached_property
    def _ratings(self) -> tuple[csr_array, csr_array, np.ndarray]:
        """The ratings by user and by item, and the residual of each entry of the first."""
        train, rows = self.train, rated_rows(self.train, "KNN")
        users, items, ratings = train.user_idx[rows], train.item_idx[rows], np.asarray(train.rating)[rows]
        by_user = csr_array((ratings, (users, items)), shape=train.seen.shape)
        return by_user, by_user.T.tocsr(), ratings - self.mean_ - self.user_bias_[users] - self.item_bias_[items]


class SVD(RatingPredictor):
    """Biased matrix factorisation, trained by SGD on the squared error."""

    factors: Count = 100
    epochs: Count = 20
    learning_rate: Positive = 0.005
    regularization: NonNegative = 0.02
    seed: Whole = 0

    def _terms(self, rated: Interactions, ratings: np.ndarray) -> Terms:
        fitted = _surprise(
            "SVD",
            rated,
            ratings,
            n_factors=self.factors,
            n_epochs=self.epochs,
            lr_all=self.learning_rate,
            reg_all=self.regularization,
            random_state=self.seed,
        )
        return Terms(fitted.bu, fitted.bi, fitted.pu, fitted.qi)


class NMF(RatingPredictor):
    """Non-negative matrix factorisation, without biases."""

    factors: Count = 15
    epochs: Count = 50
    regularization: Positive = 0.06
    seed: Whole = 0

    def _terms(self, rated: Interactions, ratings: np.ndarray) -> Terms:
        if ratings.min() < 0:
            raise DataError(f"NMF needs ratings of 0 or more; the lowest is {ratings.min():g}. Shift them, or use SVD.")
        fitted = _surprise(
            "NMF",
            rated,
            ratings,
            n_factors=self.factors,
            n_epochs=self.epochs,
            reg_pu=self.regularization,
            reg_qi=self.regularization,
            random_state=self.seed,
        )
        return _unbiased(fitted.pu, fitted.qi, self.mean_)


class CoClustering(RatingPredictor):
    """The mean of the pair's co-cluster, plus how far the user and the item each lie from their cluster's mean."""

    user_clusters: Count = 3
    item_clusters: Count = 3
    epochs: Count = 20
    seed: Whole = 0

    def _terms(self, rated: Interactions, ratings: np.ndarray) -> Terms:
        fitted = _surprise(
            "CoClustering",
            rated,
            ratings,
            n_cltr_u=self.user_clusters,
            n_cltr_i=self.item_clusters,
            n_epochs=self.epochs,
            random_state=self.seed,
        )
        user_offset = fitted.user_mean - fitted.avg_cltr_u[fitted.cltr_u]
        item_offset = fitted.item_mean - fitted.avg_cltr_i[fitted.cltr_i]
        users = fitted.avg_cocltr[fitted.cltr_u] + user_offset[:, None]
        items = np.eye(self.item_clusters)[fitted.cltr_i]
        return _unbiased(
            np.column_stack([users, np.ones(len(users))]), np.column_stack([items, item_offset]), self.mean_
        )


def _unbiased(users: np.ndarray, items: np.ndarray, mean: float) -> Terms:
    """Terms for a rating of p_u · q_i alone. One more factor cancels the mean, which unknown ids still get."""
    users, items = np.insert(users, 0, 1, axis=1), np.insert(items, 0, -mean, axis=1)
    return Terms(np.zeros(len(users)), np.zeros(len(items)), users, items)


def _surprise(algorithm: str, rated: Interactions, ratings: np.ndarray, **settings: Any) -> Any:
    """A fitted Surprise algorithm whose inner ids are our indices."""
    surprise = extra("surprise")
    by_user: dict[int, list[tuple[int, float]]] = {user: [] for user in range(rated.n_users)}
    by_item: dict[int, list[tuple[int, float]]] = {item: [] for item in range(rated.n_items)}
    for user, item, rating in zip(rated.user_idx.tolist(), rated.item_idx.tolist(), ratings.tolist(), strict=True):
        by_user[user].append((item, rating))
        by_item[item].append((user, rating))
    sizes = rated.n_users, rated.n_items, len(rated), (ratings.min(), ratings.max())
    return getattr(surprise, algorithm)(**settings).fit(surprise.Trainset(by_user, by_item, *sizes, {}, {}))
