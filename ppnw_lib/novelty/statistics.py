"""Item novelty, the long tail and users' taste for novelty (Eqs. 1, 4 and 6)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.data.interactions import Interactions

HEAD_SHARE = 0.2


@dataclass(frozen=True)
class Novelty:
    """Novelty statistics of training data, as arrays by item or user index.

    >>> novelty = Novelty.of(csr_array([[1, 1], [1, 0]]))
    >>> novelty.item.round(3), novelty.taste.round(3)
    (array([0.   , 0.693]), array([0.347, 0.   ]))
    """

    #: How many users have each item. An item that none has counts as having one.
    popularity: np.ndarray
    #: Eq. 1: ln(users / popularity).
    item: np.ndarray
    #: Eq. 1 for an item that is absent from training.
    absent: float
    #: True for all but the most popular 20% of items, rounded down. At a tie, the earlier id is in the head.
    in_tail: np.ndarray
    #: Eq. 4: the mean novelty of each user's items; for a user with none, of all interactions.
    taste: np.ndarray
    #: Eq. 4: the population standard deviation of the novelty of each user's items.
    spread: np.ndarray
    #: The least and greatest novelty among the items that have a user.
    extremes: tuple[float, float]

    @classmethod
    def of(cls, train: Interactions | csr_array) -> "Novelty":
        positives = train.positives if isinstance(train, Interactions) else train
        n_users, n_items = positives.shape
        lengths = np.diff(positives.indptr)
        counts = np.bincount(positives.indices, minlength=n_items)
        popularity = np.maximum(counts, 1)
        absent = np.log(np.count_nonzero(lengths) or 1)
        item = absent - np.log(popularity)

        in_tail = np.ones(n_items, bool)
        in_tail[np.argsort(-counts, kind="stable")[: int(HEAD_SHARE * n_items)]] = False

        owner, owned = np.repeat(np.arange(n_users), lengths), item[positives.indices]
        taste = np.bincount(owner, owned, n_users) / np.maximum(lengths, 1)
        variance = np.bincount(owner, (owned - taste[owner]) ** 2, n_users) / np.maximum(lengths, 1)
        # Rounding in the mean must not turn "no spread" into a tiny one.
        spread = np.where(variance > 1e-20, np.sqrt(variance), 0)
        if len(owned) == 0:
            return cls(popularity, item, absent, in_tail, taste, spread, (absent, absent))
        taste[lengths == 0] = owned.mean()
        return cls(popularity, item, absent, in_tail, taste, spread, (owned.min(), owned.max()))

    def normalised(self, novelty: np.ndarray) -> np.ndarray:
        """Eq. 6: novelty scaled to [0, 1] over the catalogue; all 0 if every item is equally popular."""
        least, greatest = self.extremes
        if greatest == least:
            return np.zeros_like(novelty)
        return np.clip((novelty - least) / (greatest - least), 0, 1)
