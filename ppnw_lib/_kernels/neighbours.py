"""The product of two sparse matrices, written straight into a dense one."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib._kernels.compiling import compiled


def dense_product(left: csr_array, right: csr_array) -> np.ndarray:
    """``(left @ right).toarray()`` in float32, without the sparse result in between."""
    product = np.zeros((left.shape[0], right.shape[1]), np.float32)
    _add_product(product, *_arrays(left), *_arrays(right))
    return product


def _arrays(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # One set of types, so one compilation; unsigned, so no check for negative indices.
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.int64), indices, matrix.data.astype(np.float32, copy=False)


@compiled()
def _add_product(
    product: np.ndarray,
    left_starts: np.ndarray,
    left_columns: np.ndarray,
    left_values: np.ndarray,
    right_starts: np.ndarray,
    right_columns: np.ndarray,
    right_values: np.ndarray,
) -> None:
    for row in range(len(product)):
        sums = product[row]
        for entry in range(left_starts[row], left_starts[row + 1]):
            middle, weight = left_columns[entry], left_values[entry]
            for other in range(np.uint64(right_starts[middle]), np.uint64(right_starts[middle + 1])):
                sums[right_columns[other]] += weight * right_values[other]
