"""EASE, the closed-form linear autoencoder."""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from ppnw_lib._kernels.csr_products import dense_product, quadratic_forms
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.discovery.baselines.baseline import Baseline
from ppnw_lib.memory import available_bytes
from ppnw_lib.ranking import row_slices
from ppnw_lib.settings import Positive

# For LAPACK's buffers and the blocks of scores.
_WORKING_BYTES = 2**28


class EASE(Baseline):
    """EASE (Steck 2019): scores X B, where P = (XᵀX + λI)⁻¹, B_ij = −P_ij / P_jj and B_jj = 0.

    With fewer users than items, Woodbury's identity gives the same scores from (XXᵀ + λI)⁻¹. So the model holds
    min(users, items)² floats, and ``fit`` raises a ``MemoryError`` at once if there is no room for them.
    """

    regularization: Positive = 500

    @staticmethod
    def bytes_needed(train: Interactions, copies: int = 1) -> int:
        return 4 * copies * min(train.n_users, train.n_items) ** 2 + _WORKING_BYTES

    def _fit(self, train: Interactions) -> None:
        if (needed := self.bytes_needed(train)) > (available := available_bytes()):
            raise MemoryError(
                f"EASE needs {needed / 2**30:,.1f} GiB for {train.n_users:,} users and {train.n_items:,} items, "
                f"and {available / 2**30:,.1f} GiB is available. Use RP3beta or IALS, which hold no dense matrix."
            )
        positives = train.positives
        self.by_users_ = train.n_users < train.n_items
        self.inverse_ = self._inverse_gram(positives if self.by_users_ else positives.T.tocsr())
        # λ times the diagonal of P.
        if self.by_users_:
            self.diagonal_ = 1 - quadratic_forms(self._users_by_item, self.inverse_)
        else:
            self.diagonal_ = self.regularization * self.inverse_.diagonal()

    def _inverse_gram(self, rows: csr_array) -> np.ndarray:
        gram = dense_product(rows, rows.T.tocsr())
        gram[np.diag_indices_from(gram)] += self.regularization
        # In place: the transpose of a symmetric matrix is the same matrix in LAPACK's order.
        factor, failed = lapack.spotrf(gram.T, overwrite_a=True)
        if failed:
            raise ValueError(f"EASE's regularization of {self.regularization:g} is too small for this data. Raise it.")
        inverse = lapack.spotri(factor, overwrite_c=True)[0].T
        for part in row_slices(*inverse.shape):
            inverse[part, part.start :] += np.tril(inverse[part.start :, part], -1).T
        return inverse

    def score_histories(self, history: csr_array) -> np.ndarray:
        if not self.by_users_:
            return self._scores(history, history @ self.inverse_)
        explained = dense_product(history, self._users_by_item) @ self.inverse_ @ self.train.positives
        return self._scores(history, (history.toarray() - explained) / self.regularization)

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        if not self.by_users_:
            return super().score_catalogue(user_idx)
        return self._scores(self.train.positives[user_idx], self.inverse_[user_idx] @ self.train.positives)

    def _scores(self, history: csr_array, times_p: np.ndarray) -> np.ndarray:
        """x B = x − x P / diag(P), given x P."""
        scores = np.multiply(times_p, -self.regularization / self.diagonal_, order="C")
        scores[history.nonzero()] += 1
        return scores
