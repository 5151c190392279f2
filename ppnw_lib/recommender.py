"""The one interface of every model and re-ranker: ids in, frames out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib import storage
from ppnw_lib.data.interactions import Interactions, require_interactions
from ppnw_lib.errors import DataError, NotFittedError
from ppnw_lib.files import PathLike
from ppnw_lib.neighbours import nearest_users
from ppnw_lib.ranking import (
    EMPTY,
    Block,
    Filters,
    Lists,
    Request,
    blocks,
    hidden_items,
    product_lists,
    require_finite,
    row_slices,
    suits_products,
    top_lists,
)
from ppnw_lib.settings import Count, Settings, checked

#: How many similar training users stand in for a supplied history.
STAND_INS = 20
_LIST_COLUMNS = pd.Index(["user_id", "item_id", "score", "rank"])


class Recommender(Settings):
    """Base of every model and re-ranker.

    A model fills in ``_fit`` and ``score_catalogue``, and ``score_candidates`` if it can score a few items
    faster than all, and ``score_histories`` if it can score a user that it was not fitted on. A re-ranker
    that needs the whole candidate list also fills in ``score_block``. These hooks see only indices of the
    training data.
    """

    #: False for a method that orders whole lists, so that ``score`` is only its base model's.
    scores_decide_lists: ClassVar[bool] = True
    #: What ``recommend`` does by default. A model that trains for repeats makes this a setting.
    allow_seen = False

    def fit(self, train: Interactions) -> Self:
        """Learn from training data, afresh."""
        with self._fitting(train):
            self._fit(train)
        return self

    @property
    def train(self) -> Interactions:
        """The data this was fitted on."""
        self._check_fitted()
        return self.train_

    def is_fitted_on(self, train: Interactions) -> bool:
        """Whether this was fitted on the same rows."""
        return hasattr(self, "train_") and self.train_.fingerprint == train.fingerprint

    def recommend(
        self,
        users: ArrayLike | None = None,
        k: int = 10,
        candidates: pd.DataFrame | None = None,
        *,
        allow: ArrayLike | pd.DataFrame | None = None,
        block: ArrayLike | pd.DataFrame | None = None,
        allow_seen: bool | None = None,
        history: pd.DataFrame | Interactions | None = None,
        fallback: bool = False,
    ) -> pd.DataFrame:
        """The k best unseen items for each user, as ``user_id``, ``item_id``, ``score`` and ``rank``.

        Every filter applies before the cut, so a list is short only if fewer than k items are eligible.

        Parameters
        ----------
        users
            Defaults to everyone in ``candidates``, or else in ``history``, or else in the training data.
        candidates
            A frame of ``user_id`` and ``item_id`` that limits each user to their own rows. A column of scores
            in it is an error, since the order is the model's alone.
        allow, block
            The only items to recommend, and items never to recommend: item ids, which hold for everyone,
            or a frame of ``user_id`` and ``item_id``.
        allow_seen
            Let a user's own items into their list. By default only a model that was set up for repeats does.
        history
            Interactions that the model was not fitted on: those of new users, or known users' latest.
            Their likes are decided as the training data's were, by its ``min_rating``.
        fallback
            Serve unknown users instead of refusing them. Whoever has no positive row on a known item gets
            the most popular items. If that happens, or this is set, a fifth column, ``source``, says
            ``"personalised"`` or ``"most popular"``.
        """
        train = self.train
        k = min(checked("k", k, Count), train.n_items)
        request = Request.of(train, users, candidates, history, welcome_unknown=checked("fallback", fallback, bool))
        allow_seen = checked("allow_seen", self.allow_seen if allow_seen is None else allow_seen, bool)
        filters = request.filters(candidates, allow, block, allow_seen=allow_seen)
        items, scores, no_history = self._serve(request, k, filters)
        rows, places = np.nonzero(items != EMPTY)
        columns = request.ids.values[rows], train.items.values[items[rows, places]], scores[rows, places], places + 1
        # Named afterwards, since pandas takes as long to index four names as a model takes to score one user.
        lists = pd.DataFrame(dict(enumerate(columns)), copy=False)
        lists.columns = _LIST_COLUMNS.view()
        if fallback or no_history.any():
            lists["source"] = np.where(no_history[rows], "most popular", "personalised")
        return lists

    def score(self, user_ids: ArrayLike, item_ids: ArrayLike) -> np.ndarray:
        """The score of each pair, seen or not. Ids absent from the training data are an error."""
        user_idx, item_idx = self.train.users.require(user_ids), self.train.items.require(item_ids)
        if len(user_idx) != len(item_idx):
            raise ValueError(f"score takes pairs, but got {len(user_idx)} user ids and {len(item_idx)} item ids.")
        if len(user_idx) == 0:
            return np.empty(0, np.float32)
        scores = self.score_candidates(user_idx, item_idx[:, None])[:, 0]
        require_finite(scores)
        return scores

    def save(self, path: PathLike) -> None:
        """Write one file for ``load``. It holds the training rows too, which say what each user has seen."""
        self._check_fitted()
        storage.write(self, path)

    def rank(
        self,
        user_idx: np.ndarray,
        k: int,
        candidates: csr_array | None = None,
        held_out: csr_array | None = None,
        *,
        allow_seen: bool = False,
    ) -> Lists:
        """``recommend`` on indices. The matrices have a row for each of ``user_idx``; ``held_out`` loses ties."""
        k = min(checked("k", k, Count), self.train.n_items)
        hidden = hidden_items(self.train.seen[user_idx], allow_seen)
        return self._rank(user_idx, k, Filters(hidden, candidates, held_out))

    # What a subclass fills in.

    def _fit(self, train: Interactions) -> None:
        raise NotImplementedError

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        """Scores of shape (users, all items)."""
        raise NotImplementedError

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        """Scores of each user's own row of ``item_idx``, in its shape."""
        distinct, owner = np.unique(user_idx, return_inverse=True)
        scores = np.empty(item_idx.shape)
        for part in row_slices(len(distinct), self.train.n_items):
            rows = np.flatnonzero((owner >= part.start) & (owner < part.stop))
            scores[rows] = self.score_catalogue(distinct[part])[owner[rows, None] - part.start, item_idx[rows]]
        return scores

    def score_histories(self, history: csr_array) -> np.ndarray:
        """Scores of all items for rows of positives: by default, the mean of the most similar users' scores."""
        weights = self._nearest_users(history, STAND_INS)
        similar, scores = np.unique(weights.indices), np.zeros(history.shape, np.float32)
        for part in row_slices(len(similar), self.train.n_items):
            scores += weights[:, similar[part]] @ self.score_catalogue(similar[part])
        return scores

    def score_block(self, block: Block, k: int) -> np.ndarray:
        """The finite scores by which a block's lists of length k are ordered."""
        if block.history is not None:
            scores = self.score_histories(block.history)
            return scores if block.items is None else np.take_along_axis(scores, block.items, 1)
        if block.items is None:
            return self.score_catalogue(block.users)
        return self.score_candidates(block.users, block.items)

    def _vectors(self, user_idx: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Float32 vectors of these users and of all items, if the scores are their inner products."""
        return None

    # From scores to lists.

    def _serve(self, request: Request, k: int, filters: Filters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The items and scores of each list, and a mask of the users who got the most popular items."""
        no_history = np.diff(request.liked.indptr) == 0
        supplied = request.has_new_rows & ~no_history
        as_trained = ~supplied & ~no_history

        items, scores = np.empty((len(request.ids), k), np.int32), np.empty((len(request.ids), k))
        for group, rank, users_or_histories in (
            (as_trained, self._rank, request.user_idx),
            (supplied, self._rank_histories, request.liked),
            (no_history, self._rank_by_popularity, request.user_idx),
        ):
            if group.any():
                _, items[group], scores[group] = rank(users_or_histories[group], k, filters.of_users(group))
        return items, scores, no_history

    def _rank(self, user_idx: np.ndarray, k: int, filters: Filters) -> Lists:
        # A subclass from outside the library may override the scores, which the vectors would miss.
        vectors = self._vectors(user_idx) if suits_products(filters, k) and self.is_built_in() else None
        if vectors is not None and (lists := product_lists(user_idx, k, *vectors, filters)) is not None:
            return lists
        return top_lists(user_idx, k, blocks(user_idx, *filters), self.score_block)

    def _rank_histories(self, histories: csr_array, k: int, filters: Filters) -> Lists:
        stand_ins = self._nearest_users(histories, 1).indices
        parts = ((rows, replace(block, history=histories[rows])) for rows, block in blocks(stand_ins, *filters))
        return top_lists(stand_ins, k, parts, self.score_block)

    def _rank_by_popularity(self, user_idx: np.ndarray, k: int, filters: Filters) -> Lists:
        shares = np.diff(self._users_by_item.indptr).astype(np.float32) / self.train.n_users
        return top_lists(user_idx, k, blocks(user_idx, *filters), lambda block, k: block.by_item(shares))

    @contextmanager
    def _fitting(self, train: Interactions) -> Iterator[None]:
        """Start afresh, and never leave a half-fitted model behind."""
        require_interactions(train)
        self._forget()
        self.train_ = train
        try:
            yield
        except GeneratorExit:  # The caller left ``fit_by_epoch`` after a whole epoch.
            raise
        except BaseException:
            self._forget()
            raise

    def _check_fitted(self) -> None:
        if not hasattr(self, "train_"):
            raise NotFittedError(f"Call fit on this {type(self).__name__} first.")

    @cached_property
    def _users_by_item(self) -> csr_array:
        return self.train.positives.T.tocsr()

    def _nearest_users(self, history: csr_array, count: int) -> csr_array:
        return nearest_users(history, self._users_by_item, np.diff(self.train.positives.indptr), count)


def load(path: PathLike) -> Recommender:
    """Open a file written by ``save``. Loading never runs code from the file."""
    model = storage.read(path)
    if not isinstance(model, Recommender):
        raise DataError(f"{path} is not a PPNW model file.")
    return model


Model = TypeVar("Model", bound=Recommender)


def fit_part(model: Model, train: Interactions) -> Model:
    """``model`` as fitted on ``train``, training a copy only if it is not already. ``model`` is left alone."""
    if not model.is_fitted_on(train):
        return model.but().fit(train)
    # A copy that shares the arrays, so that refitting the original later does not change this one.
    twin = model.but()
    vars(twin).update(vars(model))
    return twin
