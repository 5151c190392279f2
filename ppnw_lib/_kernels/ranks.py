"""Ranks with ties averaged."""

import numpy as np

from ppnw_lib._kernels.compiling import compiled


def average_ranks(values: np.ndarray) -> np.ndarray:
    """``scipy.stats.rankdata`` along each row, several times faster because its sort need not be stable.

    >>> average_ranks(np.array([[5.0, 1.0, 5.0]]))
    array([[2.5, 1. , 2.5]])
    """
    return _ranks(values, np.argsort(values, axis=1))


@compiled()
def _ranks(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    ranks, width = np.empty(values.shape), values.shape[1]
    for row in range(len(values)):
        start = 0
        for end in range(1, width + 1):
            if end == width or values[row, order[row, end]] != values[row, order[row, start]]:
                for place in range(start, end):
                    ranks[row, order[row, place]] = (start + end + 1) / 2
                start = end
    return ranks
