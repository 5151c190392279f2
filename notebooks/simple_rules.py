"""The simple time-aware rules that notebook 12 compares the tool with."""

import numpy as np
from scipy.sparse import csr_matrix

import ppnw_lib as ppnw
from ppnw_lib.discovery.histories import Histories, decay
from ppnw_lib.discovery.periods import Clock, has_dates
from ppnw_lib.discovery.similarities import following


def histories_in_days(train):
    clock = Clock(kind="calendar", horizon=86_400) if has_dates(train) else Clock(kind="order")
    return Histories.of(train, clock.at_end_of(train))


class TimesTrend(ppnw.Reranker):
    """A model's score times a power of the item's recent buyers, who count half after each ``half_life`` days."""

    half_life: float = 7
    power: float = 1
    #: 0 leaves the model out, so that the lists are best-sellers with a decay in place of a window.
    model_power: float = 1

    def _fit(self, train):
        super()._fit(train)
        histories = histories_in_days(train)
        buyers = np.bincount(histories["item"], decay(histories["age"], self.half_life), train.n_items)
        self.trend_ = (buyers**self.power).astype(np.float32)

    def score_catalogue(self, user_idx):
        return (np.maximum(self.model_.score_catalogue(user_idx), 0) + 1e-6) ** self.model_power * self.trend_


class RecentIALS(ppnw.IALS):
    """iALS in which the extra confidence in a pair halves every ``half_life`` days."""

    half_life: float = 30

    def _fit(self, train):
        histories, solver = histories_in_days(train), self._solver()
        confidence = histories.matrix(decay(histories["age"], self.half_life) + 1 / self.alpha)
        solver.fit(csr_matrix(confidence), show_progress=False)
        self.user_factors_, self.item_factors_ = solver.user_factors, solver.item_factors


class LastItems(ppnw.Recommender):
    """What others took within ``reach`` places after the user's items, which count half every ``half_life`` places."""

    half_life: float = 1
    reach: int = 4

    def _fit(self, train):
        histories = histories_in_days(train)
        self.profiles_ = histories.matrix(decay(histories.place, self.half_life))
        follows = following(histories, self.reach)
        self.links_ = follows + 0.5 * follows.T

    def score_catalogue(self, user_idx):
        return (self.profiles_[user_idx] @ self.links_).toarray()


class OwnCounts(ppnw.Recommender):
    """How often the user took the item, each time counting half after ``half_life`` days. Popularity breaks ties."""

    half_life: float = 56

    def _fit(self, train):
        events = train.events
        days = (events.timestamp[-1] - events.timestamp) / np.timedelta64(1, "D")
        self.counts_ = train.seen.copy()
        self.counts_.data = np.bincount(events.pair, events.positive * 0.5 ** (days / self.half_life), len(train))
        self.popularity_ = 1e-9 * train.positives.sum(0)

    def score_catalogue(self, user_idx):
        return self.counts_[user_idx].toarray() + self.popularity_
