"""Each user's liked items, latest first, with when and how often they took them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.discovery.periods import Clock

#: Ages are in horizons before the present, and 0 without a calendar.
ENTRY = np.dtype(
    [("user", "i4"), ("item", "i4"), *((name, "f4") for name in ("age", "first_age", "count", "recent", "amount"))]
)
# The half-life, in horizons, of an event's part in ``recent``.
_RECENT = 4


def decay(age: np.ndarray, half_life: float) -> np.ndarray:
    """Halves with each ``half_life``. It stops at a billionth, since arithmetic on far smaller floats is slow."""
    return np.exp2(-np.minimum(age / np.float32(half_life), 30))


@dataclass(frozen=True)
class Histories:
    """One ``ENTRY`` for each liked pair, sorted by user and then latest first."""

    entries: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of(cls, data: Interactions, clock: Clock) -> "Histories":
        events = data.events
        liked = np.flatnonzero(events.positive)
        pair = events.pair[liked]
        ages = clock.ages(None if events.timestamp is None else events.timestamp[liked], len(liked))

        # Events are in order of time, so a pair's last event has its highest number.
        first, last = np.full(len(data), len(liked)), np.full(len(data), -1)
        np.minimum.at(first, pair, np.arange(len(liked)))
        np.maximum.at(last, pair, np.arange(len(liked)))
        kept = np.flatnonzero(last >= 0)
        kept = kept[np.argsort(data.user_idx[kept].astype(np.int64) * len(liked) - last[kept])]

        entries = np.empty(len(kept), ENTRY)
        entries["user"], entries["item"] = data.user_idx[kept], data.item_idx[kept]
        entries["age"], entries["first_age"] = ages[last[kept]], ages[first[kept]]
        for name, weights in (("count", None), ("recent", decay(ages, _RECENT)), ("amount", events.amount[liked])):
            entries[name] = np.bincount(pair, weights, len(data))[kept]
        entries["amount"] = np.clip(entries["amount"], 0.01, 1e9)
        return cls(entries, (data.n_users, data.n_items))

    @classmethod
    def undated(cls, liked: csr_array) -> "Histories":
        entries = np.zeros(liked.nnz, ENTRY)
        entries["user"], entries["item"] = liked.tocoo().coords
        entries["count"] = entries["recent"] = entries["amount"] = 1
        return cls(entries, liked.shape)

    def __getitem__(self, field: str) -> np.ndarray:
        return self.entries[field]

    @cached_property
    def starts(self) -> np.ndarray:
        return np.append(0, np.bincount(self["user"], minlength=self.shape[0]).cumsum()).astype(np.int32)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def place(self) -> np.ndarray:
        """How many items the user has taken since each entry."""
        return np.arange(len(self.entries), dtype=np.int32) - self.starts[self["user"]]

    def matrix(self, weights: np.ndarray | None = None) -> csr_array:
        """Users by items, with a weight for each entry. The rows are in the entries' order, and so not sorted."""
        weights = np.ones(len(self.entries)) if weights is None else weights
        return csr_array((weights.astype(np.float32), self["item"].copy(), self.starts.copy()), shape=self.shape)

    def sum_by_user(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self["user"], values, self.shape[0])

    def where(self, kept: np.ndarray) -> "Histories":
        return Histories(self.entries[kept], self.shape)

    def of_users(self, user_idx: np.ndarray) -> "Histories":
        """A row for each of these users. An ``UNKNOWN`` one's is empty."""
        lengths = np.where(user_idx == UNKNOWN, 0, self.lengths[user_idx])
        rows = np.repeat(np.arange(len(user_idx)), lengths)
        entries = self.entries[(self.starts[user_idx] - lengths.cumsum() + lengths)[rows] + np.arange(len(rows))]
        entries["user"] = rows
        return Histories(entries, (len(user_idx), self.shape[1]))

    def overridden(self, newer: "Histories", item_idx: np.ndarray, liked: csr_array) -> "Histories":
        """These histories with newer ones of the same rows, whose items have ``item_idx``, cut to the ``liked``."""
        supplied = newer.entries.copy()
        supplied["item"] = item_idx[supplied["item"]]
        entries = np.concatenate([supplied[supplied["item"] != UNKNOWN], self.entries])
        pairs = entries["user"].astype(np.int64) * self.shape[1] + entries["item"]
        _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
        # The supplied rows may or may not repeat the known ones, so the larger tally is the one that is certain.
        for name in ("first_age", "count", "recent", "amount"):
            np.maximum.at(entries[name], first[pair], entries[name].copy())
        np.minimum.at(entries["age"], first[pair], entries["age"].copy())
        entries = entries[np.sort(first)]
        entries = entries[liked[entries["user"], entries["item"]] > 0] if len(entries) else entries
        return Histories(entries[np.lexsort([entries["age"], entries["user"]])], self.shape)
