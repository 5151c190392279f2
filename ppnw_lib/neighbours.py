"""The most similar training users, who stand in for a user that a model was not fitted on."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, vstack

from ppnw_lib._kernels.csr_products import dense_product
from ppnw_lib.ranking import row_slices


def largest_by_row(rows_at: Callable[[slice], np.ndarray], shape: tuple[int, int], count: int) -> csr_array:
    """The ``count`` largest values above 0 in each row of a matrix that is made in slices, scaled to sum to 1."""
    count, parts = min(count, shape[1]), []
    for rows in row_slices(*shape):
        values = rows_at(rows)
        # Negated, because NumPy partitions ten times slower when the many zeros are the smallest values.
        columns = np.argpartition(-values, count - 1)[:, :count]
        kept = np.take_along_axis(values, columns, 1)
        kept /= np.maximum(kept.sum(1, keepdims=True), np.finfo(np.float32).tiny)
        starts = np.arange(len(values) + 1, dtype=np.int32) * count
        parts.append(csr_array((kept.ravel(), columns.ravel().astype(np.int32), starts), shape=values.shape))
        parts[-1].eliminate_zeros()
    return vstack(parts, format="csr")


def nearest_users(history: csr_array, by_item: csr_array, activity: np.ndarray, count: int) -> csr_array:
    """Histories by training users: weights, by cosine and summing to 1, on the ``count`` most similar.

    ``by_item`` is the training positives, items by users, and ``activity`` how many each user has.
    """
    norms = np.sqrt(np.maximum(activity, 1), dtype=np.float32)

    def cosines(rows: slice) -> np.ndarray:
        # The small addition gives neighbours even to a history that overlaps with nobody's.
        return (dense_product(history[rows], by_item) + 1e-6) / norms

    return largest_by_row(cosines, (history.shape[0], len(activity)), count)
