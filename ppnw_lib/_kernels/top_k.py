"""The compiled cut to each row's k best, from a matrix of scores or straight from the vectors behind them.

A list in the making is a heap with its worst entry at the root. Of equal scores the lower *key* wins: the column,
plus ``_HELD_OUT`` for a test item.
"""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from ppnw_lib._kernels.compiling import compiled
from ppnw_lib._kernels.intrinsics import TILE_ITEMS, TILE_USERS, lanes_at_least, multiply_tile

EMPTY = -1
_HELD_OUT = 2**30
_STRIDE = 64
# Where each row of a sparse matrix starts and ends, and its columns in order.
_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def top_of_scores(scores: np.ndarray, eligible: np.ndarray, held_out: np.ndarray, k: int) -> np.ndarray | None:
    """Each row's k best eligible columns, or None if a score is not finite. ``held_out`` may have no rows."""
    # The k-th highest maximum of over 2k groups of columns is a score that k columns reach, and few more.
    maxima = np.full((len(scores), _STRIDE * (1 + 2 * k // _STRIDE)), -np.inf, scores.dtype)
    if not _fill_maxima(maxima, scores, eligible):
        return None
    maxima.partition(-k)
    best, keys = _empty_heaps(len(scores), k, scores.dtype)
    _fill_from_scores(best, keys, scores, eligible, held_out, maxima[:, -k].copy())
    return keys


def top_of_products(
    queries: np.ndarray, items: np.ndarray, hidden: csr_array, held_out: csr_array, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k best columns and scores in each row of ``queries @ items.T``, which is never stored. It must be finite."""
    best, keys = _empty_heaps(len(queries), k, np.float32)
    queries, items = (np.ascontiguousarray(table, np.float32) for table in (queries, items))
    _fill_from_products(best, keys, queries, items, _sorted_rows(hidden), _sorted_rows(held_out))
    return keys, best


def _empty_heaps(n_rows: int, k: int, dtype: DTypeLike) -> tuple[np.ndarray, np.ndarray]:
    return np.full((n_rows, k), -np.inf, dtype), np.zeros((n_rows, k), np.int32)


def _sorted_rows(matrix: csr_array) -> _Rows:
    matrix = matrix.astype(bool)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix.indptr[:-1].astype(np.int64), matrix.indptr[1:].astype(np.int64), matrix.indices.astype(np.int32)


@njit
def _is_worse(score: float, key: int, other_score: float, other_key: int) -> bool:
    return (score < other_score) | ((score == other_score) & (key > other_key))


@njit
def _replace_root(best: np.ndarray, keys: np.ndarray, row: int, size: int, score: float, key: int) -> None:
    # Unsigned indices spare numba its check for negative ones, which would lengthen every step down.
    at, place, child, one = np.uint64(row), np.uint64(0), np.uint64(1), np.uint64(1)
    while child < np.uint64(size):
        sibling = min(child + one, np.uint64(size - 1))
        child += np.uint64(_is_worse(best[at, sibling], keys[at, sibling], best[at, child], keys[at, child]))
        if _is_worse(score, key, best[at, child], keys[at, child]):
            break
        best[at, place], keys[at, place] = best[at, child], keys[at, child]
        place, child = child, child + child + one
    best[at, place], keys[at, place] = score, key


@njit
def _sort_heaps(best: np.ndarray, keys: np.ndarray) -> None:
    """Put each row best first, and turn its keys into columns."""
    for row in range(len(best)):
        for last in range(best.shape[1] - 1, -1, -1):
            score, key = best[row, 0], keys[row, 0]
            _replace_root(best, keys, row, last, best[row, last], keys[row, last])
            best[row, last], keys[row, last] = score, EMPTY if score == -np.inf else key & (_HELD_OUT - 1)


@compiled()
def _fill_maxima(maxima: np.ndarray, scores: np.ndarray, eligible: np.ndarray) -> bool:
    """Take the eligible maxima of interleaved columns, and say whether every score is finite."""
    for row in range(len(scores)):
        highest, width, finite = maxima[row], maxima.shape[1], np.int32(0)
        for start in range(0, scores.shape[1], width):
            stretch, counts = scores[row, start : start + width], eligible[row, start : start + width]
            for offset in range(len(stretch)):
                score, so_far = stretch[offset], highest[offset]
                finite += np.int32(abs(score) < np.float32(np.inf))
                highest[offset] = score if counts[offset] & (score > so_far) else so_far
        if finite < scores.shape[1]:
            return False
    return True


@compiled()
def _fill_from_scores(
    best: np.ndarray,
    keys: np.ndarray,
    scores: np.ndarray,
    eligible: np.ndarray,
    held_out: np.ndarray,
    floors: np.ndarray,
) -> None:
    for row, cut in enumerate(floors):
        for start in range(0, scores.shape[1], _STRIDE):
            # Few stretches hold a contender, and counting them is one vectorised pass.
            stretch, contenders = scores[row, start : start + _STRIDE], np.int32(0)
            for offset in range(len(stretch)):
                contenders += np.int32(stretch[offset] >= cut)
            if contenders == 0:
                continue
            for offset in range(len(stretch)):
                score, column = stretch[offset], start + offset
                if score >= cut and eligible[row, column]:
                    key = column + _HELD_OUT * (len(held_out) > 0 and held_out[row, column])
                    if _is_worse(best[row, 0], keys[row, 0], score, key):
                        _replace_root(best, keys, row, best.shape[1], score, key)
                        cut = max(cut, best[row, 0])
    _sort_heaps(best, keys)


@njit
def _holds(rows: _Rows, row: int, column: int) -> bool:
    """Whether a row holds a column. This consumes the row up to there, so later columns must be no lower."""
    starts, ends, columns = rows
    at, end = starts[row], ends[row]
    while at < end and columns[at] < column:
        at += 1
    starts[row] = at
    return at < end and columns[at] == column


@compiled()
def _fill_from_products(
    best: np.ndarray, keys: np.ndarray, queries: np.ndarray, items: np.ndarray, hidden: _Rows, held_out: _Rows
) -> None:
    lanes, tile = np.zeros((items.shape[1], TILE_USERS), np.float32), np.empty((TILE_ITEMS, TILE_USERS), np.float32)
    for first_row in range(0, len(queries), TILE_USERS):
        cuts = np.full(TILE_USERS, np.inf, np.float32)
        for lane in range(min(TILE_USERS, len(queries) - first_row)):
            cuts[lane] = -np.inf
            for factor in range(len(lanes)):
                lanes[factor, lane] = queries[first_row + lane, factor]
        for first in range(0, len(items), TILE_ITEMS):
            multiply_tile(tile, lanes, items, first)
            for place in range(min(TILE_ITEMS, len(items) - first)):
                contenders, column = lanes_at_least(tile, place, cuts), first + place
                while contenders:
                    lane = trailing_zeros(contenders)
                    contenders &= contenders - 1
                    row, score = first_row + lane, tile[place, lane]
                    if not _holds(hidden, row, column):
                        key = column + _HELD_OUT * _holds(held_out, row, column)
                        if _is_worse(best[row, 0], keys[row, 0], score, key):
                            _replace_root(best, keys, row, best.shape[1], score, key)
                            cuts[lane] = best[row, 0]
    _sort_heaps(best, keys)
