"""The most novelty for a stated loss of accuracy."""

from collections.abc import Generator, Iterator
from typing import Annotated, Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.splits import Split, has_times
from ppnw_lib.discovery.calibrated.expected_loss import ExpectedLoss
from ppnw_lib.discovery.calibrated.frontier import shortlists_of, single_point, trace_frontier
from ppnw_lib.discovery.calibrated.search import Search, searches_for
from ppnw_lib.discovery.calibrated.selection import FEWEST_HITS, CalibratedSelection, Objective, calibration_split
from ppnw_lib.discovery.summary import summarise
from ppnw_lib.errors import DataError
from ppnw_lib.evaluation import Estimate, Protocol
from ppnw_lib.metrics import per_user
from ppnw_lib.ranking import Block
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Bound, Count, Whole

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
        A row for each setting of the dial, on the validation set; see ``ExpectedLoss``.
    confirmation_
        What the later set showed: ``accuracy_loss`` with ``_low`` and ``_high``, ``interactions``, and ``failed``,
        which is true if the whole interval is over the budget. ``None`` if it could not tell.
    """

    scores_decide_lists = False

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
        later = calibration_split(train, self.k, self.seed)
        searches = searches_for(train, self.seed)
        steps = self._steps(train, later, searches)
        # One thread, so that a seed gives one result on any number of cores.
        with threadpool_limits(1):
            for _ in _with_progress(steps, len(searches) + 3) if self.progress else steps:
                pass

    def _steps(self, train: Interactions, later: Split, searches: list[Search]) -> Iterator[str]:
        """Fit, yielding the name of each step as it begins."""
        can_split_again = np.diff(later.train.positives.indptr).max() > 1
        validation = calibration_split(later.train, self.k, self.seed) if can_split_again else later
        models = yield from _tuned(searches, validation)

        yield "Tracing the frontier"
        protocol = Protocol(validation, k=self.k)
        short = shortlists_of(models, protocol)
        hits = short.hits(protocol.relevant)
        self.held_out_ = int(hits.sum()) if can_split_again else 0
        self.confirmation_: dict[str, Any] | None = None
        if self.held_out_ < FEWEST_HITS:
            self.frontier_ = single_point(protocol.lists(models[0]), protocol)
            self.model_ = models[0].fit(train)
            return
        # Unfitted copies, so that the fitted ones' memory is free for the refits.
        first, *others = (model.but() for model in models)
        del models
        expected = ExpectedLoss(short, hits, protocol.n_relevant, self.objective, self.k)
        self.frontier_, calibration = trace_frontier(expected, protocol, self.max_accuracy_loss), expected.calibration
        del expected
        dial = self.frontier_.loc[self.frontier_["chosen"], "dial"].item()
        chosen = CalibratedSelection(
            first, blend=tuple(others), dial=dial, objective=self.objective, k=self.k, seed=self.seed
        )

        yield "Confirming"
        self.confirmation_ = self._confirm(chosen.fit_calibrated(later.train, calibration), later)
        yield "Refitting on all rows"
        self.model_ = chosen.fit_calibrated(train, calibration)

    def _confirm(self, model: CalibratedSelection, split: Split) -> dict[str, Any]:
        protocol = Protocol(split, k=self.k)
        chosen, accurate = (
            per_user(protocol.lists(point), protocol)[["ndcg"]] for point in (model, model.with_dial(0))
        )
        change = Estimate.of_users(chosen, self.seed).change_from(Estimate.of_users(accurate, self.seed)).summary()
        # Subtracted from 0, since negating would show no loss as -0.0%.
        loss, low, high = (0 - np.nan_to_num(change[name]) / 100 for name in ("ndcg", "ndcg_high", "ndcg_low"))
        bounds = {"accuracy_loss": loss, "accuracy_loss_low": low, "accuracy_loss_high": high}
        return bounds | {"interactions": len(split.test), "failed": bool(low > self.max_accuracy_loss)}


def _tuned(searches: list[Search], validation: Split) -> Generator[str, None, list[Recommender]]:
    """Each search's best model, most accurate first. Yields the name of each step as it begins."""
    protocol, found = Protocol(validation, k=_SEARCH_K), []

    def ndcg(model: Recommender) -> float:
        return per_user(protocol.lists(model), protocol)["ndcg"].mean()

    for search in searches:
        yield f"Tuning {type(search.start).__name__}"
        found.append(search.climb(validation.train, ndcg))
    return [model for _, model in sorted(found, key=lambda pair: -pair[0])]


def _with_progress(steps: Iterator[str], total: int) -> Iterator[str]:
    with tqdm(total=total, unit="step", leave=False) as bar:
        for done, step in enumerate(steps):
            bar.n = done
            bar.set_description(step)
            yield step
