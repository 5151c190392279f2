"""Base of the re-rankers that weigh a model's score against an item's distance from the user's history."""

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.ranking import Block, row_slices
from ppnw_lib.rerankers import Reranker
from ppnw_lib.unexpectedness.predictors import RatingPredictor


class Hybrid(Reranker):
    """A subclass implements ``_utility``, which is also what ``score`` returns.

    The relevance that it gets is a rating predictor's estimate as it is. Any other model's scores have no unit,
    and are scaled for each user to run from 0 to 1 over the whole catalogue.
    """

    def _utility(self, relevance: np.ndarray, block: Block, k: int | None) -> np.ndarray:
        """The utility of the block's eligible cells. Given ``k``, only each row's k best must be exact."""
        raise NotImplementedError

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        block = Block(user_idx, None, np.ones((len(user_idx), self.train.n_items), bool))
        return self._utility(self._relevance(self.model_.score_catalogue(user_idx), block), block, None)

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        block = Block(user_idx, item_idx, np.ones(item_idx.shape, bool))
        return self._utility(self._relevance(self.model_.score_candidates(user_idx, item_idx), block), block, None)

    def score_block(self, block: Block, k: int) -> np.ndarray:
        return self._utility(self._block_relevance(block, k), block, k)

    def _block_relevance(self, block: Block, k: int) -> np.ndarray:
        base = self.model_
        if isinstance(base, Hybrid):  # Its score_block is exact only for its own top k.
            return self._relevance(base._utility(base._block_relevance(block, k), block, None), block)
        return self._relevance(np.asarray(base.score_block(block, k)), block)

    def _histories(self, block: Block) -> tuple[csr_array, np.ndarray]:
        """A matrix of histories, and the row of it for each user of the block."""
        if block.history is None:
            return self.train.positives, block.users
        return block.history, np.arange(len(block.users))

    def _item_idx(self, block: Block) -> np.ndarray:
        return block.by_item(np.arange(self.train.n_items))

    def _relevance(self, scores: np.ndarray, block: Block) -> np.ndarray:
        if isinstance(self.model_, RatingPredictor):
            return scores
        low, high = (scores.min(1), scores.max(1)) if block.items is None else self._score_range(block)
        return (scores - low[:, None]) / np.where(high > low, high - low, 1)[:, None]

    def _score_range(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest score over the catalogue, so that no utility depends on the other candidates."""
        histories, owners = self._histories(block)
        distinct, place = np.unique(owners, return_inverse=True)
        low, high = np.empty((2, len(distinct)))
        for rows in row_slices(len(distinct), self.train.n_items):
            if block.history is None:
                scores = self.model_.score_catalogue(distinct[rows])
            else:
                scores = self.model_.score_histories(histories[rows])
            low[rows], high[rows] = scores.min(1), scores.max(1)
        return low[place], high[place]
