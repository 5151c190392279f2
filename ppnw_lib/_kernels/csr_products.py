"""Products of SciPy's sparse matrices that are dense, without a sparse result or a transpose in between."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from ppnw_lib._kernels.compiling import compiled, vectorised
from ppnw_lib._kernels.intrinsics import LINE, prefetch, prefetch_shared

#: Where each row starts, and each entry's column and value.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def rows_of(matrix: csr_array) -> Rows:
    # One set of types, so one compilation; unsigned, so no check for negative indices.
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.int32, copy=False).view(np.uint32), indices, matrix.data.astype("f4", copy=False)


def dense_product(left: csr_array, right: csr_array) -> np.ndarray:
    """``(left @ right).toarray()`` in float32."""
    product = np.zeros((left.shape[0], right.shape[1]), np.float32)
    _add_product(product, rows_of(left), rows_of(right))
    return product


def gram_product(matrix: csr_array, table: np.ndarray) -> np.ndarray:
    """``matrix.T @ (matrix @ table)``, for a contiguous float32 table."""
    product = np.zeros_like(table)
    _add_gram_product(product, rows_of(matrix), table)
    return product


def quadratic_forms(rows: csr_array, square: np.ndarray) -> np.ndarray:
    """``x @ square @ x`` for each row x."""
    forms = np.zeros(rows.shape[0], np.float32)
    _fill_quadratic_forms(forms, rows_of(rows), square)
    return forms


@njit(inline="always")
def fetch_sparse_row(rows: Rows, row: int) -> None:
    """Start loading a row that will be needed soon. The CPU cannot foresee these jumps in a large table."""
    starts, columns, values = rows
    for entry in range(np.int64(starts[row]), min(starts[row + 1], starts[row] + 8 * LINE), LINE):
        prefetch_shared(columns, entry)
        prefetch_shared(values, entry)


@njit(inline="always")
def fetch_dense_row(table: np.ndarray, row: int) -> None:
    for offset in range(0, table.shape[1], LINE):
        prefetch_shared(table, np.int64(row) * table.shape[1] + offset)


@compiled()
def _add_product(product: np.ndarray, left: Rows, right: Rows) -> None:
    (left_starts, middles, weights), (right_starts, right_columns, right_values) = left, right
    for row in range(len(product)):
        sums = product[row]
        for entry in range(left_starts[row], left_starts[row + 1]):
            middle, weight = middles[entry], weights[entry]
            for other in range(np.uint64(right_starts[middle]), np.uint64(right_starts[middle + 1])):
                sums[right_columns[other]] += weight * right_values[other]


@vectorised
def _add_gram_product(product: np.ndarray, matrix: Rows, table: np.ndarray) -> None:
    starts, columns, values = matrix
    sums = np.empty(table.shape[1], np.float32)
    for row in range(len(starts) - 1):
        sums[:] = 0
        for entry in range(starts[row], starts[row + 1]):
            fetch_dense_row(table, columns[min(entry + 8, len(columns) - 1)])
            for offset in range(0, len(sums), LINE):
                prefetch(product, np.int64(columns[entry]) * len(sums) + offset)
            column, value = columns[entry], values[entry]
            for factor in range(len(sums)):
                sums[factor] += value * table[column, factor]
        for entry in range(starts[row], starts[row + 1]):
            column, value = columns[entry], values[entry]
            for factor in range(len(sums)):
                product[column, factor] += value * sums[factor]


@vectorised
def _fill_quadratic_forms(forms: np.ndarray, rows: Rows, square: np.ndarray) -> None:
    starts, columns, values = rows
    for row in range(len(forms)):
        entries, total = range(np.uint64(starts[row]), np.uint64(starts[row + 1])), 0.0
        for entry in entries:
            for other in entries:
                total += values[entry] * square[columns[entry], columns[other]] * values[other]
        forms[row] = total
