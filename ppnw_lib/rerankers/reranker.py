"""Base of the re-rankers."""

from dataclasses import field
from typing import ClassVar

import numpy as np

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.recommending.parts import fit_part
from ppnw_lib.recommending.ranking import EMPTY, Block
from ppnw_lib.recommending.recommender import Recommender


class Reranker(Recommender):
    """Orders a base model's candidates anew in ``score_block``.

    ``fit`` reuses ``model`` if it is already fitted on the same data, and otherwise trains a copy; either
    way it is kept as ``model_``. Unless a subclass scores single pairs itself, ``score`` is the base model's.
    """

    model: Recommender = field(kw_only=False)
    #: Whether this computes with the base model's scores, and not just with their order.
    needs_scores: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.needs_scores and not self.model.scores_decide_lists:
            raise ValueError(
                f"{type(self).__name__} needs a score for each item, and {type(self.model).__name__} orders whole "
                "lists instead. Give it a model, such as GMF or EASE."
            )

    def _fit(self, train: Interactions) -> None:
        self.model_ = fit_part(self.model, train)

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.model_.score_catalogue(user_idx)

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        return self.model_.score_candidates(user_idx, item_idx)


def scores_by_place(block: Block, columns: np.ndarray, k: int) -> np.ndarray:
    """Scores that list each row's ``columns`` in their order: k for the first, down to 1, and 0 for other cells."""
    scores = np.zeros(block.eligible.shape, np.float32)
    rows, places = np.nonzero(columns[:, :k] != EMPTY)
    scores[rows, columns[rows, places]] = k - places
    return scores
