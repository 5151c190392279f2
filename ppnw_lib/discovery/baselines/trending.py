"""Recent best-sellers: the simple rule to beat on a dated log."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.present import last_moment
from ppnw_lib.discovery.baselines.baseline import Baseline
from ppnw_lib.discovery.periods import Duration, Periods, as_setting, duration, has_dates, horizons, require_dates
from ppnw_lib.evaluation import Protocol
from ppnw_lib.metrics import GroundTruth, per_user
from ppnw_lib.ranking import Filters, Lists, Request, blocks, top_lists

# The look-backs to choose from, in horizons. Of equally good ones the first is taken.
_LOOK_BACKS = (16, 8, 4, 2, 1, 4 / 7, 2 / 7, 1 / 7, 1 / 14)
_USERS_A_WINDOW = 2000


class Trending(Baseline):
    """The same list for everyone: the items with the most users in the latest ``window``, and then over all time.

    Parameters
    ----------
    window
        Such as ``"14d"``, or ``"all"``. None takes the look-back that would have done best in the latest periods of
        the training data, and all time if it has no dates. ``window_`` holds the choice.
    horizon, allow_seen
        How long the lists will be shown, and whether users' own items count. They bear only on that choice.
    """

    window: Duration | None = None
    horizon: Duration | None = None
    allow_seen: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.horizon = as_setting("horizon", self.horizon)
        self.window = self.window if self.window == "all" else as_setting("window", self.window)

    def _fit(self, train: Interactions) -> None:
        self.window_ = self.window or self._best_window(train)
        items = train.item_idx[train.positive]
        # The share of all users breaks ties, and is under 1.
        self.scores_ = np.bincount(items, minlength=train.n_items) / (train.n_users + 1)
        if self.window_ != "all":
            require_dates(train, "Trending's window")
            since = last_moment(train) - duration("window", self.window_)
            self.scores_ += np.bincount(items[np.asarray(train.timestamp)[train.positive] > since], None, train.n_items)

    def _best_window(self, train: Interactions) -> str:
        if not has_dates(train):
            return "all"
        for length in horizons(train, self.horizon):
            periods, _ = Periods.latest_windows(train, length, self.allow_seen)
            if splits := list(filter(None, map(periods.split, periods.chosen))):
                protocols = (Protocol(one, max_users=_USERS_A_WINDOW, allow_seen=self.allow_seen) for one in splits)
                return best_window((lists_by_window(protocol, length), protocol) for protocol in protocols)
        return "all"

    def score_histories(self, history: csr_array) -> np.ndarray:
        return np.tile(self.scores_, (history.shape[0], 1))

    def score_candidates(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        return self.scores_[item_idx]

    def _serve(self, request: Request, k: int, filters: Filters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return *self._rank(request.user_idx, k, filters)[1:], np.zeros(len(request.ids), bool)

    def _rank(self, user_idx: np.ndarray, k: int, filters: Filters) -> Lists:
        if filters.candidates is None:
            # A list lies among the leading items, however large the catalogue.
            order = self._order if filters.allowed is None else self._order[filters.allowed[self._order]]
            passed_over = sum(
                np.diff(pairs.indptr) for pairs in (filters.hidden, filters.held_out) if pairs is not None
            )
            lengths = np.minimum(k + passed_over, len(order))
            starts = np.append(0, lengths.cumsum())
            items = order[np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)]
            filters = filters._replace(candidates=csr_array((np.ones(len(items)), items, starts), filters.hidden.shape))
        return top_lists(user_idx, k, blocks(user_idx, *filters), self.score_block)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(-self.scores_, kind="stable")


def lists_by_window(protocol: Protocol, horizon: np.timedelta64 | None) -> dict[str, np.ndarray]:
    """The lists of each look-back in one period. Without a calendar there is only ``"all"``."""
    hours = (
        [] if horizon is None else [max(round(share * horizon / np.timedelta64(1, "h")), 1) for share in _LOOK_BACKS]
    )
    windows = [
        "all",
        *(f"{count}h" if count % 24 else f"{count // 24}d" for count in hours if has_dates(protocol.split.train)),
    ]
    return {window: protocol.lists(Trending(window=window).fit(protocol.split.train)) for window in windows}


def best_window(periods: Iterable[tuple[dict[str, np.ndarray], GroundTruth]]) -> str:
    """The look-back whose lists have the highest total NDCG."""
    totals = pd.DataFrame(
        {window: per_user(items, truth)["ndcg"].sum() for window, items in lists.items()} for lists, truth in periods
    ).sum()
    return str(totals.idxmax()) if len(totals) else "all"
