"""Who a call of ``recommend`` is for and what they may get, turned from ids into indices."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.interactions import Interactions, pair_matrix
from ppnw_lib.errors import DataError, DataWarning, first_few


class Limits(NamedTuple):
    """The arguments of ``blocks`` that say what may be listed."""

    hidden: csr_array
    candidates: csr_array | None
    allowed: np.ndarray | None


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
        if not isinstance(history, Interactions | None):
            if not _is_pairs(history):
                raise DataError("history must be Interactions, or a frame with the columns user_id and item_id.")
            history = Interactions.from_frame(history) if len(history) else train.take(np.arange(0))
        users = list(users) if isinstance(users, Iterator) else users
        # The usual request, for known users as they were trained, is spared the encoding and merging below.
        if history is None and (users is not None or candidates is None):
            user_idx = np.arange(train.n_users) if users is None else pd.unique(train.users.find(users))
            if (user_idx != UNKNOWN).all():
                ids, seen = Ids(train.users.values[user_idx], "user"), train.seen[user_idx]
                liked = seen if train.positives is train.seen else train.positives[user_idx]
                return cls(ids, train.items, user_idx, seen, liked, np.zeros(len(ids), bool))

        ids = _asked_for(users, candidates, train if history is None else history)
        user_idx = train.users.find(ids.values)
        if not welcome_unknown:
            train.users.require(
                ids.values if history is None else ids.values[history.users.find(ids.values) == UNKNOWN]
            )

        known = np.flatnonzero(user_idx != UNKNOWN)
        owner = pair_matrix(known, user_idx[known], (len(ids), train.n_users))
        seen, trained = owner @ train.seen, owner @ train.positives
        liked = trained
        if history is not None:
            rows = history.to_frame()
            supplied = _pairs(rows, ids, train.items, "history rows")
            seen = seen.maximum(supplied)
            # A supplied row is the later one, so it can take back a like.
            liked = trained - trained.multiply(supplied) + _pairs(rows[history.positive], ids, train.items)
        has_new_rows = np.diff((liked != trained).indptr) > 0
        return cls(_as_in_training(ids, user_idx, train.users), train.items, user_idx, seen, liked, has_new_rows)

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
        return Limits(hidden, own, allowed)


def _is_pairs(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) and {"user_id", "item_id"} <= set(value.columns)


def _asked_for(users: ArrayLike | None, candidates: pd.DataFrame | None, otherwise: Interactions) -> Ids:
    named = candidates["user_id"] if users is None and candidates is not None else users
    if named is None:
        return otherwise.users
    ids, codes = Ids.encode(named, "user")
    if (codes == UNKNOWN).any():
        raise DataError("Unknown user ids: some are blank.")
    return ids if users is None else Ids(ids.values[pd.unique(codes)], "user")


def _as_in_training(ids: Ids, user_idx: np.ndarray, trained: Ids) -> Ids:
    """The ids in the training data's type, or as text if a new one is not of that type."""
    if (user_idx != UNKNOWN).all():
        return Ids(trained.values[user_idx], "user")
    are_integers = ids.values.dtype != object and trained.values.dtype != object
    return ids if are_integers else Ids(ids.text.to_numpy(object), "user")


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
