"""Hull distances on Yelp, beside a loop over scipy.optimize.nnls. One thread each, timed by CPU time.

Both sides get the same users, drawn at random, and the same 128-dimensional item vectors.
Run: python benchmarks/hull.py
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

import ppnw_lib as ppnw


def nnls_distances(points: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """With A = (vertices − x)ᵀ, the v ≥ 0 that minimises ‖Av‖² + (Σv − 1)² is proportional to the convex weights."""
    system, target = np.ones((vertices.shape[1] + 1, len(vertices))), np.zeros(vertices.shape[1] + 1)
    target[-1], columns, distances = 1, vertices.T.copy(), np.empty(len(points))
    for row, point in enumerate(points):
        np.subtract(columns, point[:, None], out=system[:-1])
        weights = nnls(system, target)[0]
        distances[row] = np.linalg.norm(system[:-1] @ weights) / weights.sum()
    return distances


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="yelp")
    parser.add_argument("--users", type=int, default=100, help="how many users the peer solves the catalogue for")
    options = parser.parse_args()

    train = ppnw.k_fold(ppnw.load_dataset(options.dataset))[0].train
    embedding = ppnw.NetworkEmbedding(attributes=options.dataset).fit(train)
    base, vectors = ppnw.SVD().fit(train), embedding.item_vectors_.astype(float)
    users = np.random.default_rng(0).choice(train.n_users, options.users, replace=False)
    hulls = [vectors[train.positives[[user]].indices] for user in users]
    print(f"{options.dataset}: {len(users)} users, {np.mean([len(hull) for hull in hulls]):.1f} vertices a hull")

    ppnw.hull_distance(vectors[:1], hulls[0])
    theirs, peer_seconds = timed(lambda: np.array([nnls_distances(vectors, hull) for hull in hulls]))
    ours, seconds = timed(lambda: np.array([ppnw.hull_distance(vectors, hull) for hull in hulls]))
    print(f"nnls           {theirs.size / peer_seconds:12,.0f} distances/s")
    print(f"hull_distance  {ours.size / seconds:12,.0f} distances/s, {peer_seconds / seconds:.0f}x")
    print(f"largest difference {np.abs(ours - theirs).max():.1e}, on distances up to {theirs.max():.1f}")

    # The peer is charged for its distances alone, and we for the predictor, each user's scale and the cut too.
    print(f"nnls top 10    {len(users) / peer_seconds:12,.1f} lists/s")
    scale_seconds = timed(lambda: embedding.scale_of(train.positives[users]))[1]
    for alpha in (0.1, 0.5, 1.0):
        model = ppnw.Unexpected(base, alpha=alpha, embedding=embedding).fit(train)
        model.rank(users[:1], 10)
        lists, seconds = timed(lambda model=model: model.rank(users, 10))
        utility = (1 - alpha) * base.score_catalogue(users) + alpha * theirs / theirs.max(1, keepdims=True)
        utility[train.seen[users].nonzero()] = -np.inf
        same = (np.argsort(-utility, axis=1)[:, :10] == lists.items).all(1).sum()
        seconds += scale_seconds
        speed = f"{len(users) / seconds:12,.0f} lists/s, {peer_seconds / seconds:,.0f}x"
        print(f"alpha {alpha:<8} {speed}; {same} of {len(users)} lists equal the peer's")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
