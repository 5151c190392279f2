"""The rows of a log, repeats included, and the array operations that turn them into pairs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

#: Columns with one entry for each row. ``pair`` numbers the row's (user, item) pair. The others are there if the
#: export had them: ``timestamp``, ``rating`` and ``quantity`` (NaT or NaN where blank), ``kind`` (see ``liking``) and
#: ``title`` (an index into the distinct titles, -1 where blank).
Log = dict[str, np.ndarray]
NO_ROW = -1


@dataclass(frozen=True, eq=False)
class Events:
    """One entry for each row of a log, sorted by time and then by position in the file."""

    user_idx: np.ndarray
    item_idx: np.ndarray
    #: Dates, numbers that only give an order, or None. A blank counts as the earliest time.
    timestamp: np.ndarray | None
    #: The quantity or play count: negative for a return, and 1 where there is none.
    amount: np.ndarray
    #: Whether the row was itself a like, and its pair is liked.
    positive: np.ndarray
    #: The position of the row's pair in the ``Interactions``.
    pair: np.ndarray

    def __len__(self) -> int:
        return len(self.pair)


def select(log: Log, rows: np.ndarray) -> Log:
    return {name: column[rows] for name, column in log.items()}


def without_blank_columns(log: Log) -> Log:
    def is_blank(name: str) -> bool:
        return bool((log[name] < 0).all() if name == "title" else np.isnan(log[name]).all())

    return {name: column for name, column in log.items() if name == "pair" or not is_blank(name)}


def in_time_order(log: Log) -> Log:
    """Sort the rows by time, blanks first, and otherwise keep their order."""
    if "timestamp" not in log:
        return log
    keys = log["timestamp"]
    if keys.dtype.kind == "M":
        keys = keys.view(np.int64)  # NaT is the smallest integer there is.
    elif keys.dtype.kind == "f":
        keys = np.nan_to_num(keys, nan=-np.inf)
    if (keys[1:] >= keys[:-1]).all():
        return log
    return select(log, stable_order(keys))


def stable_order(keys: np.ndarray) -> np.ndarray:
    """``np.argsort(keys, kind="stable")``, several times as fast for most integers."""
    position_bits = len(keys).bit_length()
    if keys.dtype.kind == "i" and len(keys):
        # Whole seconds that are counted in microseconds only fit once the zeros are divided out.
        fits = int(keys.max()) - int(keys.min()) < 2 ** (63 - position_bits)
        if not fits and not (keys % 10**6).any():
            return stable_order(keys // 10**6)
        if fits:
            packed = (keys.astype(np.int64) - keys.min()) << position_bits | np.arange(len(keys))
            packed.sort()
            return packed & (1 << position_bits) - 1
    return np.argsort(keys, kind="stable")


def number_pairs(user_idx: np.ndarray, item_idx: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The users and the items of the distinct pairs, in sorted order, and each row's pair.

    >>> number_pairs(np.array([1, 0, 1]), np.array([4, 7, 4]))
    (array([0, 1]), array([7, 4]), array([1, 0, 1], dtype=int32))
    """
    keys = user_idx.astype(np.int64) * (int(item_idx.max(initial=0)) + 1) + item_idx
    order = stable_order(keys)
    is_first = np.diff(keys[order], prepend=-1) != 0
    pair = np.empty(len(keys), np.int32)
    pair[order] = np.cumsum(is_first, dtype=np.int32) - 1
    first = order[is_first]
    return user_idx[first], item_idx[first], pair


def last_rows(group: np.ndarray, n_groups: int, among: np.ndarray | None = None) -> np.ndarray:
    """Each group's last row, of all or of those under a mask; ``NO_ROW`` if it has none.

    >>> last_rows(np.array([0, 1, 0, 0]), 2, among=np.array([True, False, True, False])).tolist()
    [2, -1]
    """
    rows = np.arange(len(group), dtype=np.int32)
    last = np.full(n_groups, NO_ROW, np.int32)
    np.maximum.at(last, group, rows if among is None else np.where(among, rows, NO_ROW))
    return last


def with_blanks_earliest(times: np.ndarray) -> np.ndarray:
    """As the earliest, undated rows stay on the training side of any split by time."""
    blank = np.isnan(times)
    return np.where(blank, times[~blank].min(), times) if blank.any() else times


def joined(older: Log, newer: Log) -> Log:
    """The rows of two logs that number their pairs and titles alike. A row that is in both is taken from the newer.

    Two rows are one event if their pair, time, kind and sign of quantity agree, so a corrected rating or a running
    total replaces the old one.
    """
    both = {name: _stacked(name, older, newer) for name in {**older, **newer}}
    identity: Log = {name: both[name] for name in ("pair", "kind") if name in both}
    if "timestamp" in older and "timestamp" in newer:
        identity["timestamp"] = both["timestamp"]
    if "quantity" in both:
        identity["is_return"] = both["quantity"] <= 0
    event = pd.DataFrame(identity).groupby(list(identity), sort=False, dropna=False).ngroup()
    n_older = len(older["pair"])
    # Equal rows within one log are repeats. They are matched from the end, where an overlap lies.
    older_keys, newer_keys = (
        pd.Index(side * len(event) + side.groupby(side).cumcount(ascending=False))
        for side in (event.iloc[:n_older], event.iloc[n_older:])
    )
    match = older_keys.get_indexer(newer_keys)
    if "timestamp" in older and "timestamp" not in newer:
        # An undated new row happened after everything known, which is also where NO_ROW points.
        both["timestamp"][n_older:] = older["timestamp"][match]
    kept = np.ones(len(event), bool)
    kept[match[match != NO_ROW]] = False
    return select(both, kept)


def _stacked(name: str, *logs: Log) -> np.ndarray:
    """One column of several logs. Where a log lacks it, its rows are blank, or plain likes."""
    example = next(log[name] for log in logs if name in log)
    blank = {"title": np.int32(-1), "kind": np.int8(1), "quantity": np.float32("nan")}.get(name, np.nan)
    filler = np.datetime64("NaT", "s") if example.dtype.kind == "M" else blank
    return np.concatenate([log[name] if name in log else np.full(len(log["pair"]), filler) for log in logs])
