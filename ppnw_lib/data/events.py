"""The rows of a log, repeats included, and the array operations that turn them into pairs."""

from dataclasses import dataclass

import numpy as np

#: Columns with one entry for each row, sorted by pair and then by time. ``pair`` numbers the row's (user, item)
#: pair, and ``position`` orders the rows of one moment. The others are there if the export had them: ``timestamp``,
#: ``rating`` and ``quantity`` (NaT or NaN where blank), ``kind`` (see ``liking``) and ``title`` (an index into the
#: distinct titles, -1 where blank).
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
    def is_blank(name: str, column: np.ndarray) -> bool:
        return bool((column < 0).all() if name == "title" else np.isnan(column).all())

    optional = log.keys() & {"timestamp", "rating", "quantity", "title"}
    # The first cell settles nearly every column.
    blank = {name for name in optional if is_blank(name, log[name][:1]) and is_blank(name, log[name])}
    return {name: column for name, column in log.items() if name not in blank}


def time_order(log: Log) -> np.ndarray:
    """The rows by time, blanks first, and then by position."""
    order = stable_order(log["position"])
    return order[stable_order(log["timestamp"][order])] if "timestamp" in log else order


def stable_order(values: np.ndarray) -> np.ndarray:
    """A stable ``argsort`` that puts blanks first, and is several times as fast for most integers and dates."""
    keys = sort_keys(values)
    if (keys[1:] >= keys[:-1]).all():
        return np.arange(len(keys))
    position_bits = len(keys).bit_length()
    if keys.dtype.kind != "i":
        return np.argsort(keys, kind="stable")
    if int(keys.max()) - int(keys.min()) >= 2 ** (63 - position_bits):
        # Whole seconds that are counted in microseconds fit once the zeros are divided out.
        return np.argsort(keys, kind="stable") if (keys % 10**6).any() else stable_order(keys // 10**6)
    # Values that carry their position in the low bits need only a plain sort.
    packed = np.subtract(keys, keys.min(), dtype=np.int64)
    packed <<= position_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << position_bits) - 1
    return packed


def by_pair(keys: np.ndarray, rows: Log) -> tuple[np.ndarray, Log]:
    """The distinct keys in order, and the log of rows that are given in the order of a file, each with its pair's key.

    It empties ``rows``.

    >>> keys, log = by_pair(np.array([7, 3, 7]), {"timestamp": np.array([5, 1, 2])})
    >>> keys.tolist(), log["pair"].tolist(), log["position"].tolist()
    ([3, 7], [0, 1, 1], [1, 2, 0])
    """
    order = stable_order(keys)
    keys = keys[order]
    is_first = starts_a_run(keys)
    pair = np.cumsum(is_first, dtype=np.int32) - 1
    if "timestamp" in rows and not is_first.all():
        repeated = np.flatnonzero(~(is_first & np.roll(is_first, -1)))
        by_time = repeated[stable_order(rows["timestamp"][order[repeated]])]
        order[repeated] = order[by_time[stable_order(pair[by_time])]]
    # Each column is let go as soon as it is sorted, to keep the peak of memory low.
    log = {name: rows.pop(name)[order] for name in list(rows)}
    return keys[is_first], log | {"pair": pair, "position": order.astype(np.int32)}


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


def sort_keys(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "M":
        return values.view(np.int64)  # NaT is the smallest integer there is.
    return np.nan_to_num(values, nan=-np.inf) if values.dtype.kind == "f" else values


def starts_a_run(values: np.ndarray) -> np.ndarray:
    return np.append(True, values[1:] != values[:-1])[: len(values)]
