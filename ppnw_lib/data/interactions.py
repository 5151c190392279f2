"""Who interacted with what: the one container that models, splits and metrics take."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ppnw_lib.data import cleaning
from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.merging import latest_rows
from ppnw_lib.data.numbers import Decimal, parse_ratings
from ppnw_lib.data.times import parse_times
from ppnw_lib.data.wording import counted
from ppnw_lib.errors import DataError
from ppnw_lib.settings import checked


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Distinct (user, item) rows, sorted by user and then item. Build one with ``from_frame``.

    ``users`` and ``items`` hold exactly the ids that occur in the rows, so a training set carries no trace
    of what was held out. Rows that are not ``positive`` are not learned from, but still count as seen.
    """

    users: Ids
    items: Ids
    user_idx: np.ndarray
    item_idx: np.ndarray
    positive: np.ndarray
    rating: np.ndarray | None = None
    timestamp: np.ndarray | None = None
    #: Says so when a dataset is a sample, subset or stand-in.
    note: str = field(default="", kw_only=True)
    #: The rating under which rows were not taken as positive, if one was set.
    min_rating: float | None = field(default=None, kw_only=True)
    #: What was read, merged and dropped on the way here, a sentence each. A subset has none.
    account: tuple[str, ...] = field(default=(), kw_only=True)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        min_rating: float | None = None,
        day_first: bool | None = None,
        decimal: Decimal = None,
    ) -> "Interactions":
        """Take ``user_id``, ``item_id`` and, if present, ``rating`` (or a flag like ``clicked``) and ``timestamp``.

        Rows with a blank id are dropped, with a ``DataWarning``. Repeats keep the latest time and the latest rating,
        by timestamp and then by position. A blank timestamp counts as the earliest in the data.

        A row is positive unless its rating is 0 or less, or under ``min_rating``. One with a blank rating is
        positive, except under ``min_rating`` or where the ratings are a 0/1 flag.

        ``day_first`` and ``decimal`` settle how to read dates and numbers that are given as text.

        >>> frame = pd.DataFrame({"user_id": [1, 1, 1], "item_id": ["a", "b", "a"], "rating": [5, 0, 4]})
        >>> print(Interactions.from_frame(frame).summary())
        Read 3 rows.
        Merged 1 row into a later one of the same user and item.
        Kept 1 pair as seen but not liked: rated 0 or less.
        Result: 1 user, 2 items and 2 pairs, 1 of them liked.
        """
        min_rating = checked("min_rating", min_rating, float | None)
        checked("day_first", day_first, bool | None)
        checked("decimal", decimal, Decimal)
        frame = cleaning.known_columns(frame)
        users, user_idx = Ids.encode(frame["user_id"], "user")
        items, item_idx = Ids.encode(frame["item_id"], "item")
        complete = (user_idx != UNKNOWN) & (item_idx != UNKNOWN)
        if not complete.any():
            raise DataError("There are no interactions: no row has both a user id and an item id.")
        account = [f"Read {counted(len(frame), 'row')}."]
        if not complete.all():
            account += cleaning.account_for_dropped(frame[~complete])
            frame, user_idx, item_idx = frame[complete], user_idx[complete], item_idx[complete]

        rating = timestamp = None
        if "rating" in frame:
            rating = cleaning.unless_blank(parse_ratings(frame["rating"], decimal))
        if "timestamp" in frame:
            timestamp = cleaning.unless_blank(parse_times(frame["timestamp"], day_first, decimal))
        latest, latest_rated = latest_rows(user_idx.astype(np.int64) * len(items) + item_idx, timestamp, rating)
        if repeats := len(frame) - len(latest):
            account.append(f"Merged {counted(repeats, 'row')} into a later one of the same user and item.")
        rating = None if rating is None else rating[latest_rated]
        positive = cleaning.positives(len(latest), rating, min_rating, account)
        timestamp = None if timestamp is None else cleaning.with_blanks_earliest(timestamp[latest], account)
        users, user_idx = _in_use(users, user_idx[latest])
        items, item_idx = _in_use(items, item_idx[latest])
        account += users.oddities() + items.oddities()
        return cls(
            users, items, user_idx, item_idx, positive, rating, timestamp, min_rating=min_rating, account=tuple(account)
        )

    def summary(self) -> str:
        """What was read, merged and dropped, and why, in a few lines."""
        sizes = f"{counted(self.n_users, 'user')}, {counted(self.n_items, 'item')} and {counted(len(self), 'pair')}"
        liked = "all" if self.positive.all() else f"{self.positive.sum():,}"
        lines = list(self.account)
        if self.timestamp is not None and self.timestamp.dtype.kind == "M":
            first, last = np.datetime_as_string([self.timestamp.min(), self.timestamp.max()], "D")
            lines.append(f"Times run from {first} to {last}.")
        return "\n".join([*lines, f"Result: {sizes}, {liked} of them liked."])

    def to_frame(self) -> pd.DataFrame:
        columns = {
            "user_id": self.users.values[self.user_idx],
            "item_id": self.items.values[self.item_idx],
            "rating": self.rating,
            "timestamp": self.timestamp,
        }
        return pd.DataFrame({name: values for name, values in columns.items() if values is not None})

    def take(self, rows: np.ndarray) -> "Interactions":
        """The rows under a mask, or at positions that keep them sorted. Ids left without a row go too."""
        users, user_idx = _in_use(self.users, self.user_idx[rows])
        items, item_idx = _in_use(self.items, self.item_idx[rows])
        rating = None if self.rating is None else self.rating[rows]
        timestamp = None if self.timestamp is None else self.timestamp[rows]
        return Interactions(
            users,
            items,
            user_idx,
            item_idx,
            self.positive[rows],
            rating,
            timestamp,
            note=self.note,
            min_rating=self.min_rating,
        )

    @property
    def n_users(self) -> int:
        return len(self.users)

    @property
    def n_items(self) -> int:
        return len(self.items)

    @cached_property
    def seen(self) -> csr_array:
        """Users by items, 1 for every row."""
        return pair_matrix(self.user_idx, self.item_idx, (self.n_users, self.n_items))

    @cached_property
    def positives(self) -> csr_array:
        """Users by items, 1 for every positive row."""
        if self.positive.all():
            return self.seen
        return pair_matrix(self.user_idx[self.positive], self.item_idx[self.positive], self.seen.shape)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the sorted rows. It ignores timestamps, which copies of a dataset differ in."""
        digest = hashlib.sha256()
        for ids in (self.users, self.items):
            digest.update(repr(ids.text.tolist()).encode())
        for column in (self.user_idx, self.item_idx, self.positive, self.rating):
            digest.update(b"" if column is None else column.tobytes())
        return digest.hexdigest()[:16]

    def __len__(self) -> int:
        return len(self.user_idx)

    def __repr__(self) -> str:
        sizes = f"users={self.n_users}, items={self.n_items}, rows={len(self)}"
        return f"Interactions({sizes}, positives={self.positive.sum()})"


def pair_matrix(user_idx: np.ndarray, item_idx: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """A matrix with sorted rows and a 1 for each distinct pair."""
    pairs = (user_idx.astype(np.int32, copy=False), item_idx.astype(np.int32, copy=False))
    matrix = csr_array((np.ones(len(user_idx), np.float32), pairs), shape=shape)
    matrix.data[:] = 1
    return matrix


def require_interactions(data: object) -> Interactions:
    if not isinstance(data, Interactions):
        raise TypeError(
            f"Expected Interactions, got {type(data).__name__}. "
            "Pass split.train, or wrap a frame with Interactions.from_frame(frame)."
        )
    return data


def _in_use(ids: Ids, idx: np.ndarray) -> tuple[Ids, np.ndarray]:
    used = np.bincount(idx, minlength=len(ids)) > 0
    if used.all():
        return ids, idx
    return Ids(ids.values[used], ids.kind), (np.cumsum(used, dtype=np.int32) - 1)[idx]
