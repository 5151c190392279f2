"""One epoch of skip-gram with negative sampling (Mikolov et al. 2013) over random walks."""

import math

import numpy as np

from ppnw_lib._kernels.compiling import training_loop

_NEGATIVES = 5


@training_loop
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
    ``pool``. ``rates`` has a learning rate for each walk.
    """
    length, factors = walks.shape[1], vectors.shape[1]
    step, targets = np.empty(factors, np.float32), np.empty(1 + _NEGATIVES, np.uint64)
    products = np.empty(len(targets), np.float32)
    for walk in range(len(walks)):
        for place in range(length):
            targets[0], reach = walks[walk, place], 1 + int(rng.random() * window)
            for near in range(max(place - reach, 0), min(place + reach + 1, length)):
                if near == place:
                    continue
                source = np.uint64(walks[walk, near])
                for sample in range(1, len(targets)):
                    targets[sample] = pool[int(rng.random() * len(pool))]
                # All products come first, so that the processor fetches their rows side by side.
                for sample, target in enumerate(targets):
                    product = np.float32(0)
                    for f in range(factors):
                        product += vectors[source, f] * outputs[target, f]
                    products[sample] = product
                for f in range(factors):
                    step[f] = 0
                for sample, target in enumerate(targets):
                    if sample and target == targets[0]:
                        continue
                    size = np.float32(rates[walk] * ((sample == 0) - 1 / (1 + math.exp(-products[sample]))))
                    for f in range(factors):
                        step[f] += size * outputs[target, f]
                        outputs[target, f] += size * vectors[source, f]
                for f in range(factors):
                    vectors[source, f] += step[f]
