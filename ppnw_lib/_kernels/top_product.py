"""The largest entries in each row of a product of sparse matrices, which is never stored whole."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from ppnw_lib._kernels.compiling import compiled
from ppnw_lib._kernels.csr_products import Rows, fetch_sparse_row, rows_of

_BUCKETS = 256


def top_product(
    left: csr_array, right: csr_array, count: int, plus: csr_array | None = None, allowed: np.ndarray | None = None
) -> csr_array:
    """The ``count`` largest entries above 0 in each row of ``left @ right + plus``, among the ``allowed`` columns."""
    shape = left.shape[0], right.shape[1]
    plus = csr_array(shape) if plus is None else plus
    # Room for full rows. Pages that are never written take no memory.
    room = int(np.count_nonzero(np.diff(left.indptr) + np.diff(plus.indptr))) * min(count, shape[1]) + 1
    starts, columns, values = np.zeros(shape[0] + 1, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    allowed = np.ones(shape[1], bool) if allowed is None else allowed
    _fill(starts, columns, values.view(np.int32), rows_of(left), rows_of(right), rows_of(plus), allowed, count)
    return csr_array((values[: starts[-1]], columns[: starts[-1]], starts), shape=shape)


@compiled()
def _fill(
    starts: np.ndarray,
    columns: np.ndarray,
    bits: np.ndarray,
    left: Rows,
    right: Rows,
    plus: Rows,
    allowed: np.ndarray,
    count: int,
) -> None:
    """Floats above 0 are in the order of their bits, so they are selected as integers."""
    (left_starts, middles, weights), right_starts = left, right[0]
    sums, counts = np.zeros(len(allowed), np.float32), np.empty(_BUCKETS, np.int32)
    met, met_bits, sum_bits = np.empty(len(sums) + 1, np.uint32), np.empty(len(sums) + 1, np.int32), sums.view(np.int32)
    for row in range(len(starts) - 1):
        entries, terms = range(left_starts[row], left_starts[row + 1]), np.int64(plus[0][row + 1] - plus[0][row])
        for entry in entries:
            terms += np.int64(right_starts[middles[entry] + 1] - right_starts[middles[entry]])
        # With this many terms it is quicker to look at every column than to note the ones that were met.
        is_dense = 2 * terms > len(sums)
        n_met = _add_row(sums, met, np.uint64(0), is_dense, plus, row, np.float32(1))
        for entry in entries:
            fetch_sparse_row(right, middles[min(entry + 3, len(middles) - 1)])
            n_met = _add_row(sums, met, n_met, is_dense, right, middles[entry], weights[entry])
        size = np.uint64(0)
        for place in range(np.uint64(len(sums)) if is_dense else n_met):
            column = np.uint32(place) if is_dense else met[place]
            met[size], met_bits[size] = column, sum_bits[column]
            size += np.uint64((sum_bits[column] > 0) & allowed[column])
            sum_bits[column] = 0
        starts[row + 1] = _keep_largest(columns, bits, starts[row], met, met_bits, size, count, counts)


@njit(inline="always")
def _add_row(
    sums: np.ndarray, met: np.ndarray, n_met: np.uint64, is_dense: bool, matrix: Rows, row: int, weight: np.float32
) -> np.uint64:
    """Add a weighted row to the sums. Unless ``is_dense``, append the columns that it is the first to meet."""
    starts, columns, values = matrix
    entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
    if is_dense:
        for entry in entries:
            sums[columns[entry]] += weight * values[entry]
        return n_met
    for entry in entries:
        column = met[n_met] = columns[entry]
        n_met += np.uint64(sums[column] == 0)
        sums[column] += weight * values[entry]
    return n_met


@njit
def _keep_largest(
    columns: np.ndarray,
    bits: np.ndarray,
    end: int,
    met: np.ndarray,
    met_bits: np.ndarray,
    size: np.uint64,
    wanted: int,
    counts: np.ndarray,
) -> int:
    """Append the ``wanted`` largest at ``end``, and return the new end. Of equal ones, the first met are kept.

    Each round sorts the values into buckets, keeps those above the bucket of the cut, and goes on with that bucket.
    """
    while size > wanted:
        low, high, shift = met_bits[0], met_bits[0], 0
        for place in range(size):
            low, high = min(low, met_bits[place]), max(high, met_bits[place])
        if low == high:
            break
        while (high - low) >> shift >= _BUCKETS:
            shift += 1
        counts[:] = 0
        for place in range(size):
            counts[np.uint32((met_bits[place] - low) >> shift)] += 1
        cut = (high - low) >> shift
        while counts[cut] < wanted:
            wanted -= counts[cut]
            cut -= 1
        floor, ceiling, undecided = low + (cut << shift), low + ((cut + 1) << shift), np.uint64(0)
        for place in range(size):
            value = met_bits[place]
            if value >= floor:
                columns[end], bits[end] = met[place], value
                met[undecided], met_bits[undecided] = met[place], value
                end += value >= ceiling
                undecided += np.uint64(value < ceiling)
        size = undecided
    for place in range(min(np.int64(size), np.int64(wanted))):
        columns[end], bits[end] = met[place], met_bits[place]
        end += 1
    return end
