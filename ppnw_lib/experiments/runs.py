"""The job behind each table row: fit a model on a split and measure it."""

from functools import lru_cache
from typing import Any, Literal

import pandas as pd

from ppnw_lib.data.datasets import PUBLISHED_SPLITS, published_split
from ppnw_lib.data.splits import Split, holdout, leave_one_out
from ppnw_lib.evaluation import Estimate, Protocol, report_row
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.jobs import Job, dataset
from ppnw_lib.metrics import per_user
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.models.warm import WarmStarted
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, Whole


@lru_cache(maxsize=4)
def paper_split(name: str, split: str = "leave-one-out", on: str = "test", seed: int = 0) -> Split:
    """The split behind the PPNW paper's tables or, for validation, a random one of its training rows.

    Leave-one-out uses the published test items where a dataset has them, and otherwise random ones,
    as ``"random item"`` always does.
    """
    if split == "leave-one-out" and on == "test" and name in PUBLISHED_SPLITS:
        return published_split(name)
    data = dataset(name) if on == "test" else paper_split(name, split, "test", seed).train
    return holdout(data, seed=seed) if split == "80/20" else leave_one_out(data, seed=seed)


class OnSplit(Job):
    """A job on one of the paper's splits, under one protocol. The seed draws both."""

    split: Literal["leave-one-out", "random item", "80/20"] = "leave-one-out"
    on: Literal["test", "validation"] = "test"
    k: Count = 10
    sampled_negatives: Count | None = 100
    max_users: Count | None = None
    seed: Whole = 0

    def protocol(self) -> Protocol:
        split = paper_split(self.dataset, self.split, self.on, self.seed)
        return Protocol(
            split,
            k=self.k,
            sampled_negatives=self.sampled_negatives,
            max_users=self.max_users,
            seed=self.seed,
        )


class Run(OnSplit):
    """Every metric of ``model`` with its interval and, given a baseline, the paired change from that."""

    model: Recommender
    baseline: Recommender | None = None

    def compute(self, cache: Cache) -> dict[str, Any]:
        protocol = self.protocol()
        estimate = self._estimate(self.model, protocol, cache)
        base = None if self.baseline is None else self._estimate(self.baseline, protocol, cache)
        return report_row(estimate, base, protocol)

    def _estimate(self, model: Recommender, protocol: Protocol, cache: Cache) -> Estimate:
        def measure() -> Any:
            estimate = Estimate.of_lists(protocol.lists(cache.fit(model, protocol.split.train)), protocol)
            return estimate.value.to_numpy(), estimate.resampled

        value, resampled = cache.once("estimate", self.but(model=model, baseline=None), dataset(self.dataset), measure)
        return Estimate(pd.Series(value, resampled.columns), resampled)


class LearningCurve(OnSplit):
    """The training loss and the mean metrics after every ``every`` epochs. Epoch 0 is a warm start."""

    model: NeuralRecommender
    on: Literal["test", "validation"] = "validation"
    every: Count = 1

    def compute(self, cache: Cache) -> dict[str, Any]:
        protocol, model, points = self.protocol(), self.model.but(progress=False), []
        if isinstance(model, WarmStarted):
            start = cache.fit(model.start_settings(), protocol.split.train)
            points.append({"epoch": 0, "loss": None, **per_user(protocol.lists(start), protocol).mean()})
        for epoch, loss in enumerate(model.fit_by_epoch(protocol.split.train), start=1):
            if epoch % self.every == 0 or epoch in (1, model.epochs):
                points.append({"epoch": epoch, "loss": loss, **per_user(protocol.lists(model), protocol).mean()})
        return dict(pd.DataFrame(points).items())
