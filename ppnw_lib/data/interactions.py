"""Who interacted with what: the one container that models, splits and metrics take."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ppnw_lib.data import liking
from ppnw_lib.data.events import (
    NO_ROW,
    Events,
    Log,
    in_time_order,
    joined,
    last_rows,
    number_pairs,
    select,
    stable_order,
    with_blanks_earliest,
    without_blank_columns,
)
from ppnw_lib.data.ids import Ids
from ppnw_lib.data.oddities import oddities
from ppnw_lib.data.wording import counted
from ppnw_lib.errors import DataError


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Distinct (user, item) rows, sorted by user and then item, and the ``events`` behind them.

    Build one with ``from_frame`` or ``read_interactions``.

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
    #: The kinds of event that were chosen as likes, if any were.
    like: tuple[str, ...] | None = field(default=None, kw_only=True)
    #: The rows as they were read, in time order. Ratings and times are left out where the pairs hold the same.
    #: None stands for one event for each pair.
    log: Log | None = field(default=None, kw_only=True)
    #: The distinct titles, which the log refers to by position.
    title_texts: np.ndarray | None = field(default=None, kw_only=True)

    @classmethod
    def from_frame(cls, frame: Any, **options: Any) -> "Interactions":
        """A pandas, polars or Arrow table with ``user_id`` and ``item_id``, read as ``read_interactions`` reads it.

        It takes the same options, such as ``min_rating``, ``like`` and ``title``. Ratings, quantities, kinds of
        event, times and titles are used where the table has them.

        >>> frame = pd.DataFrame({"user_id": [1, 1, 1], "item_id": ["a", "b", "a"], "rating": [5, 0, 4]})
        >>> print(Interactions.from_frame(frame).summary())
        Columns: user 'user_id', item 'item_id', rating 'rating'.
        Read 3 rows.
        Merged 1 row into a later one of the same user and item.
        Kept 1 pair as seen but not liked: rated 0 or less.
        Result: 1 user, 2 items and 2 pairs, 1 of them liked.
        """
        from ppnw_lib.data.reading import read_interactions  # The readers build on this module.

        return read_interactions(frame, **_standard_columns(frame) | options)

    def read_alike(self, frame: Any) -> "Interactions":
        """``from_frame`` for more rows of this kind, such as a history: with this ``min_rating`` and ``like``."""
        from ppnw_lib.data.reading import read_alike

        return read_alike(frame, self, **_standard_columns(frame))

    @classmethod
    def from_rows(
        cls, users: Ids, items: Ids, user_idx: np.ndarray, item_idx: np.ndarray, log: Log, **details: Any
    ) -> "Interactions":
        """For the readers: from each row's user and item, and the log's other columns, in the order of the file."""
        user_idx, item_idx, pair = number_pairs(user_idx, item_idx)
        return cls._from_log(users, items, user_idx, item_idx, in_time_order(log | {"pair": pair}), **details)

    @classmethod
    def _from_log(
        cls, users: Ids, items: Ids, user_idx: np.ndarray, item_idx: np.ndarray, log: Log, **details: Any
    ) -> "Interactions":
        """From a log in time order, and the user and item of each pair that it may refer to."""
        log = without_blank_columns(log)
        used, log["pair"] = _renumbered(log["pair"], len(user_idx))
        users, user_idx = _in_use(users, user_idx[used])
        items, item_idx = _in_use(items, item_idx[used])
        pair, n_pairs = log["pair"], len(user_idx)
        account, rating, timestamp, undated = [], None, None, 0
        if repeats := len(pair) - n_pairs:
            account.append(f"Merged {counted(repeats, 'row')} into a later one of the same user and item.")
        latest = last_rows(pair, n_pairs)
        if "rating" in log:
            is_rated = ~np.isnan(log["rating"])
            rated = latest if is_rated.all() else last_rows(pair, n_pairs, is_rated)
            rating = log["rating"][np.where(rated == NO_ROW, latest, rated)]
        positive, reasons = liking.liked_pairs(log, n_pairs, rating, details["min_rating"])
        account += reasons
        if "timestamp" in log:
            timestamp = with_blanks_earliest(log["timestamp"])[latest]
            if undated := np.isnan(log["timestamp"]).sum():
                account.append(f"Gave the earliest time to {counted(undated, 'row')} with a blank timestamp.")
        if not repeats and not undated:
            log = {name: column for name, column in log.items() if name not in ("rating", "timestamp")}
        details["log"], details["title_texts"] = _with_titles_in_use(log, details["title_texts"])
        return cls(users, items, user_idx, item_idx, positive, rating, timestamp, account=tuple(account), **details)

    def summary(self) -> str:
        """What was read, merged and dropped, and why, in a few lines."""
        sizes = f"{counted(self.n_users, 'user')}, {counted(self.n_items, 'item')} and {counted(len(self), 'pair')}"
        liked = "all" if self.positive.all() else f"{self.positive.sum():,}"
        lines = list(self.account)
        if self.account:
            lines += oddities(self.users, self.items, self.events.user_idx, self.item_idx)
        if self.timestamp is not None and self.timestamp.dtype.kind == "M":
            times = self.events.timestamp
            first, last = np.datetime_as_string(np.asarray(times)[[0, -1]], "D")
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
        """The pairs under a mask, or at positions that keep them sorted, with their events. Unused ids go."""
        users, user_idx = _in_use(self.users, self.user_idx[rows])
        items, item_idx = _in_use(self.items, self.item_idx[rows])
        rating = None if self.rating is None else self.rating[rows]
        timestamp = None if self.timestamp is None else self.timestamp[rows]
        details = self._details
        if self.log is not None:
            new_pair = np.full(len(self), NO_ROW, np.int32)
            new_pair[rows] = np.arange(len(user_idx))
            log = self.log | {"pair": new_pair[self.log["pair"]]}
            log = without_blank_columns(select(log, log["pair"] != NO_ROW))
            details["log"], details["title_texts"] = _with_titles_in_use(log, self.title_texts)
        return Interactions(users, items, user_idx, item_idx, self.positive[rows], rating, timestamp, **details)

    def take_events(self, mask: np.ndarray) -> "Interactions":
        """The data as if only the ``events`` under the mask had been read."""
        log = select(self._full_log(), mask)
        data = self._from_log(self.users, self.items, self.user_idx, self.item_idx, log, **self._details)
        return replace(data, account=())

    def updated(self, newer: "Interactions") -> "Interactions":
        """This log and a later export together. That may hold all rows, only the new ones, or an overlap.

        Ids are matched by their text. No event is counted twice, and a newer row can take back a like.
        """
        sides = (self, require_interactions(newer))
        if len({side.timestamp.dtype.kind == "M" for side in sides if side.timestamp is not None}) > 1:
            raise DataError("One log has dates and the other has plain numbers as its times, so they cannot be joined.")
        users, items = self.users.union(newer.users), self.items.union(newer.items)
        user_idx, item_idx, pair = number_pairs(
            np.concatenate([users.find(side.users.values)[side.user_idx] for side in sides]),
            np.concatenate([items.find(side.items.values)[side.item_idx] for side in sides]),
        )
        older_log, newer_log = self._full_log(), newer._full_log()
        older_log["pair"], newer_log["pair"] = pair[older_log["pair"]], pair[len(self) + newer_log["pair"]]
        older_texts, newer_texts = (
            np.array([], object) if side.title_texts is None else side.title_texts for side in sides
        )
        title_codes, title_texts = pd.factorize(np.concatenate([older_texts, newer_texts]))
        if "title" in newer_log:
            newer_log["title"] = np.append(title_codes[len(older_texts) :], -1).astype(np.int32)[newer_log["title"]]
        details: dict[str, Any] = self._details | {"title_texts": title_texts, "like": newer.like or self.like}
        if newer.min_rating is not None:
            details["min_rating"] = newer.min_rating
        liking.rate_alike(older_log, newer_log, details["min_rating"])
        log = in_time_order(joined(older_log, newer_log))
        return replace(self._from_log(users, items, user_idx, item_idx, log, **details), account=())

    @cached_property
    def events(self) -> Events:
        """Every row that was read, repeats included, in time order."""
        log = self._full_log()
        pair = log["pair"]
        return Events(
            user_idx=self.user_idx[pair],
            item_idx=self.item_idx[pair],
            timestamp=with_blanks_earliest(log["timestamp"]) if "timestamp" in log else None,
            amount=np.nan_to_num(log["quantity"], nan=1) if "quantity" in log else np.ones(len(pair), np.float32),
            positive=self.positive[pair] & liking.liked_rows(log, self.min_rating),
            pair=pair,
        )

    @cached_property
    def titles(self) -> np.ndarray | None:
        """Each item's title, "" where it has none. It is that of the earliest row, so no later renaming leaks."""
        if self.log is None or self.title_texts is None:
            return None
        backwards = self.log["title"][::-1]
        earliest = last_rows(self.item_idx[self.log["pair"][::-1]], self.n_items, backwards >= 0)
        return np.where(earliest == NO_ROW, "", self.title_texts[backwards[earliest]])

    def _full_log(self) -> Log:
        """The log, with the columns that only the pairs store."""
        log = self.log
        if log is None:
            log = {"pair": np.arange(len(self), dtype=np.int32)}
            if not self.positive.all():
                log["kind"] = np.where(self.positive, liking.Kind.LIKE, liking.Kind.REJECTION).astype(np.int8)
        of_pairs = {"rating": self.rating, "timestamp": self.timestamp}
        log = log | {
            name: column[log["pair"]] for name, column in of_pairs.items() if column is not None and name not in log
        }
        return in_time_order(log) if self.log is None else log

    @property
    def _details(self) -> dict[str, Any]:
        """What a part of the data inherits from the whole."""
        return {"note": self.note, "min_rating": self.min_rating, "like": self.like, "title_texts": self.title_texts}

    @property
    def has_feedback(self) -> bool:
        """Whether the rows came with ratings, quantities or kinds of event, which can mark one as not liked."""
        return self.rating is not None or any(name in (self.log or {}) for name in ("quantity", "kind"))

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
        """A hash of all that a model can learn from: the pairs, their events and times, and the titles.

        The order of the file counts only among one user's rows of one moment.
        """
        log = self.log or {}
        has_repeats = len(log.get("pair", ())) > len(self)
        if self.timestamp is None and self.titles is None and not has_repeats and "quantity" not in log:
            return self.pairs_fingerprint
        digest = hashlib.sha256(self.pairs_fingerprint.encode())
        digest.update(b"" if self.titles is None else repr(self.titles.tolist()).encode())
        rows = self.events
        columns = [rows.positive, rows.amount, rows.pair]
        if rows.timestamp is None:
            order = np.lexsort(columns)
        else:
            order = stable_order(rows.user_idx)
            columns.append(rows.timestamp.astype("M8[us]" if rows.timestamp.dtype.kind == "M" else np.float64))
        for column in columns:
            digest.update(column[order].tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def pairs_fingerprint(self) -> str:
        """A hash of the pairs and their ratings alone. Copies of a dataset agree in it even if their times differ."""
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


def _standard_columns(frame: Any) -> dict[str, Any]:
    """The reading options that make a frame's standard columns win over any rivals."""
    if not isinstance(frame, pd.DataFrame) and not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(
            f"Expected a pandas, polars or Arrow table with one row for each pair, got {type(frame).__name__}. "
            "For a file, use read_interactions."
        )
    options = {"user": "user_id", "item": "item_id"}
    if isinstance(frame, pd.DataFrame):
        if missing := [name for name in options.values() if name not in frame.columns]:
            raise DataError(
                f"The frame needs the columns {missing}; it has {list(frame.columns)}. "
                "read_interactions takes other names."
            )
        present = (name for name in ("rating", "timestamp") if name in frame.columns)
        options |= {name: name for name in present if frame[name].notna().to_numpy().mean() > 0.5}
    return options


def require_interactions(data: object) -> Interactions:
    if not isinstance(data, Interactions):
        raise TypeError(
            f"Expected Interactions, got {type(data).__name__}. "
            "Pass split.train, or wrap a frame with Interactions.from_frame(frame)."
        )
    return data


def _renumbered(idx: np.ndarray, count: int) -> tuple[np.ndarray | slice, np.ndarray]:
    """Which of ``count`` things the indices refer to, and the indices among those alone."""
    used = np.zeros(count, bool)
    used[idx] = True
    if used.all():
        return slice(None), idx
    return used, (np.cumsum(used, dtype=np.int32) - 1)[idx]


def _in_use(ids: Ids, idx: np.ndarray) -> tuple[Ids, np.ndarray]:
    used, idx = _renumbered(idx, len(ids))
    return ids if isinstance(used, slice) else Ids(ids.values[used], ids.kind), idx


def _with_titles_in_use(log: Log, texts: np.ndarray | None) -> tuple[Log, np.ndarray | None]:
    if texts is None or "title" not in log:
        return log, None
    titled, codes = log["title"] >= 0, log["title"].copy()
    used, codes[titled] = _renumbered(codes[titled], len(texts))
    return log | {"title": codes}, texts[used]
