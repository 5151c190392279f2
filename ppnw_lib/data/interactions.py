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
    by_pair,
    last_rows,
    select,
    stable_order,
    starts_a_run,
    time_order,
    with_blanks_earliest,
    without_blank_columns,
)
from ppnw_lib.data.ids import Ids
from ppnw_lib.data.liking import Kind
from ppnw_lib.data.moments import MOMENT
from ppnw_lib.data.oddities import oddities
from ppnw_lib.data.updating import joined
from ppnw_lib.data.wording import counted
from ppnw_lib.errors import DataError

_CLEAN_TYPES = {"rating": np.dtype(float), "timestamp": MOMENT}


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
    #: The rows as they were read. None stands for one event for each pair.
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
    def from_clean(cls, frame: pd.DataFrame) -> "Interactions":
        """For the built-in datasets: ``from_frame`` without the readers, for columns that are typed and full."""
        users, user_idx = Ids.encode(frame["user_id"], "user")
        items, item_idx = Ids.encode(frame["item_id"], "item")
        log = {name: frame[name].to_numpy(kind) for name, kind in _CLEAN_TYPES.items() if name in frame}
        return cls.from_rows(users, items, user_idx, item_idx, log, min_rating=None, title_texts=None)

    @classmethod
    def from_rows(
        cls, users: Ids, items: Ids, user_idx: np.ndarray, item_idx: np.ndarray, log: Log, **details: Any
    ) -> "Interactions":
        """For the readers: from each row's user and item, and the log's other columns, in the order of the file."""
        keys, log = by_pair(user_idx.astype(np.int64) * len(items) + item_idx, log)
        user_idx = (keys // len(items)).astype(np.int32)
        item_idx = (keys - user_idx * np.int64(len(items))).astype(np.int32)
        return cls._from_log(users, items, user_idx, item_idx, log, **details)

    @classmethod
    def _from_log(
        cls, users: Ids, items: Ids, user_idx: np.ndarray, item_idx: np.ndarray, log: Log, **details: Any
    ) -> "Interactions":
        """From a log, and the user and item of each of its pairs."""
        log = without_blank_columns(log)
        users, user_idx = _in_use(users, user_idx)
        items, item_idx = _in_use(items, item_idx)
        pair, n_pairs = log["pair"], len(user_idx)
        account, rating, timestamp = [], None, None
        if repeats := len(pair) - n_pairs:
            account.append(f"Merged {counted(repeats, 'row')} into a later one of the same user and item.")
        # Without repeats, the pairs and the log share their arrays.
        latest = last_rows(pair, n_pairs) if repeats else None
        if "rating" in log:
            rating = log["rating"]
            if latest is not None:
                rated = last_rows(pair, n_pairs, ~np.isnan(rating))
                rating = rating[np.where(rated == NO_ROW, latest, rated)]
        positive, reasons = liking.liked_pairs(log, n_pairs, rating, details["min_rating"])
        account += reasons
        if "timestamp" in log:
            timestamp = with_blanks_earliest(log["timestamp"])
            timestamp = timestamp if latest is None else timestamp[latest]
            if undated := np.isnan(log["timestamp"]).sum():
                account.append(f"Gave the earliest time to {counted(undated, 'row')} with a blank timestamp.")
        details["log"], details["title_texts"] = _with_titles_in_use(log, details["title_texts"])
        return cls(users, items, user_idx, item_idx, positive, rating, timestamp, account=tuple(account), **details)

    def summary(self) -> str:
        """What was read, merged and dropped, and why, in a few lines."""
        sizes = f"{counted(self.n_users, 'user')}, {counted(self.n_items, 'item')} and {counted(len(self), 'pair')}"
        liked = "all" if self.positive.all() else f"{self.positive.sum():,}"
        lines = list(self.account)
        log = self._log
        if self.account:
            lines += oddities(self.users, self.items, self.user_idx[log["pair"]], self.item_idx)
        if self.timestamp is not None and self.timestamp.dtype.kind == "M":
            first, last = np.datetime_as_string([np.nanmin(log["timestamp"]), self.timestamp.max()], "D")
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
        rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.arange(len(self))[rows]
        users, user_idx = _in_use(self.users, self.user_idx[rows])
        items, item_idx = _in_use(self.items, self.item_idx[rows])
        rating = None if self.rating is None else self.rating[rows]
        timestamp = None if self.timestamp is None else self.timestamp[rows]
        details = self._details
        if self.log is not None:
            if len(self.log["pair"]) == len(self):
                # Without repeats the log's rows are the pairs, and the arrays that they share stay shared.
                log = {"pair": np.arange(len(rows), dtype=np.int32)}
                for name, whole, part in (("rating", self.rating, rating), ("timestamp", self.timestamp, timestamp)):
                    if part is not None and self.log.get(name) is whole:
                        log[name] = part
                log |= {name: column[rows] for name, column in self.log.items() if name not in log}
            else:
                new_pair = np.full(len(self), NO_ROW, np.int32)
                new_pair[rows] = np.arange(len(rows))
                log = self.log | {"pair": new_pair[self.log["pair"]]}
                log = select(log, np.flatnonzero(log["pair"] != NO_ROW))
            details["log"], details["title_texts"] = _with_titles_in_use(without_blank_columns(log), self.title_texts)
        return Interactions(users, items, user_idx, item_idx, self.positive[rows], rating, timestamp, **details)

    def take_until(self, cutoff: Any) -> tuple["Interactions", np.ndarray]:
        """The data as it stood at a moment, and a mask of the pairs that are new after it. It needs no sorting."""
        log = self._log
        rows = np.flatnonzero(pd.Series(self.event_times) <= cutoff)
        is_new = np.ones(len(self), bool)
        is_new[log["pair"][rows]] = False
        return self._take_rows(log, rows), is_new

    def take_events(self, mask: np.ndarray) -> "Interactions":
        """The data as if only the ``events`` under the mask had been read."""
        in_order = self._time_order[mask]
        is_kept = np.zeros(len(self._time_order), bool)
        is_kept[in_order] = True
        part = self._take_rows(self._log, np.flatnonzero(is_kept))
        # Its events stay in the same order, which spares it the sorting.
        vars(part)["_time_order"] = (np.cumsum(is_kept, dtype=np.int32) - 1)[in_order]
        return part

    def unliked(self, pairs: np.ndarray) -> "Interactions":
        """The same rows, with the pairs under a mask seen but not liked. ``take_events`` would undo that."""
        data, events = replace(self, positive=self.positive & ~pairs), self.events
        vars(data).update(seen=self.seen, events=replace(events, positive=events.positive & ~pairs[events.pair]))
        return data

    def _take_rows(self, log: Log, rows: np.ndarray) -> "Interactions":
        log = select(log, rows)
        is_first = starts_a_run(log["pair"])
        pairs = log["pair"] if is_first.all() else log["pair"][is_first]
        log["pair"] = np.cumsum(is_first, dtype=np.int32) - 1
        data = self._from_log(self.users, self.items, self.user_idx[pairs], self.item_idx[pairs], log, **self._details)
        return replace(data, account=())

    def updated(self, newer: "Interactions") -> "Interactions":
        """This log and a later export together. That may hold all rows, only the new ones, or an overlap.

        Ids are matched by their text. No event is counted twice, and a newer row can take back a like.
        """
        sides = (self, require_interactions(newer))
        users, items = self.users.union(newer.users), self.items.union(newer.items)
        min_rating = self.min_rating if newer.min_rating is None else newer.min_rating
        logs = [side._rows_keyed_by(users, items) for side in sides]
        log, texts = joined(logs, [side.title_texts for side in sides], min_rating)
        details = self._details | {"min_rating": min_rating, "like": newer.like or self.like, "title_texts": texts}
        user_idx, item_idx = np.divmod(log.pop("pair"), len(items))
        return replace(self.from_rows(users, items, user_idx, item_idx, log, **details), account=())

    def _rows_keyed_by(self, users: Ids, items: Ids) -> Log:
        """The rows in time order, with a key in place of each pair's number that is the same in any log."""
        keys = users.find(self.users.values).astype(np.int64)[self.user_idx] * len(items)
        keys += items.find(self.items.values)[self.item_idx]
        log = self._log | {"pair": keys[self._log["pair"]]}
        del log["position"]
        return select(log, self._time_order)

    @cached_property
    def events(self) -> Events:
        """Every row that was read, repeats included, in time order."""
        log, order = self._log, self._time_order
        pair = log["pair"][order]
        amount = log["quantity"][order] if "quantity" in log else np.ones(len(pair), np.float32)
        return Events(
            user_idx=self.user_idx[pair],
            item_idx=self.item_idx[pair],
            timestamp=with_blanks_earliest(log["timestamp"][order]) if "timestamp" in log else None,
            amount=np.nan_to_num(amount, nan=1),
            positive=(self.positive[log["pair"]] & liking.liked_rows(log, self.min_rating))[order],
            pair=pair,
        )

    @cached_property
    def titles(self) -> np.ndarray | None:
        """Each item's title, "" where it has none. It is that of the earliest row, so no later renaming leaks."""
        if self.log is None or self.title_texts is None:
            return None
        backwards = select({name: self.log[name] for name in ("pair", "title")}, self._time_order[::-1])
        earliest = last_rows(self.item_idx[backwards["pair"]], self.n_items, backwards["title"] >= 0)
        return np.where(earliest == NO_ROW, "", self.title_texts[backwards["title"][earliest]])

    @cached_property
    def _log(self) -> Log:
        if self.log is not None:
            return self.log
        rows = np.arange(len(self), dtype=np.int32)
        kind = None if self.positive.all() else np.where(self.positive, Kind.LIKE, Kind.REJECTION).astype(np.int8)
        log = {"pair": rows, "position": rows, "rating": self.rating, "timestamp": self.timestamp, "kind": kind}
        return {name: column for name, column in log.items() if column is not None}

    @cached_property
    def _time_order(self) -> np.ndarray:
        return time_order(self._log).astype(np.int32)

    @property
    def _details(self) -> dict[str, Any]:
        """What a part of the data inherits from the whole."""
        return {"note": self.note, "min_rating": self.min_rating, "like": self.like, "title_texts": self.title_texts}

    @property
    def event_times(self) -> np.ndarray | None:
        """The times of the ``events`` in no particular order, for when sorting them is not worth its cost."""
        return with_blanks_earliest(self._log["timestamp"]) if "timestamp" in self._log else None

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
    used = np.bincount(idx, minlength=count) > 0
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
