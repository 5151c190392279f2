"""Collapsing repeats of a (user, item) pair."""

import numpy as np


def latest_rows(
    pair: np.ndarray, timestamp: np.ndarray | None, rating: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct pair in ascending order, its latest row, and its latest row that has a rating if any has.

    Later means by timestamp, a blank one being the earliest, and then by position.

    >>> latest_rows(np.array([7, 3, 7, 7]), np.array([5, 1, 9, 2]), np.array([4, 4, np.nan, 1]))
    (array([1, 2]), array([1, 0]))
    """
    order, ordered = _sorted(pair)
    is_last = np.append(ordered[1:] != ordered[:-1], True)
    is_first = np.roll(is_last, 1)
    # Only the rows of repeated pairs need the slow sort by several keys, of which the last counts most.
    repeated = np.flatnonzero(~(is_first & is_last))
    rows = order[repeated]
    lateness = [rows] if timestamp is None else [rows, timestamp[rows], ~np.isnan(timestamp[rows])]

    def last_by(keys: list[np.ndarray]) -> np.ndarray:
        order[repeated] = rows[np.lexsort([*keys, ordered[repeated]])]
        return order[is_last]

    latest = last_by(lateness)
    if rating is None or not np.isnan(rating[rows]).any():
        return latest, latest
    return latest, last_by([*lateness, ~np.isnan(rating[rows])])


def _sorted(pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in order of their values, and those values."""
    bits = len(pair).bit_length()
    if int(pair.max()).bit_length() + bits > 63:
        order = np.argsort(pair)
        return order, pair[order]
    # Sorting values that carry their position in the low bits is several times as fast as argsort.
    packed = pair << bits | np.arange(len(pair))
    packed.sort()
    return packed & (1 << bits) - 1, packed >> bits
