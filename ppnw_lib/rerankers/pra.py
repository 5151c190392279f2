"""Personalised ranking adaptation: lists whose popularity matches the user's own history."""

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.novelty.statistics import Novelty
from ppnw_lib.recommending.ranking import EMPTY, Block, row_slices
from ppnw_lib.rerankers.reranker import Reranker, scores_by_place
from ppnw_lib.settings import Count, Whole


class PRA(Reranker):
    """PRA (Jugovac, Jannach and Lerche 2017), as the PPNW authors apply it; not checked against the original.

    The popularity level of a set of items is the mean plus the standard deviation of their user counts.
    Up to ``max_steps`` times, PRA exchanges the item of the top k and the item of the next ``alternatives``
    that bring the list's level closest to that of ``sample_size`` of the user's own items. The newcomer takes
    the leaver's rank. It matches a taste and does not seek novelty, so L_Tail can fall.

    A listed item's score only says its place: k for the first, down to 1.
    """

    scores_decide_lists = needs_scores = False

    alternatives: Count = 25
    max_steps: Count = 25
    sample_size: Count = 10
    seed: Whole = 0

    def _fit(self, train: Interactions) -> None:
        super()._fit(train)
        self.popularity_ = Novelty.of(train).popularity.astype(float)
        owners, items = train.positives.nonzero()
        owned = pd.Series(self.popularity_[items], owners).sample(frac=1, random_state=self.seed)
        sampled = owned.groupby(level=0).head(self.sample_size).groupby(level=0)
        # NaN for a user without positives, whose list then stays as it is.
        self.level_ = (sampled.mean() + sampled.std(ddof=0)).reindex(range(train.n_users)).to_numpy()

    def score_block(self, block: Block, k: int) -> np.ndarray:
        columns = block.top(self.model_.score_block(block, k + self.alternatives), k + self.alternatives)
        counts = np.where(columns == EMPTY, np.nan, self.popularity_[block.items_at(columns)])
        for rows in row_slices(len(columns), 8 * k * self.alternatives):
            _exchange(columns[rows], counts[rows], self.level_[block.users[rows]], k, self.max_steps)
        return scores_by_place(block, columns, k)


def _exchange(columns: np.ndarray, counts: np.ndarray, target: np.ndarray, k: int, max_steps: int) -> None:
    """Swap entries between the first k and the rest of each row, in place, for all rows at once."""

    def error(total: np.ndarray, squares: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.abs((total + np.sqrt(np.maximum(k * squares - total**2, 0))) / k - target)

    active = np.arange(len(columns))
    for _ in range(max_steps):
        # The list is scanned from its end, so that of equally good exchanges the lowest rank gives way.
        leavers, newcomers = counts[active, k - 1 :: -1, None], counts[active, None, k:]
        total, squares = leavers.sum(1, keepdims=True), (leavers**2).sum(1, keepdims=True)
        goal = target[active, None, None]
        errors = error(total - leavers + newcomers, squares - leavers**2 + newcomers**2, goal)
        errors = np.fmin(errors, np.inf).reshape(len(active), -1)
        improves = errors.min(1) < error(total, squares, goal).ravel()
        from_end, newcomer = np.divmod(errors[improves].argmin(1), newcomers.shape[2])
        active, leaves, enters = active[improves], k - 1 - from_end, k + newcomer
        if len(active) == 0:
            return
        for table in (columns, counts):
            table[active, leaves], table[active, enters] = table[active, enters], table[active, leaves]
