"""The experiment behind each table row: fit a model on a split and measure it."""

from typing import Any, Literal, Self

from ppnw_lib.evaluation import Estimate, Protocol, report_row
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.datasets import load, paper_split
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, Settings, Whole

#: What a run records.
METRICS = ["hr", "recall", "ndcg", "ndcg_ngcf", "long_tail", "novelty", "tail_recall", "coverage", "gini"]


class Run(Settings):
    """The metrics of ``model`` with their intervals and, given a baseline, the paired change from that.

    The seed draws the split and the sampled negatives.
    """

    dataset: str
    split: Literal["leave-one-out", "random item", "80/20"] = "leave-one-out"
    on: Literal["test", "validation"] = "test"
    k: Count = 10
    sampled_negatives: Count | None = 100
    max_users: Count | None = None
    seed: Whole = 0
    model: Recommender
    baseline: Recommender | None = None

    def protocol(self) -> Protocol:
        split = paper_split(self.dataset, self.split, self.on, self.seed)
        return Protocol(
            split, k=self.k, sampled_negatives=self.sampled_negatives, max_users=self.max_users, seed=self.seed
        )

    def reseeded(self, seed: int) -> Self:
        """This run with ``seed`` set on itself and on every part that has one."""
        reseeded: Self = _reseeded(self, seed)
        return reseeded

    def compute(self, cache: Cache) -> dict[str, Any]:
        estimate = self.estimate(cache)
        base = None if self.baseline is None else self.but(model=self.baseline).estimate(cache)
        return report_row(estimate, base, self.protocol())

    def estimate(self, cache: Cache) -> Estimate:
        """The model's metrics, and their resamples. Those of runs with the same protocol are paired."""

        def measure() -> Estimate:
            protocol = self.protocol()
            estimate = Estimate.of_lists(protocol.lists(cache.fit(self.model, protocol.split.train)), protocol)
            return Estimate(estimate.value[METRICS], estimate.resampled[METRICS])

        return cache.once("estimate", self.but(baseline=None), load(self.dataset), measure)


def _reseeded(value: Any, seed: int) -> Any:
    if isinstance(value, tuple):
        return tuple(_reseeded(member, seed) for member in value)
    if not isinstance(value, Settings):
        return value
    return value.but(
        **{name: seed if name == "seed" else _reseeded(part, seed) for name, part in value.settings().items()}
    )
