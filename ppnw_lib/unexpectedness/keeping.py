"""Copies of fitted models that keep what they compute, for ranking the same users many times.

Each keeps a table of users by items. Where that would be too large, the model comes back as it is.
"""

import numpy as np

from ppnw_lib.recommender import Model, fit_part
from ppnw_lib.unexpectedness.embedding import NetworkEmbedding

# Half a gigabyte in double precision.
_MOST_CELLS = 2**26


def keeping_scores(model: Model) -> Model:
    """``model``, scoring each user's catalogue only once."""
    train = model.train
    if train.n_users * train.n_items > _MOST_CELLS:
        return model
    kept: dict[int, np.ndarray] = {}

    def score_catalogue(user_idx: np.ndarray) -> np.ndarray:
        if new := [user for user in user_idx.tolist() if user not in kept]:
            kept.update(zip(new, model.score_catalogue(np.array(new)), strict=True))
        return np.array([kept[user] for user in user_idx.tolist()]).reshape(-1, train.n_items)

    twin = fit_part(model, train)
    vars(twin)["score_catalogue"] = score_catalogue
    return twin


def keeping_distances(embedding: NetworkEmbedding) -> NetworkEmbedding:
    """``embedding``, solving each item's distance from each user's hull only once."""
    train = embedding.train
    if embedding.known is not None or train.n_users * train.n_items > _MOST_CELLS:
        return embedding
    twin = fit_part(embedding, train)
    vars(twin)["known"] = embedding.space.bounds(train.positives)
    return twin
