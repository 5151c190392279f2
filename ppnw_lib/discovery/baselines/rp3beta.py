"""RP3beta, item-to-item random walks."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib._kernels.csr_products import dense_product
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.discovery.baselines.baseline import Baseline
from ppnw_lib.neighbours import largest_by_row
from ppnw_lib.settings import Count, NonNegative


class RP3beta(Baseline):
    """RP3beta (Paudel et al. 2016): scores X W, where W_ij ∝ n_j^−beta Σ_u |I_u|^−alpha over the users of both.

    Each row of W keeps its ``neighbours`` largest entries off the diagonal, scaled to sum to 1.
    """

    alpha: NonNegative = 0.5
    beta: NonNegative = 0.3
    neighbours: Count = 300

    def _fit(self, train: Interactions) -> None:
        positives = train.positives
        by_item = positives.T.tocsr()
        to_items = positives.copy()
        activity, popularity = np.diff(positives.indptr), np.diff(by_item.indptr)
        to_items.data[:] = np.repeat(activity, activity) ** -self.alpha * popularity[positives.indices] ** -self.beta

        def walks(rows: slice) -> np.ndarray:
            weights = dense_product(by_item[rows], to_items)
            np.fill_diagonal(weights[:, rows], 0)
            return weights

        self.weights_ = largest_by_row(walks, (train.n_items, train.n_items), self.neighbours)

    def score_histories(self, history: csr_array) -> np.ndarray:
        return dense_product(history, self.weights_)
