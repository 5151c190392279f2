"""An epoch's shuffled examples, with fresh negatives and their weights, on the training device."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ppnw_lib.data.sampling import POSITIVE, USER, draw_examples
from ppnw_lib.novelty.weights import Weighting

# Weights are computed for this many examples at a time whatever the batch size, so that the step size never
# changes what PPNW-BN normalises over. It is small enough for the work to stay in the CPU's cache.
WEIGHTING_ROWS = 16_384


def draw_epoch(
    rows: np.ndarray, positives: csr_array, negatives: int, rng: np.random.Generator, device: torch.device
) -> Tensor:
    return torch.from_numpy(draw_examples(rows, positives, negatives, rng)).to(device)


def weighed(examples: Tensor, weighting: Weighting | None) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield runs of examples, each with the weights (n, m) of its triples."""
    for run in examples.split(WEIGHTING_ROWS):
        negatives = run[:, POSITIVE + 1 :]
        if weighting is None:
            yield run, torch.ones(negatives.shape, device=run.device)
        else:
            yield run, weighting(run[:, USER], run[:, POSITIVE], negatives).float()
