"""Serendipitous personalised ranking: pairwise training that pushes popular negatives down harder."""

from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sampling import USER
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, NonNegative, Whole
from ppnw_lib.training.network import DotProduct, Network
from ppnw_lib.weights import Novelty, Weighting


class SPR(Recommender):
    """Matrix factorisation on Σ_u mean over i, j of n_j^alpha · softplus(s_uj − s_ui) (Lu et al. 2012).

    Not checked against the original paper. i is an item that the user likes, j any other item, and n_j^alpha is
    j's popularity, scaled to a mean of 1. Where there are ratings, liked means ``min_rating`` or more.
    """

    alpha: NonNegative = 0.5
    min_rating: float = 3.5
    factors: Count = 50
    epochs: Count = 30
    regularization: NonNegative = 0.01
    seed: Whole = 0

    def _fit(self, train: Interactions) -> None:
        liked = train
        if train.rating is not None:
            # A row without a rating stays liked.
            liked = replace(train, positive=train.positive & ~(train.rating < self.min_rating))
        trained = _Trainer(
            factors=self.factors,
            weighting=PopularNegatives(alpha=self.alpha),
            epochs=self.epochs,
            regularization=self.regularization,
            seed=self.seed,
            device="cpu",
            progress=False,
        ).fit(liked)
        self.user_factors_, self.item_factors_ = (trained.parameters_[f"{side}_factors"] for side in ("user", "item"))

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.user_factors_[user_idx] @ self.item_factors_.T


class PopularNegatives(Weighting):
    """SPR's weight of a triple: the negative's popularity to the power ``alpha``, over its mean."""

    alpha: NonNegative

    def _fit(self, positives: csr_array) -> None:
        powers = Novelty.of(positives).popularity ** self.alpha
        self.by_item_ = (powers / powers.mean()).astype(np.float32)

    def _weigh(self, users: Tensor, items: Tensor) -> Tensor:
        return torch.from_numpy(self.by_item_)[items[:, 1:]]


class _Trainer(NeuralRecommender):
    factors: Count

    def _network(self, train: Interactions) -> Network:
        return DotProduct(train.n_users, train.n_items, self.factors, learn_output=False)

    def _epoch_rows(self, rows: Tensor, rng: np.random.Generator) -> Tensor:
        """Every user is drawn equally often, since the loss is a mean within each user."""
        users = rows[:, USER].numpy()
        chances = 1 / np.bincount(users)[users]
        return rows.repeat_interleave(torch.from_numpy(rng.multinomial(len(rows), chances / chances.sum())), dim=0)
