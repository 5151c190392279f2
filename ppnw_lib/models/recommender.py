"""The one interface of every model and re-ranker: ids in, frames out."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions, pair_matrix, require_interactions
from ppnw_lib.errors import DataError, DataWarning, NotFittedError, first_few
from ppnw_lib.files import PathLike
from ppnw_lib.models import storage
from ppnw_lib.models.ranking import EMPTY, Block, Lists, blocks, require_finite, row_slices
from ppnw_lib.settings import Count, Settings, checked


class Recommender(Settings):
    """Base of every model and re-ranker.

    A model fills in ``_fit`` and ``score_catalogue``, and ``score_candidates`` if it can score a few items
    faster than all. A re-ranker that needs the whole candidate list also fills in ``score_block``.
    These hooks see only indices of the training data.
    """

    def fit(self, train: Interactions) -> Self:
        """Learn from training data, afresh."""
        with self._fitting(train):
            self._fit(train)
        return self

    @property
    def train(self) -> Interactions:
        """The data this was fitted on."""
        if not hasattr(self, "train_"):
            raise NotFittedError(f"Call fit on this {type(self).__name__} first.")
        return self.train_

    def is_fitted_on(self, train: Interactions) -> bool:
        return hasattr(self, "train_") and self.train_.fingerprint == train.fingerprint

    def recommend(
        self, users: ArrayLike | None = None, k: int = 10, candidates: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """The k best unseen items for each user, as ``user_id``, ``item_id``, ``score`` and ``rank``.

        ``candidates`` is a frame of ``user_id`` and ``item_id`` that limits each user to their own rows.
        ``users`` defaults to everyone in it, or else in the training data. A user with fewer than k
        eligible items gets a shorter list.
        """
        train = self.train
        allowed = None if candidates is None else self._candidate_matrix(candidates)
        if users is not None:
            user_idx = pd.unique(train.users.require(users))
        else:
            user_idx = np.arange(train.n_users) if allowed is None else np.flatnonzero(np.diff(allowed.indptr))
        lists = self.rank(user_idx, k, None if allowed is None else allowed[user_idx])
        rows, places = np.nonzero(lists.items != EMPTY)
        return pd.DataFrame(
            {
                "user_id": train.users.values[user_idx[rows]],
                "item_id": train.items.values[lists.items[rows, places]],
                "score": lists.scores[rows, places],
                "rank": places + 1,
            }
        )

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
        _ = self.train
        storage.write(self, path)

    def rank(
        self,
        user_idx: np.ndarray,
        k: int,
        candidates: csr_array | None = None,
        held_out: csr_array | None = None,
    ) -> Lists:
        """``recommend`` on indices. The matrices have a row for each of ``user_idx``; ``held_out`` loses ties."""
        k = min(checked("k", k, Count), self.train.n_items)
        items, scores = np.full((len(user_idx), k), EMPTY, np.int32), np.zeros((len(user_idx), k))
        for rows, block in blocks(user_idx, self.train.seen[user_idx], candidates, held_out):
            block_scores = np.asarray(self.score_block(block, k))
            columns = block.top(block_scores, k)
            items[rows], scores[rows] = block.items_at(columns), np.take_along_axis(block_scores, columns, 1)
        return Lists(user_idx, items, scores)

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

    def score_block(self, block: Block, k: int) -> np.ndarray:
        """The finite scores by which a block's lists of length k are ordered."""
        if block.items is None:
            return self.score_catalogue(block.users)
        return self.score_candidates(block.users, block.items)

    @contextmanager
    def _fitting(self, train: Interactions) -> Iterator[None]:
        """Start afresh, and never leave a half-fitted model behind."""
        require_interactions(train)
        self._forget()
        self.train_ = train
        try:
            yield
        except BaseException:
            self._forget()
            raise

    def _candidate_matrix(self, candidates: pd.DataFrame) -> csr_array:
        if not isinstance(candidates, pd.DataFrame) or not {"user_id", "item_id"} <= set(candidates.columns):
            raise DataError("candidates must be a frame with the columns user_id and item_id.")
        user_idx = self.train.users.require(candidates["user_id"])
        item_idx = self.train.items.find(candidates["item_id"])
        known = item_idx != UNKNOWN
        if not known.all():
            unknown = candidates["item_id"][~known].drop_duplicates().tolist()
            message = f"Left out candidates that are absent from the training data: {first_few(unknown)}."
            warnings.warn(message, DataWarning, stacklevel=3)
        return pair_matrix(user_idx[known], item_idx[known], self.train.seen.shape)


def load(path: PathLike) -> Recommender:
    """Open a file written by ``save``. Loading never runs code from the file."""
    model = storage.read(path)
    if not isinstance(model, Recommender):
        raise DataError(f"{path} is not a PPNW model file.")
    return model
