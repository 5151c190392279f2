"""Euclidean distances from items to the convex hull of a user's items."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib._kernels.hull_distances import hull_distances, refine_top_k, utility_bounds
from ppnw_lib.ranking import EMPTY, Block, row_slices

# Added to squared norms, as a share of them, so that single precision cannot turn a bound into an underestimate.
_ROUNDING_SLACK = 1e-4
_NOTHING_KEPT = np.zeros((0, 0))


def hull_distance(points: ArrayLike, vertices: ArrayLike) -> np.ndarray:
    """The Euclidean distance from each row of ``points`` to the convex hull of the rows of ``vertices``.

    It is the least ‖x − Σ w_j v_j‖ over weights w ≥ 0 that sum to 1, and so 0 inside the hull. The vertices
    may be any number of points, repeated or collinear too. The error is about a millionth of the hull's radius,
    or of the distance if that is larger.

    >>> hull_distance([[0.5, 0.2], [0.5, -2], [4, 4]], [[0, 0], [1, 0], [0, 1]]).round(4)
    array([0.    , 2.    , 4.9497])
    """
    queries, corners = _checked_points("points", points), _checked_points("vertices", vertices)
    if corners.size == 0:
        raise ValueError("A hull needs at least one vertex, with at least one coordinate.")
    if queries.shape[1] != corners.shape[1]:
        raise ValueError(f"points have {queries.shape[1]} coordinates, but vertices have {corners.shape[1]}.")
    one_hull = np.array([0, len(corners)]), np.arange(len(corners)), np.zeros(1, np.int64)
    return hull_distances(queries, corners, *one_hull, np.arange(len(queries))[None], _NOTHING_KEPT)[0]


class ItemSpace:
    """Item vectors, and their distances from the hull of each row of ``histories``, a users-by-items matrix.

    The distance is 0 from an empty history, and for an item whose vector is all zeros, which means it has none.
    A caller that comes back with the same histories can keep their ``bounds`` and pass them as ``known``. Each call
    writes what it solves there, which spares the next one the work and changes no result.
    """

    def __init__(self, vectors: np.ndarray) -> None:
        self.has_vector = np.count_nonzero(vectors, axis=1) > 0
        self.vectors = np.ascontiguousarray(vectors - vectors.mean(0, dtype=float))
        self._extended = self.has_vector[:, None] * np.column_stack(
            [self.vectors, np.ones(len(vectors)), _padded_squares(self.vectors)]
        ).astype(np.float32)

    def distances(
        self, histories: csr_array, owners: np.ndarray, item_idx: np.ndarray, known: np.ndarray | None = None
    ) -> np.ndarray:
        """The distance of the items ``item_idx[r]`` from the hull of ``histories[owners[r]]``; 0 for ``EMPTY``."""
        # Sorted, so that an owner of several rows has their hull prepared once.
        order, distances = np.argsort(owners, kind="stable"), np.empty(item_idx.shape)
        wanted = np.where(self.has_vector[item_idx], item_idx, EMPTY).astype(np.int64, order="C")
        hulls = *_csr_arrays(self._with_vectors(histories)), owners[order].astype(np.int64)
        known = _NOTHING_KEPT if known is None else known
        distances[order] = hull_distances(self.vectors, self.vectors, *hulls, wanted[order], known)
        return distances

    def farthest(self, histories: csr_array) -> np.ndarray:
        """The greatest distance of any item from each history."""
        greatest = np.empty(histories.shape[0])
        for rows in row_slices(*histories.shape):
            users = np.arange(len(greatest))[rows]
            block = Block(users, None, np.ones((len(users), len(self.vectors)), bool))
            no_relevance = np.zeros(block.eligible.shape, np.float32)
            greatest[rows] = self.top_utilities(histories, users, block, no_relevance, np.ones(len(users)), 1).max(1)
        return greatest

    def top_utilities(
        self,
        histories: csr_array,
        owners: np.ndarray,
        block: Block,
        relevance: np.ndarray,
        weights: np.ndarray,
        k: int,
        known: np.ndarray | None = None,
    ) -> np.ndarray:
        """``relevance`` plus each row's weight times the distance, over the catalogue, exact for the k best cells.

        A cell that cannot be among them may hold an upper bound, which is below the k-th best value.
        """
        if known is None:
            histories, owners = histories[owners], np.arange(len(owners))
            known = self.bounds(histories)
        relevance, owners = np.ascontiguousarray(relevance), owners.astype(np.int64)
        utilities, hulls = utility_bounds(relevance, weights, owners, known), _csr_arrays(self._with_vectors(histories))
        leaders = block.top(utilities, k)
        refine_top_k(utilities, relevance, weights, block.eligible.copy(), leaders, self.vectors, *hulls, owners, known)
        return utilities

    def bounds(self, histories: csr_array) -> np.ndarray:
        """Minus each item's distance from each centroid. A centroid is in its hull, so no true distance is greater."""
        histories = self._with_vectors(histories)
        counts, bounds = np.diff(histories.indptr), np.empty(histories.shape)
        centres = histories @ self.vectors / np.maximum(counts, 1)[:, None]
        # One matrix product gives every |c|² − 2 c·x + |x|², and 0 for an empty history.
        extended = np.column_stack([-2 * centres, _padded_squares(centres), np.ones(len(centres))])
        extended = (extended * (counts > 0)[:, None]).astype(np.float32)
        for rows in row_slices(*bounds.shape):
            squares = extended[rows] @ self._extended.T
            np.negative(np.sqrt(np.abs(squares, out=squares), out=squares), out=bounds[rows])
        return bounds

    def _with_vectors(self, histories: csr_array) -> csr_array:
        return histories if self.has_vector.all() else csr_array(histories * self.has_vector > 0, dtype=np.float32)


def _padded_squares(rows: np.ndarray) -> np.ndarray:
    return (1 + _ROUNDING_SLACK) * (rows**2).sum(1)


def _csr_arrays(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The index arrays as int64, so that the solver is compiled once."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)


def _checked_points(name: str, values: ArrayLike) -> np.ndarray:
    matrix = np.require(values, float, ["C", "W", "E"])
    if matrix.ndim != 2:
        raise ValueError(f"{name} must have one row for each point; got shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be finite, but hold NaN or infinity.")
    return matrix
