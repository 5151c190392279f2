"""The compiled distance from a point to a convex hull, by Wolfe's nearest-point method (1976).

It keeps a few vertices, the support, and the point of their hull that is nearest. Each round adds the vertex that
reaches furthest towards the query and drops those that are no longer needed. All work is on inner products, in
units of the hull's radius about its centroid, so neither the dimension nor the scale matters.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from ppnw_lib._kernels.compiling import compiled

#: The duality gap proves each distance to within this share of the hull's radius. A smaller distance is 0.
TOLERANCE = 1e-6
# Keeps the Cholesky factor real when the support is nearly degenerate. Its root is below the tolerance.
_RIDGE = 1e-13
# The most inner products between vertices that are kept for reuse.
_GRAM_CELLS = 2**22
# No flag here assumes finite values, or turns a division by a tiny radius into a product with infinity.
_FAST = {"reassoc", "contract", "nsz"}
# The rows of ``by_vertex``: the inner products with the query, and half the squared distance's gradient.
_PULL, _GRADIENT = 0, 1
# The rows of ``by_member``: the convex weights, the affine weights they move to, and L⁻¹1 and L⁻¹(pull).
_WEIGHT, _TARGET, _ONES, _PULLS = 0, 1, 2, 3


class Hull(NamedTuple):
    """A hull's vertices, with the working memory that ``distance_to`` reuses from point to point."""

    centre: np.ndarray
    radius: float
    vertices: np.ndarray
    squared_norms: np.ndarray
    #: Rows of the vertices' Gram matrix, computed when first needed. ``slot_of`` and ``holder`` map both ways.
    gram: np.ndarray
    slot_of: np.ndarray
    holder: np.ndarray
    support: np.ndarray
    #: L, the Cholesky factor of the support's Gram matrix plus 1, with the reciprocals on its diagonal.
    factor: np.ndarray
    query: np.ndarray
    by_vertex: np.ndarray
    by_member: np.ndarray


@compiled(error_model="numpy", fastmath=_FAST)
def hull_of(points: np.ndarray, members: np.ndarray) -> Hull:
    """The hull of the given rows of ``points``."""
    count, width = len(members), points.shape[1]
    centre, vertices, squared_norms = np.zeros(width), np.empty((count, width)), np.zeros(count)
    # Summed as offsets from one vertex, so that equal vertices have a radius of exactly 0.
    for member in members:
        for f in range(width):
            centre[f] += (points[member, f] - points[members[0], f]) / count
    for f in range(width):
        centre[f] += points[members[0], f]
    # Dividing by the largest coordinate first keeps the squares from overflowing or vanishing.
    largest = 0.0
    for j in range(count):
        for f in range(width):
            vertices[j, f] = points[members[j], f] - centre[f]
            largest = max(largest, abs(vertices[j, f]))
    longest = 0.0
    if largest > 0:
        for j in range(count):
            squared_norm = 0.0
            for f in range(width):
                vertices[j, f] /= largest
            for f in range(width):
                squared_norm += vertices[j, f] ** 2
            squared_norms[j], longest = squared_norm, max(longest, squared_norm)
        shrink = 1 / math.sqrt(longest)
        for j in range(count):
            squared_norms[j] /= longest
            for f in range(width):
                vertices[j, f] *= shrink
    capacity = min(count, width + 2)
    slots = min(count, max(capacity, _GRAM_CELLS // count))
    return Hull(
        centre,
        largest * math.sqrt(longest),
        vertices,
        squared_norms,
        np.empty((slots, count)),
        np.full(count, -1),
        np.full(slots, -1),
        np.empty(capacity, np.int64),
        np.empty((capacity, capacity)),
        np.empty(width),
        np.empty((2, count)),
        np.empty((4, capacity)),
    )


@compiled(error_model="numpy", fastmath=_FAST)
def distance_to(hull: Hull, point: np.ndarray, floor: float) -> float:
    """The distance from ``point`` to the hull or, once that is known to be under ``floor``, a bound under it."""
    centre, radius, vertices, squared_norms, gram, slot_of, holder, support, factor, query, by_vertex, by_member = hull
    count, length = len(vertices), 0.0
    for f in range(len(query)):
        query[f] = (point[f] - centre[f]) / radius
    # A loop that both stores and sums is vectorised or not by where its arrays lie, which changes the last digit.
    for f in range(len(query)):
        length += query[f] ** 2
    if not length < TOLERANCE**-2:  # Seen from here the hull is one point, to within the tolerance.
        length = 0.0
        for f in range(len(query)):
            length = math.hypot(length, point[f] - centre[f])
        return length

    entering, least = 0, np.inf
    for j in range(count):
        pull = 0.0
        for f in range(len(query)):
            pull += vertices[j, f] * query[f]
        by_vertex[_PULL, j] = pull
        if squared_norms[j] - 2 * pull < least:
            entering, least = j, squared_norms[j] - 2 * pull

    size, factored, distance = 0, 0, 0.0
    # The method ends in a few rounds for each member. The limit only stops rounding errors from cycling.
    for _ in range(100 * len(support)):
        if slot_of[entering] < 0:
            _load_row(vertices, gram, slot_of, holder, support[:size], entering)
        support[size], by_member[_WEIGHT, size] = entering, 0.0
        size += 1
        while factored < size:
            for member in range(factored, size):
                _extend_factor(factor, by_member, gram, slot_of, support, member, by_vertex[_PULL, support[member]])
            _aim(factor, by_member, size)
            factored = _advance(by_member, size)
            if factored < size:
                size -= 1
                for member in range(factored, size):
                    support[member], by_member[_WEIGHT, member] = support[member + 1], by_member[_WEIGHT, member + 1]
                factored = min(factored, size - 1)

        for j in range(count):
            by_vertex[_GRADIENT, j] = -by_vertex[_PULL, j]
        for member in range(size):
            weight, slot = by_member[_WEIGHT, member], np.uint64(slot_of[support[member]])
            for j in range(count):
                by_vertex[_GRADIENT, j] += weight * gram[slot, j]
        level, pull = 0.0, 0.0
        for member in range(size):
            vertex = np.uint64(support[member])
            level += by_member[_WEIGHT, member] * by_vertex[_GRADIENT, vertex]
            pull += by_member[_WEIGHT, member] * by_vertex[_PULL, vertex]
            by_vertex[_GRADIENT, vertex] = np.inf
        distance = math.sqrt(max(length + level - pull, 0.0))
        if distance <= TOLERANCE:
            return 0.0
        least = np.inf
        for j in range(count):
            if by_vertex[_GRADIENT, j] < least:
                entering, least = j, by_vertex[_GRADIENT, j]
        # No point of the hull is nearer than distance − (level − least) / distance.
        if level - least <= TOLERANCE * distance or distance * radius < floor or size == len(support):
            break
    return distance * radius


@compiled(fastmath=_FAST)
def _load_row(
    vertices: np.ndarray, gram: np.ndarray, slot_of: np.ndarray, holder: np.ndarray, support: np.ndarray, vertex: int
) -> None:
    """Compute a vertex's Gram row, in place of one that the support does not need."""
    slot = vertex % len(holder)
    while holder[slot] >= 0 and holder[slot] in support:
        slot = (slot + 1) % len(holder)
    if holder[slot] >= 0:
        slot_of[holder[slot]] = -1
    holder[slot], slot_of[vertex] = vertex, slot
    for j in range(len(vertices)):
        product = 0.0
        for f in range(vertices.shape[1]):
            product += vertices[j, f] * vertices[vertex, f]
        gram[slot, j] = product


@njit(inline="always")
def _extend_factor(
    factor: np.ndarray,
    by_member: np.ndarray,
    gram: np.ndarray,
    slot_of: np.ndarray,
    support: np.ndarray,
    member: int,
    pull: float,
) -> None:
    """Add a member's row to the Cholesky factor L, and its entries to L⁻¹1 and L⁻¹(pull)."""
    # Adding 1 to every product changes nothing where the weights sum to 1, and makes the matrix definite.
    slot, row = np.uint64(slot_of[support[member]]), np.uint64(member)
    pivot, one = gram[slot, support[row]] + 1 + _RIDGE, 1.0
    for earlier in range(row):
        entry = gram[slot, np.uint64(support[earlier])] + 1
        for column in range(earlier):
            entry -= factor[earlier, column] * factor[row, column]
        entry *= factor[earlier, earlier]
        factor[row, earlier] = entry
        pivot -= entry * entry
        one -= entry * by_member[_ONES, earlier]
        pull -= entry * by_member[_PULLS, earlier]
    reciprocal = 1 / math.sqrt(max(pivot, _RIDGE))
    factor[row, row], by_member[_ONES, row], by_member[_PULLS, row] = reciprocal, one * reciprocal, pull * reciprocal


@njit(inline="always")
def _aim(factor: np.ndarray, by_member: np.ndarray, size: int) -> None:
    """Set the targets to the weights, summing to 1, of the nearest point in the support's affine span."""
    shortfall, norm = 1.0, 0.0
    for member in range(size):
        shortfall -= by_member[_ONES, member] * by_member[_PULLS, member]
        norm += by_member[_ONES, member] ** 2
    multiplier = shortfall / norm
    for member in range(size):
        by_member[_TARGET, member] = by_member[_PULLS, member] + multiplier * by_member[_ONES, member]
    for back in range(size):
        row = np.uint64(size - 1 - back)
        target = by_member[_TARGET, row] * factor[row, row]
        by_member[_TARGET, row] = target
        for column in range(row):
            by_member[_TARGET, column] -= target * factor[row, column]


@njit(inline="always")
def _advance(by_member: np.ndarray, size: int) -> int:
    """Move the weights to their targets, or until one reaches 0. Returns that member, or else ``size``."""
    step, leaving = 1.0, size
    for member in range(size):
        weight, target = by_member[_WEIGHT, member], by_member[_TARGET, member]
        if target < 0 and weight < step * (weight - target):
            step, leaving = weight / (weight - target), member
    for member in range(size):
        by_member[_WEIGHT, member] += step * (by_member[_TARGET, member] - by_member[_WEIGHT, member])
    return leaving
