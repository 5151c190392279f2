"""Uniform draws of the items that a user does not have."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib._kernels.sampling import ORDER, POSITIVE, USER, fill_distinct, fill_examples
from ppnw_lib.errors import DataError

__all__ = ["ORDER", "POSITIVE", "USER", "draw_distinct", "draw_examples", "positive_rows", "require_positives"]


def require_positives(positives: csr_array) -> None:
    if positives.nnz == 0:
        raise DataError("There is nothing to learn from: no row is positive. Check the ratings and min_rating.")


def positive_rows(positives: csr_array) -> np.ndarray:
    """One row for each positive, sorted by user, without users who have every item and so no negative."""
    require_positives(positives)
    counts = np.diff(positives.indptr)
    users = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    rows = np.column_stack([users, np.ones_like(users), positives.indices.astype(np.int32)])
    rows = rows[counts[users] < positives.shape[1]]
    if len(rows) == 0:
        raise DataError("There is nothing to learn from: every user has every item, so none has a negative.")
    return rows


def draw_examples(rows: np.ndarray, positives: csr_array, negatives: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffle rows that are sorted by user, and add to each ``negatives`` items outside the user's positives."""
    examples = np.empty((len(rows), POSITIVE + 1 + negatives), np.int32)
    fill_examples(examples, rows, positives.indptr, positives.indices, positives.shape[1], _state(rng))
    return examples


def draw_distinct(excluded: csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """For each row, ``count`` different items that it does not hold; -1 pads a row that has too few."""
    drawn = np.full((excluded.shape[0], min(count, excluded.shape[1])), -1, np.int32)
    fill_distinct(drawn, excluded.indptr, excluded.indices, excluded.shape[1], _state(rng))
    return drawn


def _state(rng: np.random.Generator) -> np.uint64:
    return rng.integers(2**64, dtype=np.uint64)
