"""Which items go together: sparse tables of each item's nearest neighbours, and their low-rank smoothing."""

from collections.abc import Collection

import numpy as np
from joblib import cpu_count
from scipy.sparse import csr_array, csr_matrix, diags_array, eye_array
from sparse_dot_topn import sp_matmul_topn

from ppnw_lib.discovery.features import Kind, ages
from ppnw_lib.discovery.histories import Histories, decay
from ppnw_lib.discovery.periods import Clock

NEIGHBOURS = 100
FACTORS = 64
# Pairs of items within a basket take quadratic time, so longer histories are cut into baskets of this length.
_LONGEST_BASKET = 200
# In places within a history.
_NEAR, _REACH = 20, 4
# In the units of ``ages``.
_HALF_LIFE = 3
# Added to an item's count, so that two items with one user in common do not look alike.
_SHRINK = 2
_WORTH_THREADS = 500_000
# A word or attribute links only to this many items, the best-selling ones. More would take quadratic time.
_ITEMS_A_WORD = 500


def of_items(
    crowd: Histories, words: csr_array | None, demand: np.ndarray, clock: Clock, kinds: Collection[Kind], seed: int
) -> tuple[list[csr_array], list[np.ndarray]]:
    """Tables of neighbours, items by items; and sets of item vectors, which also relate items that never met."""
    whole = normalised(stretches(crowd, _LONGEST_BASKET))
    # On a calendar the undecayed table adds nothing to the decayed one, and tables are the costly part.
    tables = [] if "recency" in kinds and clock.kind == "calendar" else [together(whole)]
    smoothed = [whole]
    if "recency" in kinds:
        lately = normalised(stretches(crowd, _LONGEST_BASKET, decay(ages(crowd, clock), _HALF_LIFE) + 0.01))
        tables.append(together(lately))
        smoothed.append(lately)
    if "order" in kinds:
        near, follows = normalised(stretches(crowd, _NEAR)), following(crowd, _REACH)
        after, before = pruned(follows), pruned(follows.T.tocsr())
        tables += [together(near), after, before]
        smoothed += [near, after + before]
        if clock.kind == "order":
            tables += [top_product(after, after, NEIGHBOURS), top_product(before, before, NEIGHBOURS)]
    if words is not None:
        tables.append(alike(words, demand / (demand.mean() or 1)))
        smoothed.append(words.T)
    return tables, [item_vectors(rows, seed) for rows in smoothed]


def top_product(left: csr_array, right: csr_array, count: int) -> csr_array:
    """The ``count`` largest entries above 0 in each row of ``left @ right``, which is never stored whole."""
    if left.nnz == 0 or right.nnz == 0:
        return csr_array((left.shape[0], right.shape[1]), dtype=np.float32)
    # The library refuses read-only arrays, such as those that joblib maps into its workers.
    factors = (csr_matrix(one, dtype=np.float32, copy=not one.indices.flags.writeable) for one in (left, right))
    # It holds the interpreter's lock, so a large product takes every core for itself.
    threads = cpu_count() if left.nnz > _WORTH_THREADS else 1
    return csr_array(sp_matmul_topn(*factors, count, threshold=0, n_threads=threads))


def scaled(matrix: csr_array, rows: np.ndarray | float = 1, columns: np.ndarray | None = None) -> csr_array:
    data = matrix.data * (np.repeat(rows, np.diff(matrix.indptr)) if np.ndim(rows) else rows)
    data = data if columns is None else data * columns[matrix.indices]
    # With indices of its own, since SciPy sorts them in place when it pleases.
    return csr_array((data.astype(np.float32), matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def normalised(baskets: csr_array) -> csr_array:
    """Baskets by items, damped for large baskets and popular items. Its Gram matrix is RP3beta's, made symmetric."""
    damped = scaled(baskets, np.maximum(np.diff(baskets.indptr), 1) ** -0.25)
    mass = np.bincount(damped.indices, damped.data**2, damped.shape[1])
    shrink = _SHRINK * np.mean(damped.data**2) if damped.nnz else 1
    return scaled(damped, columns=(mass + shrink) ** -0.5)


def together(baskets: csr_array) -> csr_array:
    """Items by items: how often two are in the same one of some ``normalised`` baskets."""
    return _off_diagonal(top_product(baskets.T.tocsr(), baskets, NEIGHBOURS + 1))


def stretches(histories: Histories, length: int, weights: np.ndarray | None = None) -> csr_array:
    """Histories cut into baskets of ``length`` consecutive items."""
    starts = np.append(np.flatnonzero(histories.place % length == 0), len(histories.place)).astype(np.int32)
    rows = histories.matrix(weights)
    return csr_array((rows.data, rows.indices, starts), shape=(len(starts) - 1, histories.shape[1]))


def following(histories: Histories, reach: int) -> csr_array:
    """Items by items: how often the second comes within ``reach`` places after the first, nearer ones counting more."""
    n_items, items = histories.shape[1], histories["item"].copy()
    counts = csr_array((n_items, n_items), dtype=np.float32)
    for gap in range(1, reach + 1):
        earlier = np.flatnonzero(histories.place >= gap)
        weights = np.full(len(earlier), 1 / gap, np.float32)
        counts += csr_array((weights, (items[earlier], items[earlier - gap])), shape=counts.shape)
    damping = (np.bincount(items, minlength=n_items) + _SHRINK) ** -0.5
    return scaled(counts, damping, damping)


def pruned(links: csr_array, count: int = NEIGHBOURS) -> csr_array:
    return top_product(eye_array(links.shape[0], dtype=np.float32, format="csr"), links, count)


def alike(words: csr_array, sales: np.ndarray) -> csr_array:
    """Items by items: the cosine of their TF-IDF vectors. Of equally alike items, the better-selling are kept."""
    preference = ((1 + sales) ** 0.05 * (sales > 0)).astype(np.float32)
    postings = top_product(words.T.tocsr(), diags_array(preference, format="csr"), _ITEMS_A_WORD)
    return _off_diagonal(top_product(words, postings, NEIGHBOURS + 1))


def item_vectors(rows: csr_array, seed: int) -> np.ndarray:
    """(items, factors): a basis of the leading right singular vectors, by subspace iteration."""
    if rows.nnz == 0:
        return np.zeros((rows.shape[1], 1), np.float32)
    basis = np.random.default_rng(seed).standard_normal((rows.shape[1], min(FACTORS, *rows.shape)), np.float32)
    for _ in range(3):
        basis = rows.T @ (rows @ basis)
        values, rotation = np.linalg.eigh((basis.T @ basis).astype(float))
        strong = values > 1e-6 * values[-1]
        basis = basis @ (rotation[:, strong] / np.sqrt(values[strong])).astype(np.float32)
    return basis * np.float32(np.sqrt(rows.shape[1] / FACTORS))


def _off_diagonal(links: csr_array) -> csr_array:
    links.data[links.indices == np.repeat(np.arange(links.shape[0]), np.diff(links.indptr))] = 0
    links.eliminate_zeros()
    return links
