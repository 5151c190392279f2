"""Which items go together: sparse tables of each item's nearest neighbours, and their low-rank smoothing."""

from collections.abc import Collection
from functools import partial
from itertools import chain
from operator import call

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from ppnw_lib._kernels.csr_products import gram_product
from ppnw_lib._kernels.top_product import top_product
from ppnw_lib.discovery.features import Kind, ages
from ppnw_lib.discovery.histories import Histories, decay
from ppnw_lib.discovery.periods import Clock
from ppnw_lib.discovery.threads import in_threads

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
# A word or attribute links only to this many items, the best-selling ones. More would take quadratic time.
_ITEMS_A_WORD = 500
# Tables of neighbours, and the vectors that smooth them.
_Similar = tuple[list[csr_array], np.ndarray]


def of_items(
    crowd: Histories, words: csr_array | None, demand: np.ndarray, clock: Clock, kinds: Collection[Kind], seed: int
) -> tuple[list[csr_array], list[np.ndarray]]:
    """Tables of neighbours, items by items; and sets of item vectors, which also relate items that never met."""

    def of_baskets(length: int, is_decayed: bool = False, has_table: bool = True) -> _Similar:
        weights = decay(ages(crowd, clock), _HALF_LIFE) + 0.01 if is_decayed else None
        baskets = normalised(stretches(crowd, length, weights))
        return [together(baskets)] if has_table else [], item_vectors(baskets, seed)

    def of_sequences() -> _Similar:
        follows = following(crowd, _REACH)
        after, before = tables = [pruned(follows), pruned(follows.T.tocsr())]
        del follows
        if clock.kind == "order":
            tables += [top_product(after, after, NEIGHBOURS), top_product(before, before, NEIGHBOURS)]
        return tables, item_vectors(after + before, seed)

    def of_words(words: csr_array) -> _Similar:
        return [alike(words, demand / (demand.mean() or 1))], item_vectors(words.T.tocsr(), seed)

    # On a calendar the undecayed table adds nothing to the decayed one, and tables are the costly part.
    parts = [partial(of_baskets, _LONGEST_BASKET, has_table=not ("recency" in kinds and clock.kind == "calendar"))]
    if "recency" in kinds:
        parts.append(partial(of_baskets, _LONGEST_BASKET, is_decayed=True))
    if "order" in kinds:
        parts += [partial(of_baskets, _NEAR), partial(of_sequences)]
    if words is not None:
        parts.append(partial(of_words, words))
    tables, vectors = zip(*in_threads(call, parts), strict=True)
    return list(chain(*tables)), list(vectors)


def scaled(matrix: csr_array, rows: np.ndarray | float = 1, columns: np.ndarray | None = None) -> csr_array:
    data = matrix.data * np.repeat(np.broadcast_to(rows, matrix.shape[0]).astype(np.float32), np.diff(matrix.indptr))
    if columns is not None:
        data *= columns.astype(np.float32)[matrix.indices]
    # With indices of its own, since SciPy sorts them in place when it pleases.
    return csr_array((data, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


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


def pruned(links: csr_array, count: int = NEIGHBOURS, allowed: np.ndarray | None = None) -> csr_array:
    return top_product(eye_array(links.shape[0], dtype=np.float32, format="csr"), links, count, allowed=allowed)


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
        basis = gram_product(rows, basis)
        values, rotation = np.linalg.eigh((basis.T @ basis).astype(float))
        strong = values > 1e-6 * values[-1]
        basis = basis @ (rotation[:, strong] / np.sqrt(values[strong])).astype(np.float32)
    return basis * np.float32(np.sqrt(rows.shape[1] / FACTORS))


def _off_diagonal(links: csr_array) -> csr_array:
    links.data[links.indices == np.repeat(np.arange(links.shape[0]), np.diff(links.indptr))] = 0
    links.eliminate_zeros()
    return links
