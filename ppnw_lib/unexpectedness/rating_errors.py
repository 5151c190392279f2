"""How far predicted ratings are from the test ratings."""

import numpy as np
from numpy.typing import ArrayLike

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.splits import Split
from ppnw_lib.recommender import Recommender
from ppnw_lib.unexpectedness.hybrid import Hybrid
from ppnw_lib.unexpectedness.predictors import RatingPredictor, rated_rows
from ppnw_lib.unexpectedness.utility import Unexpected


def rating_errors(model: Recommender, split: Split) -> dict[str, float]:
    """RMSE and MAE over all test ratings, of both ``adjusted_ratings``. NaN for a model that predicts no rating."""
    names = ["rmse", "mae", "rmse_adjusted", "mae_adjusted"]
    if predictor_of(model) is None:
        return dict.fromkeys(names, np.nan)
    test = split.test.to_frame()[rated_rows(split.test, "RMSE")]
    misses = [estimate - test["rating"] for estimate in adjusted_ratings(model, test["user_id"], test["item_id"])]
    errors = [error for miss in misses for error in (np.sqrt(np.mean(miss**2)), np.mean(np.abs(miss)))]
    return dict(zip(names, map(float, errors), strict=True))


def adjusted_ratings(model: Recommender, user_ids: ArrayLike, item_ids: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The predicted rating, which re-ranking leaves alone, and the authors' rating + alpha · unexpectedness.

    The paper's own utility shrinks every rating by 1 − alpha, so its error would mostly measure that.
    """
    predictor = predictor_of(model)
    if predictor is None:
        raise ValueError(f"{type(model).__name__} predicts no rating.")
    predicted = predictor.predict(user_ids, item_ids)
    bonus = np.zeros(len(predicted))
    if isinstance(model, Unexpected):
        user_idx, item_idx = model.train.users.find(user_ids), model.train.items.find(item_ids)
        known = (user_idx != UNKNOWN) & (item_idx != UNKNOWN)
        bonus[known] = model.alpha * model.embedding_.unexpectedness_of(user_idx[known], item_idx[known, None])[:, 0]
    return predicted, predicted + bonus


def predictor_of(model: Recommender) -> RatingPredictor | None:
    """The model itself or, under a hybrid, its base, if that predicts ratings."""
    base = model.model_ if isinstance(model, Hybrid) else model
    return base if isinstance(base, RatingPredictor) else None
