"""The second paper: rating predictors beside Surprise, and hull distances beside a loop over SciPy's NNLS."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import surprise
from scipy.optimize import nnls

import ppnw_lib as ppnw
from benchmarks.inputs import load, some_users
from benchmarks.results import Measure
from benchmarks.timing import seconds, timed
from benchmarks.training import list_rate

_IN_SURPRISE = {"KNN": "KNNBaseline", "SVD": "SVD", "NMF": "NMF", "CoClustering": "CoClustering"}
_SURPRISE_USERS, _HULL_USERS = 5, 30


def predictors(name: str) -> Iterator[Measure]:
    """Surprise fits all of ours but KNN and FM, so the difference lies in the lists."""
    train = ppnw.k_fold(load(name))[0].train
    for label, peer_label in _IN_SURPRISE.items():
        model, fitting = timed(getattr(ppnw, label)().fit, train)
        peer, peer_fitting = timed(_surprise_fit, peer_label, train)
        yield Measure(f"Fit {label}", fitting, peers={"Surprise": peer_fitting})
        peer_rate = _SURPRISE_USERS / seconds(_surprise_lists, peer, some_users(train, _SURPRISE_USERS))
        yield list_rate(model, 500, Surprise=peer_rate)
    others = ppnw.FM(attributes=name), ppnw.SPR(), ppnw.Auralist(), ppnw.HOMLIN(attributes=name)
    for model in others:
        yield Measure(f"Fit {type(model).__name__}", seconds(model.fit, train))
        yield list_rate(model, 500)


def hull(name: str) -> Iterator[Measure]:
    """Both sides get the same users and the same item vectors."""
    train = ppnw.k_fold(load(name))[0].train
    embedding, fitting = timed(ppnw.NetworkEmbedding(attributes=name).fit, train)
    yield Measure("Fit NetworkEmbedding", fitting)
    base, vectors, users = ppnw.SVD().fit(train), embedding.item_vectors_.astype(float), some_users(train, _HULL_USERS)
    hulls = [vectors[train.positives[[user]].indices] for user in users]
    theirs, peer = timed(lambda: np.array([_nnls_distances(vectors, vertices) for vertices in hulls]))
    ours, solving = timed(lambda: np.array([ppnw.hull_distance(vectors, vertices) for vertices in hulls]))
    size, error = np.mean([len(vertices) for vertices in hulls]), np.abs(ours - theirs).max()
    note = f"{len(users)} users, {size:.1f} vertices a hull; the largest difference is {error:.0e}"
    thousands = ours.size / 1e3
    yield Measure("Hull distances", thousands / solving, "k distances/s", {"SciPy": thousands / peer}, note)

    # The peer is charged for its distances alone, and we for the predictor, each user's scale and the cut too.
    scaling = seconds(embedding.scale_of, train.positives[users])
    for alpha in (0.1, 1.0):
        lists, ranking = timed(ppnw.Unexpected(base, alpha=alpha, embedding=embedding).fit(train).rank, users, 10)
        utility = (1 - alpha) * base.score_catalogue(users) + alpha * theirs / theirs.max(1, keepdims=True)
        utility[train.seen[users].nonzero()] = -np.inf
        same = (np.argsort(-utility, axis=1)[:, :10] == lists.items).all(1).sum()
        rate, note = len(users) / (ranking + scaling), f"{same} of {len(users)} lists equal the peer's"
        yield Measure(f"Top 10 from Unexpected, alpha {alpha}", rate, "lists/s", {"SciPy": len(users) / peer}, note)
    yield list_rate(ppnw.DPP(base, embedding=embedding).fit(train), 500)


def _surprise_fit(algorithm: str, train: ppnw.Interactions) -> Any:
    frame = train.to_frame().assign(user_id=train.user_idx, item_id=train.item_idx)[["user_id", "item_id", "rating"]]
    reader = surprise.Reader(rating_scale=(frame["rating"].min(), frame["rating"].max()))
    rows = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
    return getattr(surprise, algorithm)(verbose=False).fit(rows)


def _surprise_lists(model: Any, users: np.ndarray) -> list[np.ndarray]:
    items = range(model.trainset.n_items)
    return [np.argsort([-model.predict(user, item).est for item in items])[:10] for user in users.tolist()]


def _nnls_distances(points: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """With A = (vertices − x)ᵀ, the v ≥ 0 that minimises ‖Av‖² + (Σv − 1)² is proportional to the convex weights."""
    system, target = np.ones((vertices.shape[1] + 1, len(vertices))), np.zeros(vertices.shape[1] + 1)
    target[-1], columns, distances = 1, vertices.T.copy(), np.empty(len(points))
    for row, point in enumerate(points):
        np.subtract(columns, point[:, None], out=system[:-1])
        weights = nnls(system, target)[0]
        distances[row] = np.linalg.norm(system[:-1] @ weights) / weights.sum()
    return distances
