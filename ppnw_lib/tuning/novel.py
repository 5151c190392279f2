"""The most novelty for a stated loss of accuracy."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.splits import Split
from ppnw_lib.data.validation import MOST_USERS, has_times, validation_split
from ppnw_lib.errors import DataError
from ppnw_lib.evaluation.bootstrap import Estimate
from ppnw_lib.evaluation.metrics import per_user
from ppnw_lib.evaluation.protocols import Protocol
from ppnw_lib.models.ranking import Block
from ppnw_lib.models.recommender import Recommender
from ppnw_lib.rerankers.calibrated import FEWEST_HITS, SHORTLIST, CalibratedSelection, Objective, shortlist_size
from ppnw_lib.settings import Bound, Count, Whole
from ppnw_lib.tuning.frontier import Frontier, describe_lists, shortlists_of
from ppnw_lib.tuning.search import searches_for
from ppnw_lib.tuning.summary import summarise

_Budget = Annotated[float, Bound(lambda value: 0 <= value < 1, "a share from 0 to below 1, such as 0.02 for 2%")]
# Base models are compared on long lists, which hold more hits and so less noise.
_SEARCH_K = 100


class NovelRecommender(Recommender):
    """The most novel lists whose expected NDCG@k is within ``max_accuracy_loss`` of the most accurate lists'.

    ``fit`` holds out two sets of each user's latest rows, or of random ones without timestamps. On the earlier set
    it tunes the base models, calibrates their blend and picks the dial of ``CalibratedSelection``. On the later
    one it measures that choice once, and never changes it. Then it refits the models on everything.

    With fewer than 200 held-out interactions among the users' shortlists it cannot tell what novelty would cost,
    says so, and serves the most accurate base model.

    Parameters
    ----------
    max_accuracy_loss
        The budget: a relative loss, over the whole catalogue.
    objective
        Raise Nov_Score (``"novelty"``), or the share of long-tail items.

    Attributes
    ----------
    frontier_
        A row for each setting of the dial, on the validation set; see ``Frontier``.
    confirmation_
        What the later set showed: ``accuracy_loss`` with ``_low`` and ``_high``, ``interactions``, and ``failed``,
        which is true if the whole interval is over the budget. ``None`` if it could not tell.
    """

    max_accuracy_loss: _Budget = 0.02
    objective: Objective = "novelty"
    k: Count = 10
    seed: Whole = 0
    progress: bool = True

    def summary(self) -> str:
        """What was chosen, what it gains and costs, and how the confirmation went, in plain sentences."""
        is_by_time, model = has_times(self.train), self.model_
        models = [model.model, *model.blend] if isinstance(model, CalibratedSelection) else [model]
        return summarise(
            self.frontier_, self.confirmation_, models, self.max_accuracy_loss, self.k, self.held_out_, is_by_time
        )

    def most_accurate(self) -> Recommender:
        """The fitted recommender with the dial at 0, against which the loss is measured."""
        _ = self.train
        return self.model_.with_dial(0) if isinstance(self.model_, CalibratedSelection) else self.model_

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return self.model_.score_catalogue(user_idx)

    def score_block(self, block: Block, k: int) -> np.ndarray:
        return self.model_.score_block(block, k)

    def _fit(self, train: Interactions) -> None:
        if train.seen.nnz == train.n_users * train.n_items:
            raise DataError(f"There is nothing to recommend: in {train}, every user already has every item.")
        later = self._split(train)
        earlier = self._split(later.train) if np.diff(later.train.positives.indptr).max() > 1 else None
        searches = searches_for(train, self.seed)
        # One thread, so that a seed gives one result on any number of cores.
        with threadpool_limits(1), tqdm(total=len(searches) + 3, leave=False, disable=not self.progress or None) as bar:

            def begin(step: str) -> None:
                bar.update(bool(bar.desc) if not bar.disable else 0)
                bar.set_description(step)

            validation = earlier or later
            deep = Protocol(validation, k=_SEARCH_K)
            tuned = []
            for search in searches:
                begin(f"Tuning {type(search.start).__name__}")
                tuned.append(
                    search.climb(validation.train, lambda model: per_user(deep.lists(model), deep)["ndcg"].mean())
                )
            models = [model for _, model in sorted(tuned, key=lambda pair: -pair[0])]
            del tuned

            begin("Tracing the frontier")
            refit = self._choose(models, Protocol(validation, k=self.k), can_confirm=earlier is not None)
            del models
            begin("Confirming")
            self.confirmation_ = self._confirm(refit(later.train), later) if len(self.frontier_) > 1 else None
            begin("Refitting on all rows")
            self.model_ = refit(train)

    def _split(self, data: Interactions) -> Split:
        # Longer shortlists mean fewer users, so that the calibration's memory stays the same.
        most_users = MOST_USERS * SHORTLIST // max(SHORTLIST, shortlist_size(self.k, data))
        return validation_split(data, seed=self.seed, most_users=max(most_users, 1))

    def _choose(
        self, models: list[Recommender], protocol: Protocol, *, can_confirm: bool
    ) -> Callable[[Interactions], Any]:
        """Set ``frontier_``, and return what fits the chosen point on given rows."""
        short = shortlists_of(models, protocol)
        hits = short.hits(protocol.relevant)
        self.held_out_ = int(hits.sum()) if can_confirm else 0
        first, *others = (model.but() for model in models)
        if self.held_out_ < FEWEST_HITS:
            measured = describe_lists(protocol.lists(models[0]), protocol)
            unchanged = dict.fromkeys(("dial", "accuracy_loss", "accuracy_loss_low", "accuracy_loss_high"), 0.0)
            self.frontier_ = pd.DataFrame(
                [unchanged | {"ndcg": measured["ndcg_measured"]} | measured | {"chosen": True}]
            )
            return lambda rows: first.but().fit(rows)

        frontier = Frontier(short, hits, protocol, self.objective)
        self.frontier_, calibration = frontier.trace(self.max_accuracy_loss), frontier.calibration
        dial = self.frontier_.loc[self.frontier_["chosen"], "dial"].item()
        chosen = CalibratedSelection(
            first, blend=tuple(others), dial=dial, objective=self.objective, k=self.k, seed=self.seed
        )
        return lambda rows: chosen.but().fit_calibrated(rows, calibration)

    def _confirm(self, model: CalibratedSelection, split: Split) -> dict[str, Any]:
        protocol = Protocol(split, k=self.k)
        chosen, accurate = (
            per_user(protocol.lists(point), protocol)[["ndcg"]] for point in (model, model.with_dial(0))
        )
        change = Estimate.of_users(chosen, self.seed).change_from(Estimate.of_users(accurate, self.seed)).summary()
        loss, low, high = (0 - np.nan_to_num(change[name]) / 100 for name in ("ndcg", "ndcg_high", "ndcg_low"))
        bounds = {"accuracy_loss": loss, "accuracy_loss_low": low, "accuracy_loss_high": high}
        return bounds | {"interactions": len(split.test), "failed": bool(low > self.max_accuracy_loss)}
