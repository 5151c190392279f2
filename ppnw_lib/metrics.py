"""Accuracy and novelty of ranked lists of item indices."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.present import last_moment
from ppnw_lib.ranking import EMPTY, listed_in
from ppnw_lib.weights import HEAD_SHARE, Novelty


@dataclass(eq=False, repr=False)
class GroundTruth:
    """What lists of length k are measured against."""

    k: int
    #: Test users by items, 1 for each positive test row.
    relevant: csr_array
    #: Each user's positive test rows, counting those on items outside the matrix; and those in the long tail.
    n_relevant: np.ndarray
    n_relevant_in_tail: np.ndarray
    novelty: Novelty
    is_best_seller: np.ndarray
    #: Tells whose lists belong together when several periods are pooled.
    user_ids: pd.Index = field(default_factory=lambda: pd.Index([]))

    def hits(self, items: np.ndarray) -> np.ndarray:
        """Mark the places of the test users' lists that hold one of their relevant items."""
        return listed_in(self.relevant, items)

    def ideal_dcg(self) -> np.ndarray:
        """Each test user's DCG if their relevant items led the list."""
        lengths = np.minimum(self.n_relevant, self.k)
        return discounts(lengths.max()).cumsum()[lengths - 1]


def per_user(items: np.ndarray, truth: GroundTruth) -> pd.DataFrame:
    """Each test user's metrics for lists of item indices, cut to k. NaN where one does not apply.

    hr
        1 if the list holds a test item.
    recall
        The share of the user's test items in the list.
    ndcg
        Σ 1 / log2(1 + rank) over the hits, divided by that of min(k, test items) hits at the top.
    ndcg_ngcf
        The same, divided by that of the hits found, as NGCF's code does. It flatters; Table 4 needs it.
    long_tail
        L_Tail: the share of the list outside the most popular 20% of items.
    novelty
        Nov_Score: the list's mean of ln(users / the item's users).
    tail_recall
        Recall of the test items that are in the tail, for users who have one.
    discoveries
        The number of hits outside the ``best_sellers``: little-known items that were listed and taken.
    """
    items = items[:, : truth.k]
    hits, in_tail = truth.hits(items), truth.novelty.in_tail[items]

    discount = discounts(items.shape[1])
    gain, found = hits @ discount, hits.sum(1)
    return pd.DataFrame(
        {
            "hr": (found > 0).astype(float),
            "recall": found / truth.n_relevant,
            "ndcg": gain / truth.ideal_dcg(),
            "ndcg_ngcf": gain / discount.cumsum()[np.maximum(found, 1) - 1],
            "long_tail": list_mean(in_tail, items),
            "novelty": list_mean(truth.novelty.item[items], items),
            "tail_recall": ratio((hits & in_tail).sum(1), truth.n_relevant_in_tail),
            "discoveries": (hits & ~truth.is_best_seller[items]).sum(1).astype(float),
        }
    )


def best_sellers(data: Interactions, window: np.timedelta64 | None = None) -> np.ndarray:
    """Mark the top fifth of items by users over all time, and the top fifth of those taken in the latest window.

    Without the second part, this week's hit would pass for a little-known item.
    """
    marked = top_fifth(np.bincount(data.item_idx[data.positive], minlength=data.n_items))
    if window is None or data.timestamp is None:
        return marked
    is_recent = data.positive & (data.timestamp > last_moment(data) - window)
    return marked | top_fifth(np.bincount(data.item_idx[is_recent], minlength=data.n_items))


def top_fifth(counts: np.ndarray) -> np.ndarray:
    """Mark the top fifth of the counts above 0, with all that tie, so that ids decide nothing. One user is too few.

    >>> top_fifth(np.array([0, 3, 3, 2, 1, 1])).nonzero()[0]
    array([1, 2])
    """
    taken = np.sort(counts[counts > 0])[::-1]
    places = int(HEAD_SHARE * len(taken))
    return counts >= max(taken[places - 1], 2) if places else np.zeros(len(counts), bool)


def discounts(length: int) -> np.ndarray:
    """What a hit adds to DCG at each place of a list."""
    return 1 / np.log2(np.arange(length) + 2)


def list_mean(values: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Each list's mean of a value for each place, leaving out the padding. NaN for an empty list."""
    listed = items != EMPTY
    return ratio((values * listed).sum(1), listed.sum(1))


def list_coverage(items: np.ndarray, truth: GroundTruth) -> float:
    """The share of training items in any of the lists."""
    return float(coverage(np.bincount(items[items != EMPTY], minlength=truth.relevant.shape[1])))


def coverage(exposure: np.ndarray) -> np.ndarray:
    """The share of items in any list, from how often each item (the last axis) is listed."""
    return np.count_nonzero(exposure, axis=-1) / exposure.shape[-1]


def gini(exposure: np.ndarray) -> np.ndarray:
    """0 if all items (the last axis) are listed equally often; near 1 if one item takes every slot.

    >>> float(gini(np.array([0, 0, 0, 8])))
    0.75
    """
    n_items = exposure.shape[-1]
    balance = 2.0 * np.arange(n_items) - (n_items - 1)
    return ratio(np.sort(exposure, axis=-1) @ balance, n_items * exposure.sum(-1, dtype=float))


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
