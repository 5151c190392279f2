"""Who a call of ``recommend`` is for and what they may get, turned from ids into indices."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.interactions import Interactions, pair_matrix
from ppnw_lib.errors import DataError, DataWarning, first_few
from ppnw_lib.recommending.ranking import Limits


@dataclass(frozen=True)
class Audience:
    """The users to serve, in the order asked for. Each matrix has a row for each, and a column for each known item."""

    ids: Ids
    items: Ids
    #: Each user's index in the training data, or ``UNKNOWN``.
    user_idx: np.ndarray
    #: Training rows and supplied ones together.
    seen: csr_array
    liked: csr_array
    #: Whose positives the supplied rows changed.
    has_new_rows: np.ndarray

    @classmethod
    def of(
        cls,
        train: Interactions,
        users: ArrayLike | None,
        candidates: pd.DataFrame | None,
        history: pd.DataFrame | Interactions | None,
        *,
        welcome_unknown: bool,
    ) -> "Audience":
        if candidates is not None and not _is_pairs(candidates):
            raise DataError("candidates must be a frame with the columns user_id and item_id.")
        history = _as_interactions(history, train)
        if users is None and candidates is not None:
            users = _encoded(candidates["user_id"])[0].values
        elif users is None and history is not None:
            users = history.users.values
        ids, user_idx = _identify(users, train.users)
        unknown = ids.values[user_idx == UNKNOWN]
        if len(unknown) and not welcome_unknown:
            train.users.require(unknown if history is None else unknown[history.users.find(unknown) == UNKNOWN])

        seen = _rows_at(train.seen, user_idx)
        liked = seen if train.positives is train.seen else _rows_at(train.positives, user_idx)
        if history is None:
            return cls(ids, train.items, user_idx, seen, liked, np.zeros(len(ids), bool))

        rows = history.to_frame()
        supplied = _pairs(rows, ids, train.items, "history rows")
        # A supplied row is the later one, so it can take back a like.
        now_liked = liked - liked.multiply(supplied) + _pairs(rows[history.positive], ids, train.items)
        has_new_rows = np.diff((now_liked != liked).indptr) > 0
        return cls(ids, train.items, user_idx, seen.maximum(supplied), now_liked, has_new_rows)

    def limits(self, candidates: pd.DataFrame | None, allow: Any, block: Any, *, allow_seen: bool) -> Limits:
        hidden = csr_array(self.seen.shape, dtype=np.float32) if allow_seen else self.seen
        own = None if candidates is None else _pairs(candidates, self.ids, self.items, "candidates")
        allowed = None
        if _is_pairs(allow):
            pairs = _pairs(allow, self.ids, self.items, "allowed items")
            own = pairs if own is None else own.minimum(pairs)
        elif allow is not None:
            allowed = _marks(allow, self.items, "allowed items")
        if _is_pairs(block):
            hidden = hidden.maximum(_pairs(block, self.ids, self.items, "blocked items"))
        elif block is not None:
            unblocked = ~_marks(block, self.items, "blocked items")
            allowed = unblocked if allowed is None else allowed & unblocked
        return Limits(hidden, own, allowed=allowed)


def _is_pairs(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) and {"user_id", "item_id"} <= set(value.columns)


def _as_interactions(history: pd.DataFrame | Interactions | None, train: Interactions) -> Interactions | None:
    if isinstance(history, Interactions | None):
        return history
    if not _is_pairs(history):
        raise DataError("history must be Interactions, or a frame with the columns user_id and item_id.")
    return Interactions.from_frame(history) if len(history) else train.take(np.arange(0))


def _identify(users: ArrayLike | None, trained: Ids) -> tuple[Ids, np.ndarray]:
    """The distinct users in the order given, by default all, and their indices in the training data.

    The ids have the training data's type, or are text if a new one is not of that type.
    """
    users = list(users) if isinstance(users, Iterator) else users
    found = np.arange(len(trained)) if users is None else pd.unique(trained.find(users))
    if (found != UNKNOWN).all():
        return Ids(trained.values[found], "user"), found
    ids, codes = _encoded(users)
    are_integers = ids.values.dtype != object and trained.values.dtype != object
    values = (ids.values if are_integers else ids.text.to_numpy(object))[pd.unique(codes)]
    return Ids(values, "user"), trained.find(values)


def _encoded(users: Any) -> tuple[Ids, np.ndarray]:
    ids, codes = Ids.encode(users, "user")
    if (codes == UNKNOWN).any():
        raise DataError("Unknown user ids: some are blank.")
    return ids, codes


def _rows_at(pairs: csr_array, user_idx: np.ndarray) -> csr_array:
    """``pairs[user_idx]``, with an empty row for each ``UNKNOWN``."""
    known = user_idx != UNKNOWN
    rows = pairs[user_idx[known]]
    starts = rows.indptr[np.append(0, known.cumsum())]
    return csr_array((rows.data, rows.indices, starts), shape=(len(user_idx), pairs.shape[1]))


def _pairs(frame: pd.DataFrame, users: Ids, items: Ids, what: str | None = None) -> csr_array:
    rows, columns = users.find(frame["user_id"]), _known_items(frame["item_id"], items, what)
    kept = (rows != UNKNOWN) & (columns != UNKNOWN)
    return pair_matrix(rows[kept], columns[kept], (len(users), len(items)))


def _marks(item_ids: Any, items: Ids, what: str) -> np.ndarray:
    if isinstance(item_ids, pd.DataFrame) and list(item_ids.columns) == ["item_id"]:
        item_ids = item_ids["item_id"]
    if isinstance(item_ids, pd.DataFrame | Mapping):
        raise DataError(f"Give the {what} as item ids, or as a frame with the columns user_id and item_id.")
    return np.isin(np.arange(len(items)), _known_items(item_ids, items, what))


def _known_items(item_ids: ArrayLike, items: Ids, what: str | None) -> np.ndarray:
    """The items' indices, with a warning about ``what`` if some are unknown."""
    given, codes = Ids.encode(item_ids, "item")
    found = items.find(given.values)
    if what and (found == UNKNOWN).any():
        unknown = first_few(given.values[found == UNKNOWN].tolist())
        warnings.warn(f"Left out {what} that are absent from the training data: {unknown}.", DataWarning, stacklevel=5)
    return np.append(found, UNKNOWN)[codes]
