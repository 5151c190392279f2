"""Who interacted with what: the one container that models, splits and metrics take."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.errors import DataError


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

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, *, min_rating: float | None = None) -> "Interactions":
        """Take ``user_id``, ``item_id`` and, if present, ``rating`` and ``timestamp``.

        Rows with a blank id are dropped. Repeats keep the latest row, by timestamp and then by position.
        A row is positive unless its rating is 0 or less, or under ``min_rating``.

        >>> frame = pd.DataFrame({"user_id": [1, 1, 1], "item_id": ["a", "b", "a"], "rating": [5, 0, 4]})
        >>> Interactions.from_frame(frame)
        Interactions(users=1, items=2, rows=2, positives=1)
        """
        missing = [name for name in ("user_id", "item_id") if name not in frame.columns]
        if missing:
            raise DataError(f"The frame needs the columns {missing}; it has {list(frame.columns)}.")
        users, user_idx = Ids.encode(frame["user_id"], "user")
        items, item_idx = Ids.encode(frame["item_id"], "item")
        rating = _ratings(frame["rating"]) if "rating" in frame.columns else None
        timestamp = _timestamps(frame["timestamp"]) if "timestamp" in frame.columns else None
        positive = _positives(len(frame), rating, min_rating)

        rows = np.flatnonzero((user_idx != UNKNOWN) & (item_idx != UNKNOWN))
        if len(rows) == 0:
            raise DataError("There are no interactions: no row has both a user id and an item id.")
        if timestamp is not None:
            rows = rows[np.argsort(timestamp[rows], kind="stable")]
        pair = user_idx[rows].astype(np.int64) * len(items) + item_idx[rows]
        _, latest = np.unique(pair[::-1], return_index=True)
        return cls(users, items, user_idx, item_idx, positive, rating, timestamp).take(rows[::-1][latest])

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
        return Interactions(users, items, user_idx, item_idx, self.positive[rows], rating, timestamp, note=self.note)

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
    return Ids(ids.values[used], ids.kind), (np.cumsum(used, dtype=np.int32) - 1)[idx]


def _ratings(column: pd.Series) -> np.ndarray:
    try:
        return pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"Ratings must be numbers: {error}") from error


def _timestamps(column: pd.Series) -> np.ndarray:
    if column.isna().any():
        raise DataError(f"{column.isna().sum():,} rows have no timestamp. Fill them in, or drop the column.")
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None).to_numpy()


def _positives(n_rows: int, rating: np.ndarray | None, min_rating: float | None) -> np.ndarray:
    if rating is None:
        if min_rating is not None:
            raise DataError("min_rating was given, but the data has no ratings.")
        return np.ones(n_rows, bool)
    return ~(rating <= 0) if min_rating is None else (rating > 0) & (rating >= min_rating)
