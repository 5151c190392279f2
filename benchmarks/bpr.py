"""GMF with PPNW beside implicit's BPR: training speed, and the top 10 for every user.

    python benchmarks/bpr.py [DATASET ...]

One thread each and 64 factors, in CPU seconds, the best of three. Sampling and weights are included.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import ppnw_lib as ppnw
from ppnw_lib.training.devices import one_thread

FACTORS, EPOCHS, NEGATIVES = 64, 10, 6


def best_seconds(work: Callable[[], object]) -> float:
    def seconds() -> float:
        started = time.process_time()
        work()
        return time.process_time() - started

    return min(seconds() for _ in range(3))


def compare(name: str) -> None:
    data = ppnw.load_dataset(name)
    matrix, users = csr_matrix(data.positives), np.arange(data.n_users)
    ours = ppnw.GMF(
        factors=FACTORS, epochs=EPOCHS, negatives=NEGATIVES, weighting=ppnw.PPNW(), device="cpu", progress=False
    )
    # One of implicit's iterations draws one triple for each positive.
    peer = BayesianPersonalizedRanking(FACTORS, iterations=EPOCHS * NEGATIVES, num_threads=1, random_state=0)

    millions = len(data) * EPOCHS * NEGATIVES / 1e6
    our_rate = millions / best_seconds(lambda: ours.fit(data))
    peer_rate = millions / best_seconds(lambda: peer.fit(matrix, show_progress=False))
    print(f"{name}: M triples/s: ours {our_rate:.1f}, implicit {peer_rate:.1f} ({our_rate / peer_rate:.1f}x)")
    our_time, peer_time = best_seconds(ours.recommend), best_seconds(lambda: peer.recommend(users, matrix))
    print(f"{name}: top 10, s: ours {our_time:.3f}, implicit {peer_time:.3f} ({peer_time / our_time:.1f}x)")


if __name__ == "__main__":
    with one_thread(), threadpool_limits(1):
        for dataset in sys.argv[1:] or ["movielens-small"]:
            compare(dataset)
