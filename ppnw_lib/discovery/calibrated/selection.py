"""The most novel lists for a given expected number of hits."""

from functools import cached_property
from typing import Literal

import numpy as np

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions, pair_matrix
from ppnw_lib.data.splits import Split
from ppnw_lib.discovery.calibrated.calibration import Calibration
from ppnw_lib.discovery.calibrated.shortlists import Shortlists
from ppnw_lib.discovery.calibrated.validation import MOST_USERS, validation_split
from ppnw_lib.discovery.selection import WithDial, select
from ppnw_lib.errors import DataError
from ppnw_lib.ranking import EMPTY, Block, blocks
from ppnw_lib.recommender import Recommender, fit_part
from ppnw_lib.rerankers import Reranker
from ppnw_lib.settings import Count, NonNegative, Whole
from ppnw_lib.weights import Novelty

Objective = Literal["novelty", "long_tail"]
SHORTLIST = 300
#: With fewer held-out interactions than this on the shortlists, a calibration is mostly noise.
FEWEST_HITS = 200
# Scores fall in three bands that never overlap: p for the picks, ln p for the rest of the shortlist, and then the
# leading model's score, squashed to lie about ``_OFF_SHORTLIST``.
_LEAST_PROBABILITY, _OFF_SHORTLIST = 1e-30, -100


class CalibratedSelection(Reranker, WithDial):
    """Picks the k candidates with the highest p + dial · reward, and orders them by p.

    p is the probability that a candidate is the user's next item, calibrated on a validation split of the
    training data, and is the ``score`` in the lists. This maximises the reward for a given expected number of
    hits: confident picks stay, and only places that were unlikely to hit change. ``with_dial`` needs no refit.

    Parameters
    ----------
    model
        Shortlists 300 candidates for each user, or three times k if that is more.
    blend
        More models whose scores inform p.
    objective
        The reward: an item's novelty (Eq. 1), or 1 if it is in the long tail.
    k
        The places that the dial fills. A longer list goes on with the likeliest other items, scored ln p.
    """

    scores_decide_lists = False

    blend: tuple[Recommender, ...] = ()
    dial: NonNegative = 0.001
    objective: Objective = "novelty"
    k: Count = 10
    seed: Whole = 0

    def _fit(self, train: Interactions) -> None:
        split = calibration_split(train, self.k, self.seed)
        models = [fit_part(model, split.train) for model in (self.model, *self.blend)]
        user_idx, item_idx = split.test_pairs()
        users, n_relevant = np.unique(user_idx, return_counts=True)
        known = item_idx != UNKNOWN
        relevant = pair_matrix(user_idx[known], item_idx[known], split.train.seen.shape)[users]
        parts = blocks(users, split.train.seen[users], held_out=relevant)
        short = Shortlists.gather(models, users, parts, shortlist_size(self.k, split.train))
        hits = short.hits(relevant)
        if hits.sum() < FEWEST_HITS:
            raise DataError(
                f"Calibrating takes {FEWEST_HITS} held-out interactions among the users' candidates, and this data "
                f"gives {hits.sum()}. Use the base model alone, or PopularityRescaled."
            )
        self.calibration_ = tuple(Calibration.fit(short, hits, n_relevant))
        self.model_, *self.blend_ = (fit_part(model, train) for model in (self.model, *self.blend))

    def score_block(self, block: Block, k: int) -> np.ndarray:
        size = shortlist_size(self.k, self.train)
        short, columns = Shortlists.of([self.model_, *self.blend_], block, size, self._novelty)
        probability = np.maximum(Calibration(*self.calibration_).probabilities(short), _LEAST_PROBABILITY)
        reward = self._novelty.item if self.objective == "novelty" else self._novelty.in_tail
        picked = select(short.block, probability, reward.astype(np.float32), self.dial, self.objective, min(k, self.k))
        values = np.log(probability)
        rows, places = np.nonzero(picked != EMPTY)
        values[rows, picked[rows, places]] = probability[rows, picked[rows, places]]

        if k > size:
            scores = _OFF_SHORTLIST + np.arctan(self.model_.score_block(block, k), dtype=float)
        else:
            scores = np.full(block.eligible.shape, _OFF_SHORTLIST, np.float32)
        scores[np.nonzero(short.block.eligible)[0], columns[short.block.eligible]] = values[short.block.eligible]
        return scores

    @cached_property
    def _novelty(self) -> Novelty:
        return Novelty.of(self.train)


def shortlist_size(k: int, train: Interactions) -> int:
    return min(max(SHORTLIST, 3 * k), train.n_items)


def calibration_split(train: Interactions, k: int, seed: int) -> Split:
    """A validation split. Longer shortlists mean fewer users, so that calibrating takes no more memory."""
    most_users = MOST_USERS * SHORTLIST // max(SHORTLIST, shortlist_size(k, train))
    return validation_split(train, seed=seed, most_users=max(most_users, 1))
