"""What a weighting adds to training time (section 3.4)."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ppnw_lib.data.sampling import positive_rows
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.runs import OnSplit
from ppnw_lib.models.neural import NeuralRecommender
from ppnw_lib.training.examples import sampler_for, weighted_batches
from ppnw_lib.weights import Weighting


class Overhead(OnSplit):
    """CPU seconds, on one thread, of an unweighted epoch and of what the weighting adds to it.

    The weights are timed on their own, as the difference of two epochs would be mostly noise.
    """

    model: NeuralRecommender
    weighting: Weighting

    def compute(self, cache: Cache) -> dict[str, Any]:
        train, rng = self.protocol().split.train, np.random.default_rng(self.seed)
        model = self.model.but(epochs=2, device="cpu", progress=False)
        epochs = model.fit_by_epoch(train)
        next(epochs)  # The first also compiles, and loads any warm start.
        rows = model._epoch_rows(torch.from_numpy(positive_rows(train.positives)), rng)
        examples = sampler_for(train.positives, model.negatives, rows.device)(rows, rng)
        weighting = self.weighting.but()
        return {
            "epoch": _cpu_seconds(lambda: next(epochs)),
            "preparing": _cpu_seconds(lambda: weighting.fit(train)),
            "weights": min(_cpu_seconds(lambda: deque(weighted_batches(examples, weighting), 0)) for _ in range(3)),
        }


def _cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started
