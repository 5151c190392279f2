import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from scipy.sparse import csr_array

import ppnw_lib as ppnw
from ppnw_lib.ranking import EMPTY, Block
from ppnw_lib.unexpectedness.hull import ItemSpace


def reference(points, vertices):
    """By non-negative least squares, which shares no code with the solver."""
    distances = []
    for point in points:
        offsets = (vertices - point).T
        system = np.vstack([offsets, np.ones(len(vertices))])
        # Not by nnls, which in SciPy 1.15 misses the optimum of some wide systems.
        weights = lsq_linear(system, np.eye(len(system))[-1], (0, np.inf), method="bvls", tol=1e-14).x
        distances.append(np.linalg.norm(offsets @ weights) / weights.sum())
    return np.array(distances)


def cloud(rng, shape, count, width):
    points = rng.normal(size=(count, width))
    if shape == "duplicates":
        return points[rng.integers(max(1, count // 3), size=count)]
    if shape == "collinear":
        return points[:, :1] * rng.normal(size=width) + rng.normal(size=width)
    if shape == "nearly flat":
        return points * np.logspace(0, -9, width)
    if shape == "near duplicates":
        return points[rng.integers(max(1, count // 3), size=count)] + 1e-7 * rng.normal(size=points.shape)
    return np.round(points) if shape == "lattice" else points


SHAPES = ["general", "duplicates", "collinear", "nearly flat", "near duplicates", "lattice"]
seeds = st.integers(0, 2**32)


@pytest.mark.parametrize(
    ("vertices", "point", "distance"),
    [
        ([[1, 1]], [4, 5], 5),
        ([[1, 1]] * 3, [1, 1], 0),
        ([[0, 0], [2, 0]], [1, 3], 3),
        ([[0, 0], [1, 0], [2, 0]], [5, 4], 5),  # Past the end of a segment, not 4 from its line.
        ([[0, 0], [2, 0], [0, 2], [2, 2]], [1, 0.5], 0),
        ([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [0, 0, 0], 3**-0.5),
    ],
)
def test_hand_worked_distances(vertices, point, distance):
    assert ppnw.hull_distance([point], vertices) == pytest.approx([distance], abs=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@given(seeds, st.integers(1, 60), st.sampled_from([1, 2, 3, 8, 32, 128]), st.sampled_from([-200, -8, 0, 8, 200]))
def test_distances_agree_with_least_squares_at_any_scale(shape, seed, count, width, exponent):
    rng = np.random.default_rng(seed)
    vertices = cloud(rng, shape, count, width)
    inside = rng.dirichlet(np.full(count, 0.3), 8) @ vertices
    points = inside + rng.normal(size=inside.shape) * np.logspace(-6, 1, 8)[:, None]
    scale, shift = 10.0**exponent, 1000 * rng.normal(size=width)
    found = ppnw.hull_distance((np.vstack([points, inside]) + shift) * scale, (vertices + shift) * scale) / scale
    assert found[:8] == pytest.approx(reference(points, vertices), abs=1e-4)
    if np.ptp(vertices, axis=0).max() > 1e-3:
        assert not found[8:].any()


def test_many_more_vertices_than_the_gram_matrix_keeps():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 200_000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = np.linspace(0, 3, 40)
    assert ppnw.hull_distance(circle[:40] * radii[:, None], circle) == pytest.approx(np.maximum(radii - 1, 0), abs=1e-5)


def test_a_point_far_beyond_the_hulls_scale():
    assert ppnw.hull_distance([[3e200, 4e200], [0, 1]], [[0, 0], [1e-200, 0]]) == pytest.approx([5e200, 1])


@pytest.mark.parametrize(
    ("points", "vertices", "message"),
    [
        ([[0, 0]], np.empty((0, 2)), "at least one vertex"),
        ([[0, 0]], [[0, 0, 0]], "2 coordinates"),
        ([0, 0], [[0, 0]], "one row for each point"),
        ([[np.nan, 0]], [[0, 0]], "finite"),
        ([[0, 0]], [[np.inf, 0]], "finite"),
    ],
)
def test_bad_input_is_refused(points, vertices, message):
    with pytest.raises(ValueError, match=message):
        ppnw.hull_distance(points, vertices)


@given(seeds, st.sampled_from(SHAPES), st.sampled_from([2, 16]), st.sampled_from([1, 5, 70]))
def test_the_pruned_top_k_equals_brute_force(seed, shape, width, k):
    rng = np.random.default_rng(seed)
    vectors = cloud(rng, shape, 60, width) * (rng.random((60, 1)) > 0.1)
    placed = vectors.any(1)
    histories = rng.random((5, 60)) < np.array([0, 0.03, 0.1, 0.3, 0.6])[:, None]
    relevance, weights = np.round(rng.normal(size=(5, 60)), 1), rng.choice([0, 0.1, 1, 100], 5)
    exact = [
        placed * reference(vectors, vectors[own & placed]) if (own & placed).any() else 0 * placed for own in histories
    ]
    brute = np.where(histories, -np.inf, relevance + weights[:, None] * exact)

    block, space, members = Block(np.arange(5), None, ~histories), ItemSpace(vectors), csr_array(histories * 1.0)
    utilities = space.top_utilities(members, block.users, block, relevance, weights, k)
    for row, columns in enumerate(block.top(utilities, k)):
        listed, best = columns[columns != EMPTY], np.sort(brute[row, ~histories[row]])[::-1][:k]
        assert brute[row, listed] == pytest.approx(best, abs=1e-4 * weights[row])
        assert utilities[row, listed] == pytest.approx(best, abs=1e-4 * weights[row])
    assert space.farthest(members) == pytest.approx(np.max(exact, axis=1), abs=1e-4)
