"""The paper's method: a hybrid of estimated rating and latent unexpectedness."""

from dataclasses import field

import numpy as np

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.ranking import EMPTY, Block
from ppnw_lib.recommender import fit_part
from ppnw_lib.settings import Share
from ppnw_lib.unexpectedness.embedding import NetworkEmbedding
from ppnw_lib.unexpectedness.hybrid import Hybrid


class Unexpected(Hybrid):
    """Ranks by (1 − alpha) · rating + alpha · unexpectedness (Li and Tuzhilin 2019), over any model.

    Unexpectedness is the distance from an item's vector to the convex hull of the vectors of the user's items,
    divided by the user's greatest such distance over the catalogue. The rating is a rating predictor's estimate,
    or any other model's score scaled for each user from 0 to 1. Lists are exact: bounds only spare the solver
    the items that cannot be in them.

    Like ``model``, ``embedding`` is reused if it is already fitted on the same data. It is kept as ``embedding_``.
    """

    alpha: Share = 0.1
    embedding: NetworkEmbedding = field(default_factory=NetworkEmbedding)

    def _fit(self, train: Interactions) -> None:
        super()._fit(train)
        self.embedding_ = fit_part(self.embedding, train)

    def _utility(self, relevance: np.ndarray, block: Block, k: int | None) -> np.ndarray:
        (histories, owners), space = self._histories(block), self.embedding_.space
        scale = self.embedding_.scale_[owners] if block.history is None else self.embedding_.scale_of(histories)
        relevance, weights = (1 - self.alpha) * relevance, self.alpha * scale
        known = self.embedding_.known if block.history is None else None
        if block.items is None and k is not None:
            return space.top_utilities(histories, owners, block, relevance, weights, k, known)
        distances = space.distances(histories, owners, np.where(block.eligible, self._item_idx(block), EMPTY), known)
        return relevance + weights[:, None] * distances
