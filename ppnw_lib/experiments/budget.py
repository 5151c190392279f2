"""Does ``NovelRecommender`` keep its promise on rows that it never saw?"""

from typing import Any

from ppnw_lib.discovery.calibrated.validation import validation_split
from ppnw_lib.discovery.novel import NovelRecommender
from ppnw_lib.evaluation import Estimate, Protocol
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.jobs import Job, dataset


class BudgetTrial(Job):
    """Hold out test rows by the rule that ``model`` uses for validation, fit it on the rest, and measure it.

    The changes are from its own most accurate lists, over the whole catalogue.
    """

    model: NovelRecommender

    def compute(self, cache: Cache) -> dict[str, Any]:
        split = validation_split(dataset(self.dataset), seed=self.model.seed)
        protocol, auto = Protocol(split, k=self.model.k), self.model.but(progress=False).fit(split.train)
        chosen, accurate = (
            Estimate.of_lists(protocol.lists(model), protocol) for model in (auto, auto.most_accurate())
        )
        measured = chosen.summary() | accurate.summary("_before") | chosen.change_from(accurate).summary("_change")
        return measured | {
            "expected_loss": auto.frontier_.loc[auto.frontier_["chosen"], "accuracy_loss"].item(),
            "confirmation_failed": bool(auto.confirmation_ and auto.confirmation_["failed"]),
        }
