"""From probabilities to lists: the dial that trades hits for little-known items, and the model that serves them."""

from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions, pair_matrix
from ppnw_lib.discovery.baselines.trending import Trending
from ppnw_lib.discovery.histories import Histories
from ppnw_lib.discovery.ranker import FixedBlend, Ranker, probabilities
from ppnw_lib.discovery.signals import Signals
from ppnw_lib.discovery.threads import in_threads
from ppnw_lib.ranking import EMPTY, Block, Filters, Lists, Request
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, NonNegative

Objective = Literal["discovery", "novelty", "long_tail"]
# Scores fall in bands that never overlap: p for the picks, ln p for the rest of the shortlist, and then about this.
_OFF_SHORTLIST = -100


def rewards(signals: Signals, objective: Objective) -> np.ndarray:
    """What the objective values in each item."""
    if objective == "discovery":
        return (~signals.is_best_seller_).astype(np.float32)
    return (signals.novelty.item if objective == "novelty" else signals.novelty.in_tail).astype(np.float32)


def select(
    block: Block, chance: np.ndarray, reward: np.ndarray, dial: float, objective: Objective, k: int
) -> np.ndarray:
    """The columns of each user's list, likeliest first.

    A discovery needs a hit, so its reward counts in proportion to the ``chance`` of one. The other objectives value
    an item for being listed at all.
    """
    bonus = np.float32(dial) * block.by_item(reward)
    picked = block.top(chance * (1 + bonus) if objective == "discovery" else chance + bonus, k)
    order = np.argsort(-np.where(picked == EMPTY, -1, np.take_along_axis(chance, picked, 1)), kind="stable")
    return np.take_along_axis(picked, order, 1)


class WithDial(Recommender):
    """A model whose ``dial`` setting bears on its lists, and not on what it learns."""

    def with_dial(self, dial: float) -> Self:
        """This fitted model at another setting of the dial, without refitting."""
        self._check_fitted()
        twin = self.but(dial=dial)
        vars(twin).update(self.learned())
        return twin


class Selection(WithDial):
    """Serves a trained ranker's lists at one setting of the dial. ``fit`` brings the signals up to date, and no more.

    Without a ``ranker``, and for users of whom nothing is known, the lists are the recent best-sellers.
    """

    scores_decide_lists = False

    signals: Signals
    ranker: Ranker | FixedBlend | None
    #: The look-back of the recent best-sellers.
    window: str
    dial: NonNegative = 0
    objective: Objective = "discovery"
    k: Count = 10
    allow_seen: bool = False

    def _fit(self, train: Interactions) -> None:
        (self.signals_,) = in_threads(self.signals.but().fit, [train])
        self.trending_ = Trending(window=self.window).fit(self.signals_.crowd)

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.signals_.blend(self.signals_.histories.of_users(user_idx)).toarray()

    def score_block(self, block: Block, k: int) -> np.ndarray:
        """The lists, as scores of a block's cells, so that ``PRA`` can reorder them."""
        shape, (rows, columns) = (len(block.users), self.train.n_items), np.nonzero(block.eligible)
        items = block.by_item(np.arange(shape[1]))
        if block.items is None:
            filters = Filters(csr_array(~block.eligible, dtype=np.float32))
        else:
            filters = Filters(csr_array(shape, dtype=np.float32), pair_matrix(rows, items[rows, columns], shape))
        histories = self.signals_.histories.of_users(block.users)
        if block.history is not None:
            histories = Histories.undated(block.history)
        lists = self._lists(block.users, histories, min(k, shape[1]), filters, block.history is None)[0]
        users, places = np.nonzero(lists != EMPTY)
        by_place = csr_array((k - places, (users, lists[users, places])), shape=shape, dtype=np.float32)
        return by_place[np.repeat(np.arange(len(items)), items.shape[1]), items.ravel()].reshape(items.shape)

    def _rank(self, user_idx: np.ndarray, k: int, filters: Filters) -> Lists:
        return Lists(user_idx, *self._lists(user_idx, self.signals_.histories.of_users(user_idx), k, filters)[:2])

    def _serve(self, request: Request, k: int, filters: Filters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        histories = self.signals_.histories.of_users(request.user_idx)
        if request.history is not None and len(request.history):
            supplied = Histories.of(request.history, self.signals_.clock_)
            supplied = supplied.of_users(request.history.users.find(request.ids.values))
            histories = histories.overridden(
                supplied, self.train.items.find(request.history.items.values), request.liked
            )
        as_trained = ~request.has_new_rows & (request.user_idx != UNKNOWN)
        return self._lists(request.user_idx, histories, k, filters, as_trained)

    def _lists(
        self, user_idx: np.ndarray, histories: Histories, k: int, filters: Filters, as_trained: np.ndarray | bool = True
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Items, scores, and a mask of the users who got the best-sellers."""
        items, scores = np.full((len(user_idx), k), EMPTY, np.int32), np.zeros((len(user_idx), k))
        is_personal = self.signals_.has_evidence(histories.matrix()) & (self.ranker is not None)
        reward = rewards(self.signals_, self.objective)

        def fill(piece: tuple[np.ndarray, bool]) -> None:
            users, is_trained = piece
            asked = user_idx[users], histories.of_users(users), filters.of_users(users)
            for rows, block, features in self.signals_.candidates(*asked, as_trained=is_trained):
                assert self.ranker is not None
                chance = probabilities(self.ranker, features, block.eligible)
                columns = select(block, chance, reward, self.dial, self.objective, min(k, self.k))
                if k > self.k:
                    is_picked = (np.arange(chance.shape[1]) == columns[:, :, None]).any(1)
                    chance = np.where(is_picked, chance, np.log(np.maximum(chance, 1e-30)))
                    columns = block.top(chance, k)
                items[users[rows]], scores[users[rows]] = (
                    block.items_at(columns),
                    np.take_along_axis(chance, columns, 1),
                )

        groups = {is_trained: np.flatnonzero(is_personal & (as_trained == is_trained)) for is_trained in (True, False)}
        pieces = [
            (users[piece], is_trained)
            for is_trained, users in groups.items()
            for piece in self.signals_.pieces(len(users), filters)
        ]
        list(in_threads(fill, pieces, most=self.signals.most_threads()))
        self._complete(user_idx, items, scores, filters)
        return items, scores, ~is_personal

    def _complete(self, user_idx: np.ndarray, items: np.ndarray, scores: np.ndarray, filters: Filters) -> None:
        """Fill the empty places with the best-sellers."""
        users, k = np.flatnonzero(items[:, -1] == EMPTY), items.shape[1]
        if len(users) == 0:
            return
        filters, (rows, places) = filters.of_users(users), np.nonzero(items[users] != EMPTY)
        hidden = filters.hidden + pair_matrix(rows, items[users[rows], places], filters.hidden.shape)
        _, others, sales = self.trending_._rank(user_idx[users], k, filters._replace(hidden=hidden))
        listed = np.bincount(rows, minlength=len(users))[:, None]
        sales = np.where(listed > 0, _OFF_SHORTLIST + np.arctan(sales), sales)
        shifted = np.arange(k) - listed
        for values, more in ((items, others), (scores, sales)):
            values[users] = np.where(shifted < 0, values[users], np.take_along_axis(more, np.maximum(shifted, 0), 1))
