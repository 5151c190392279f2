"""The tool's one model: the most little-known items taken, for a stated loss of accuracy."""

from typing import Annotated, Any, Self, get_args

import numpy as np
import pandas as pd
from tqdm import tqdm

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.limits import require_memory
from ppnw_lib.data.splits import has_times
from ppnw_lib.data.wording import option
from ppnw_lib.discovery.baselines.ease import EASE
from ppnw_lib.discovery.baselines.ials import IALS
from ppnw_lib.discovery.budget import dial_for, serving_losses
from ppnw_lib.discovery.content import item_attributes
from ppnw_lib.discovery.features import Kind
from ppnw_lib.discovery.learning import learn
from ppnw_lib.discovery.periods import WANTED_LISTS, Clock, Duration, Periods, as_setting
from ppnw_lib.discovery.selection import Objective, Selection
from ppnw_lib.discovery.signals import Signals
from ppnw_lib.discovery.summary import summarise
from ppnw_lib.discovery.threads import in_threads
from ppnw_lib.discovery.trials import Trial
from ppnw_lib.errors import DataError
from ppnw_lib.ranking import Block, Filters, Lists, Request
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Bound, Count, Whole, checked
from ppnw_lib.unexpectedness.attributes import WithAttributes

_Budget = Annotated[float, Bound(lambda value: 0 <= value < 1, "a share from 0 to below 1, such as 0.02 for 2%")]
# EASE is cubic in the smaller of users and items, and scores every pair. These sizes, never free memory, decide on it.
# Without times there are few other signals, so it is worth its cost up to the larger size.
_SMALL, _MIDDLING = (6500, 10**8), (10_000, 4 * 10**8)
_SHORTLIST = 200
# Each period that is being replayed holds its own copy of the log, and its own signals.
_EVENTS_AT_ONCE = 16_000_000
# The least that fitting takes, on top of the data.
_BYTES_A_PAIR, _BYTES_AN_ITEM = 120, 1000


class NovelRecommender(Recommender, WithAttributes):
    """Lists that get little-known items taken, and whose expected NDCG@k is within a budget of the most accurate.

    ``fit`` replays the log's latest periods, each with signals as of its start. A ranker learns from the earlier
    ones. On the latest it is compared with the best-sellers, and the dial is set to spend the budget. Then it learns
    from them all, and serves with signals as of the end of the log.

    Parameters
    ----------
    max_accuracy_loss
        The budget: a relative loss, over the whole catalogue.
    objective
        Raise the hits outside the best-sellers (``"discovery"``), Nov_Score, or the share of long-tail items.
    horizon
        How long the lists will be shown, such as ``"14d"``. None chooses from the data.
    attributes
        Frames with ``item_id``. A ``title`` column is free text, and any other holds categories.
    models
        Further signals. Each is refitted for every period.
    allow_seen
        Train, budget and serve for repeat purchases too.
    without
        Kinds of signal to leave out.

    Attributes
    ----------
    frontier_
        A row for each setting of the dial in the latest periods.
    backtest_
        These lists, the most accurate ones and the best-sellers in those periods, as ``backtest`` gives them.
    validation_
        How the periods were cut, and what was learned from them.
    confirmation_
        The loss measured there: ``accuracy_loss`` with ``_low`` and ``_high``, ``interactions``, and ``failed``, which
        is true if the whole interval is over the budget. None if there was too little data to tell.
    """

    scores_decide_lists = False

    max_accuracy_loss: _Budget = 0.02
    objective: Objective = "discovery"
    k: Count = 10
    horizon: Duration | None = None
    models: tuple[Recommender, ...] = ()
    allow_seen: bool = False
    without: tuple[Kind, ...] = ()
    seed: Whole = 0
    progress: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.horizon = as_setting("horizon", self.horizon)

    def summary(self) -> str:
        """How it was validated, how it compares with the best-sellers, and what the budget costs and buys."""
        self._check_fitted()
        found = self.validation_, self.backtest_, self.frontier_, self.confirmation_
        return summarise(*found, budget=self.max_accuracy_loss, k=self.k, horizon=self.horizon)

    def most_accurate(self) -> Recommender:
        """The fitted recommender with the dial at 0: what the loss is measured against, and an A/B test's control."""
        return self.for_budget(0)

    def for_budget(self, max_accuracy_loss: float) -> Recommender:
        """The fitted recommender at another budget, as far as ``frontier_`` reaches. Nothing is retrained."""
        self._check_fitted()
        budget = checked("max_accuracy_loss", max_accuracy_loss, _Budget)
        if budget == self.max_accuracy_loss or len(self.frontier_) == 1:
            return self.model_
        return self._spending(budget)

    def _spending(self, budget: float) -> Recommender:
        losses = "serving_loss" if "serving_loss" in self.frontier_ else "accuracy_loss"
        return self.model_.with_dial(dial_for(self.frontier_, budget, self.objective, losses))

    def _reset_dial(self) -> None:
        """On a calendar, spend the budget on the lists of today, and not on those of the latest windows."""
        if self.validation_["kind"] == "calendar" and self.confirmation_ is not None:
            losses = serving_losses(self.model_, self.frontier_["dial"].tolist())
            self.frontier_: pd.DataFrame = self.frontier_.assign(serving_loss=losses)
            self.model_: Any = self._spending(self.max_accuracy_loss)

    def updated(self, newer: Interactions, attributes: pd.DataFrame | None = None) -> Self:
        """A copy with trends, histories and new items brought up to date. The ranker stays as trained.

        ``newer`` may hold all rows, or only the new ones. ``attributes`` replaces those given for training.
        """
        self.train.items.require_match(newer.items.values, "the newer rows", may_all_be_new=True)
        self.train.users.require_match(newer.users.values, "the newer rows", may_all_be_new=True)
        if self.train.timestamp is not None and newer.timestamp is None:
            raise DataError(
                "The model was trained on rows with times, and the new ones have none, so they would pass for the "
                f"oldest. Name their column with {option('timestamp')}, or train without times."
            )
        data, model = self.train.updated(newer), self.model_
        twin = self.but() if attributes is None else self.but(attributes=attributes)
        if attributes is not None:
            if not isinstance(model, Selection) or "content" not in model.signals.kinds:
                raise DataError("This model was trained without titles or attributes. Train a new one to use them.")
            twin._require_known_items(data)
            model = model.but(signals=model.signals.but(attributes=twin.attributes))
        vars(twin).update(self.learned(), train_=data, model_=model.but().fit(data))
        twin._reset_dial()
        return twin

    def _require_known_items(self, data: Interactions) -> None:
        if frames := item_attributes(self):
            data.items.require_match(pd.concat(frame["item_id"] for frame in frames).to_numpy(), "the attributes")

    def _fit(self, train: Interactions) -> None:
        if not self.allow_seen and train.seen.nnz == train.n_users * train.n_items:
            raise DataError(f"There is nothing to recommend: in {train}, every user already has every item.")
        if not train.positive.any():
            raise DataError(f"No row is a like, so there is nothing to learn. Check {option('min_rating')}.")
        self._require_known_items(train)
        require_memory(f"Training on {train}", _BYTES_A_PAIR * len(train) + _BYTES_AN_ITEM * train.n_items)
        periods = Periods.for_validation(train, self.horizon, self.allow_seen, self.seed)
        signals = self._signals(train, periods.clock)
        with tqdm(total=len(periods.chosen) + 2, unit="step", leave=False, disable=not self.progress, delay=1) as bar:
            found = learn(self._replay(periods, signals, bar), self.max_accuracy_loss, self.objective, self.seed)
            bar.update()
            self.model_ = Selection(
                signals=signals,
                ranker=found.ranker,
                window=found.window,
                dial=found.frontier.loc[found.frontier["chosen"], "dial"].item(),
                objective=self.objective,
                k=self.k,
                allow_seen=self.allow_seen,
            ).fit(train)
        self.frontier_, self.confirmation_ = found.frontier, found.confirmation
        self.backtest_ = None if found.backtest is None else found.backtest.reset_index()
        self.validation_ = found.facts | {
            "kind": periods.clock.kind,
            "horizon": periods.clock.window,
            "signals": signals.kinds,
            "dominant_users": int(self.model_.signals_.is_dominant.sum()),
        }
        self._reset_dial()

    def _signals(self, train: Interactions, clock: Clock) -> Signals:
        """Every kind of signal that the data can give. It is decided once, so that all periods have the same."""
        is_timed, events = clock.kind != "none", train.events
        available = dict.fromkeys(("trend", "recency", "order"), is_timed) | {
            "repeats": self.allow_seen or len(events) > len(train) or bool((events.amount != 1).any()),
            "content": train.titles is not None or len(self.attributes) > 0,
            "models": _is_within(train, _SMALL if is_timed else _MIDDLING),
        }
        kinds = tuple(kind for kind in get_args(Kind) if available[kind] and kind not in self.without)
        models = (*self.models, *(_dense_models(train, is_timed, self.seed) if "models" in kinds else ()))
        return Signals(
            clock=clock,
            kinds=kinds,
            models=models,
            attributes=self.attributes,
            allow_seen=self.allow_seen,
            shortlist=min(max(_SHORTLIST, 3 * self.k), train.n_items),
            seed=self.seed,
        )

    def _replay(self, periods: Periods, signals: Signals, bar: tqdm) -> list[Trial]:
        """A trial for each period that has lists, latest first."""
        most_users = WANTED_LISTS // (3 if periods.clock.kind == "calendar" else 1)
        most_users = max(most_users * _SHORTLIST // max(_SHORTLIST, signals.shortlist), 1)

        def replay(period: int) -> Trial | None:
            split = periods.split(period)
            trial = None if split is None else Trial.of(split, signals, self.objective, self.k, most_users)
            bar.update()
            return trial

        at_once = min(signals.most_threads(), _EVENTS_AT_ONCE // len(periods.data.events))
        return list(filter(None, in_threads(replay, periods.chosen, most=at_once)))

    @classmethod
    def _restore(cls, settings: dict[str, Any], learned: dict[str, Any], version: int) -> Self:
        if version < 2:
            # Such a model serves through a ``CalibratedSelection``, and was validated on each user's own rows.
            kind = "order" if has_times(learned["train_"]) else "none"
            learned["validation_"] = {"kind": kind, "hits": learned.pop("held_out_"), "personalised": True}
            learned["backtest_"] = None
        return super()._restore(settings, learned, version)

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.model_.score_catalogue(user_idx)

    def score_block(self, block: Block, k: int) -> np.ndarray:
        return self.model_.score_block(block, k)

    def _rank(self, user_idx: np.ndarray, k: int, filters: Filters) -> Lists:
        return self.model_._rank(user_idx, k, filters)

    def _serve(self, request: Request, k: int, filters: Filters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.model_._serve(request, k, filters)


def _is_within(train: Interactions, size: tuple[int, int]) -> bool:
    side, cells = size
    return min(train.seen.shape) <= side and train.n_users * train.n_items <= cells


def _dense_models(train: Interactions, is_timed: bool, seed: int) -> list[Recommender]:
    """EASE; and where no time helps, iALS and on small data EASE at three strengths, to compare."""
    users_an_item = train.positives.nnz / train.n_items
    if is_timed:
        return [EASE(regularization=4 * users_an_item)]
    # The sparser the data, the more a positive must count against all the empty cells.
    alpha = float(np.clip(0.1 * train.n_users / users_an_item, 1, 100))
    shares = (1.6, 0.2, 16) if _is_within(train, _SMALL) else (4,)
    strengths = (EASE(regularization=share * users_an_item) for share in shares)
    return [*strengths, IALS(factors=128, alpha=alpha, seed=seed)]
