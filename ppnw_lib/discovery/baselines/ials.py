"""Implicit alternating least squares, from the ``implicit`` library."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits
from tqdm import TqdmWarning

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.discovery.baselines.baseline import Baseline
from ppnw_lib.ranking import row_slices
from ppnw_lib.settings import Count, Positive, Whole


class IALS(Baseline):
    """iALS (Hu, Koren and Volinsky 2008): least squares over every cell, a positive counting ``alpha`` times."""

    factors: Count = 64
    regularization: Positive = 50
    alpha: Positive = 10
    epochs: Count = 10
    seed: Whole = 0

    def _fit(self, train: Interactions) -> None:
        with threadpool_limits(1):
            solver = self._solver()
            solver.fit(csr_matrix(train.positives), show_progress=False)
        self.user_factors_, self.item_factors_ = solver.user_factors, solver.item_factors

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.user_factors_[user_idx] @ self.item_factors_.T

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        scores = np.empty(item_idx.shape, np.float32)
        for rows in row_slices(len(user_idx), item_idx.shape[1] * self.factors):
            scores[rows] = (self.item_factors_[item_idx[rows]] @ self.user_factors_[user_idx[rows], :, None])[:, :, 0]
        return scores

    def score_histories(self, history: csr_array) -> np.ndarray:
        with threadpool_limits(1):
            solver = self._solver()
            # implicit refuses read-only arrays, such as those that joblib maps into its workers.
            solver.item_factors = np.require(self.item_factors_, requirements="W")
            return (
                solver.recalculate_user(np.arange(history.shape[0]), csr_matrix(history, copy=True))
                @ self.item_factors_.T
            )

    def _solver(self) -> Any:
        # In Jupyter without ipywidgets, its import warns about a progress bar that we never show.
        with warnings.catch_warnings(action="ignore", category=TqdmWarning):
            from implicit.cpu.als import AlternatingLeastSquares

        return AlternatingLeastSquares(
            factors=self.factors,
            regularization=self.regularization,
            alpha=self.alpha,
            iterations=self.epochs,
            num_threads=1,
            random_state=self.seed,
        )
