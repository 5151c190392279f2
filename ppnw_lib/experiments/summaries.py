"""Small summaries of datasets and weights, which let notebooks draw them without the raw data."""

from typing import Any

import numpy as np
import torch

from ppnw_lib.data.sampling import draw_examples, positive_rows
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.datasets import paper_split
from ppnw_lib.experiments.jobs import Job, dataset
from ppnw_lib.training.examples import weighted_batches
from ppnw_lib.weights import Novelty, Weighting


class DatasetSummary(Job):
    """A dataset's sizes and, from the training part of its leave-one-out split, its tail and users' tastes."""

    def compute(self, cache: Cache) -> dict[str, Any]:
        data, split = dataset(self.dataset), paper_split(self.dataset)
        novelty = Novelty.of(split.train)
        ranks = np.linspace(0, 1, 401)
        return {
            "users": data.n_users,
            "items": data.n_items,
            "interactions": len(data),
            "train_rows": len(split.train),
            "test_rows": len(split.test),
            "test_rows_absent_from_training": np.count_nonzero(split.test_pairs()[1] < 0),
            "popularity_by_rank": np.quantile(novelty.popularity, 1 - ranks, method="nearest"),
            "head_share": novelty.popularity[~novelty.in_tail].sum() / novelty.popularity.sum(),
            "taste": _histogram(novelty.taste, 40, novelty.extremes),
            "item_novelty": _histogram(novelty.item, 40, novelty.extremes),
            "taste_deciles": np.quantile(novelty.taste, [0.1, 0.9]),
            "median_spread": np.median(novelty.spread),
        }


class WeightSummary(Job):
    """The weights of one epoch's triples, at one negative for each positive."""

    weighting: Weighting

    def compute(self, cache: Cache) -> dict[str, Any]:
        train = paper_split(self.dataset).train
        examples = draw_examples(positive_rows(train.positives), train.positives, 1, np.random.default_rng(0))
        weighting = self.weighting.but().fit(train)
        weights = torch.cat([run for _, run in weighted_batches(torch.from_numpy(examples), weighting)]).numpy()
        return {
            "gamma": getattr(weighting, "gamma_", None),
            "clipped_to_0": np.mean(weights == 0),
            "above_2": np.mean(weights > 2),
            # The outer bins collect what is clipped and what is large.
            "histogram": _histogram(weights.clip(max=3), 31, (-0.05, 3.05)),
        }


def _histogram(values: np.ndarray, bins: int, ends: tuple[float, float]) -> dict[str, np.ndarray]:
    counts, edges = np.histogram(values, bins, ends)
    return {"shares": counts / values.size, "edges": edges}
