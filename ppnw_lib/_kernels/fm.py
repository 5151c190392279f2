"""One epoch of SGD for the factorisation machine."""

import numpy as np

from ppnw_lib._kernels.compiling import compiled


@compiled()
def fm_epoch(
    linear: np.ndarray,
    factors: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    targets: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rate: float,
    regularization: float,
) -> None:
    total = np.empty(factors.shape[1])
    for row in range(len(users)):
        # The position after the item's last input stands for the user.
        first, end = indptr[items[row]], indptr[items[row] + 1]
        total[:], error = 0.0, targets[row]
        for entry in range(first, end + 1):
            j, x = (indices[entry], values[entry]) if entry < end else (users[row], 1.0)
            error -= linear[j] * x
            for f in range(len(total)):
                error -= total[f] * factors[j, f] * x
                total[f] += factors[j, f] * x
        for entry in range(first, end + 1):
            j, x = (indices[entry], values[entry]) if entry < end else (users[row], 1.0)
            linear[j] += rate * (error * x - regularization * linear[j])
            for f in range(len(total)):
                factors[j, f] += rate * (error * x * (total[f] - factors[j, f] * x) - regularization * factors[j, f])
