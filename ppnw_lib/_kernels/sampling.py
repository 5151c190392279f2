"""The loops that shuffle examples, draw negatives and count a user's later rows."""

import numpy as np
from numba import njit

from ppnw_lib._kernels.compiling import compiled
from ppnw_lib._kernels.intrinsics import prefetch

# The columns of a table of examples. The negatives follow the positive. ORDER is how many steps from the
# user the positive was found: 1 for their own items, more only for HOP-Rec's walks.
USER, ORDER, POSITIVE = 0, 1, 2
# How many rows ahead a shuffled row's place is fetched into the cache.
_LOOKAHEAD = 32


@njit(inline="always")
def _below(state: np.uint64, limit: int) -> tuple[np.uint64, np.uint32]:
    """One step of SplitMix64, scaled to [0, limit). Several times faster than calling NumPy's generator."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, np.uint32(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@njit(inline="always")
def _move(pool: np.ndarray, place: np.ndarray, item: int, target: int) -> None:
    displaced, source = pool[target], place[item]
    pool[target], pool[source] = item, displaced
    place[item], place[displaced] = target, source


@njit(inline="always")
def _set_aside(pool: np.ndarray, place: np.ndarray, items: np.ndarray) -> int:
    """Move ``items`` to the pool's end and count the rest, so that no draw is ever rejected."""
    free = len(pool)
    for item in items:
        free -= 1
        _move(pool, place, item, free)
    return free


@compiled()
def fill_examples(
    examples: np.ndarray,
    rows: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    n_items: int,
    state: np.uint64,
) -> None:
    pool, place = np.arange(n_items, dtype=np.int32), np.arange(n_items, dtype=np.int32)
    slots = np.empty(len(rows), np.uint32)
    for row in range(len(rows)):
        state, other = _below(state, row + 1)
        slots[row] = slots[other]
        slots[other] = row
    user, free = -1, 0
    for row, slot in enumerate(slots):
        ahead = slots[min(row + _LOOKAHEAD, len(slots) - 1)] * examples.shape[1]
        prefetch(examples, ahead)
        prefetch(examples, ahead + examples.shape[1] - 1)
        if rows[row, USER] != user:
            user = rows[row, USER]
            free = _set_aside(pool, place, indices[indptr[user] : indptr[user + 1]])
        for column in range(POSITIVE + 1):
            examples[slot, column] = rows[row, column]
        for column in range(POSITIVE + 1, examples.shape[1]):
            state, drawn = _below(state, free)
            examples[slot, column] = pool[drawn]


@compiled()
def fill_distinct(drawn: np.ndarray, indptr: np.ndarray, indices: np.ndarray, n_items: int, state: np.uint64) -> None:
    pool, place = np.arange(n_items, dtype=np.int32), np.arange(n_items, dtype=np.int32)
    for row in range(len(drawn)):
        free = _set_aside(pool, place, indices[indptr[row] : indptr[row + 1]])
        for column in range(min(drawn.shape[1], free)):
            state, position = _below(state, free - column)
            drawn[row, column] = pool[position]
            _move(pool, place, pool[position], free - column - 1)


@compiled()
def later_repeats(users: np.ndarray, n_users: int) -> np.ndarray:
    """How often each entry occurs again. A groupby would sort to find that."""
    repeats, met = np.empty(len(users), np.int32), np.zeros(n_users, np.int32)
    for at in range(len(users) - 1, -1, -1):
        repeats[at] = met[users[at]]
        met[users[at]] += 1
    return repeats
