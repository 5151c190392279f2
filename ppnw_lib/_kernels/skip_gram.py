"""One epoch of skip-gram with negative sampling (Mikolov et al. 2013) over random walks."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from ppnw_lib._kernels.compiling import vectorised
from ppnw_lib._kernels.intrinsics import LINE, add_scaled, clear, copy, dot, prefetch, row_of, stack_floats

_NEGATIVES = 5
_NEAR = 1 + _NEGATIVES


def skip_gram_epoch(
    vectors: np.ndarray,
    outputs: np.ndarray,
    walks: np.ndarray,
    window: int,
    pool: np.ndarray,
    rates: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """SGD, in place, on −ln σ(v·o) − Σ ln σ(−v·n) for each node's output o and the vector v of each node near it.

    Near means within a random number of steps, up to ``window``. The outputs n are those of nodes drawn from
    ``pool``. ``rates`` has a learning rate for each walk. Both tables must be contiguous float32.
    """
    _compiled(vectors.shape[1])(vectors, outputs, walks, window, pool, rates, rng)


@vectorised
def _draw_pairs(pairs: np.ndarray, walk: np.ndarray, window: int, pool: np.ndarray, rng: np.random.Generator) -> int:
    """Fill a row for each pair: the node, its negatives, and last the node near it. Returns how many there are."""
    count = 0
    for place in range(len(walk)):
        reach = 1 + int(rng.random() * window)
        for near in range(max(place - reach, 0), min(place + reach + 1, len(walk))):
            if near != place:
                pairs[count, 0], pairs[count, _NEAR] = walk[place], walk[near]
                for sample in range(1, _NEAR):
                    pairs[count, sample] = int(rng.random() * len(pool))
                    prefetch(pool, pairs[count, sample])
                count += 1
    for pair in range(count):
        for sample in range(1, _NEAR):
            pairs[pair, sample] = pool[pairs[pair, sample]]
    return count


@cache
def _compiled(width: int) -> Callable[..., None]:
    """Compile for one number of factors, so that a row stays in registers."""

    @vectorised
    def epoch(
        vectors: np.ndarray,
        outputs: np.ndarray,
        walks: np.ndarray,
        window: int,
        pool: np.ndarray,
        rates: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        length = walks.shape[1]
        pairs, sizes = np.empty((length * min(2 * window, length), _NEAR + 1), np.int64), np.empty(_NEAR, np.float32)
        vector, step = stack_floats(width), stack_floats(width)
        for walk in range(len(walks)):
            # A walk's pairs are drawn first, so that each one's rows can be fetched while the one before it trains.
            count = _draw_pairs(pairs, walks[walk], window, pool, rng)
            for pair in range(count):
                copy(vector, row_of(vectors, pairs[pair, _NEAR], width), width)
                for sample in range(_NEAR):
                    for f in range(0, width, LINE):
                        prefetch(outputs, pairs[min(pair + 1, count - 1), sample] * width + f)
                    product = dot(vector, row_of(outputs, pairs[pair, sample], width), width)
                    sizes[sample] = rates[walk] * ((sample == 0) - 1 / (1 + math.exp(-product)))
                clear(step, width)
                for sample in range(_NEAR):
                    if sample == 0 or pairs[pair, sample] != pairs[pair, 0]:
                        output = row_of(outputs, pairs[pair, sample], width)
                        add_scaled(step, output, sizes[sample], width)
                        add_scaled(output, vector, sizes[sample], width)
                add_scaled(row_of(vectors, pairs[pair, _NEAR], width), step, np.float32(1), width)

    return epoch
