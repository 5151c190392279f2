"""Which items each test user's list is chosen from: the whole catalogue, or a sample."""

import warnings
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import pair_matrix
from ppnw_lib.data.sampling import draw_distinct
from ppnw_lib.data.splits import Split
from ppnw_lib.errors import DataError, DataWarning
from ppnw_lib.novelty.statistics import Novelty
from ppnw_lib.recommending.ranking import listed_in
from ppnw_lib.recommending.recommender import Recommender
from ppnw_lib.settings import Count, Whole, checked


class Protocol:
    """The test users of a split with their candidates, drawn once and shared by every model.

    A user is evaluated if they are in the training data and have a positive test row. A test item that is
    absent from training cannot be recommended, and counts as missed. Every matrix here has one row for each
    of ``users`` and one column for each training item.

    Parameters
    ----------
    sampled_negatives
        Rank each user's test items among this many items that they have in neither part of the split.
        ``None`` ranks the whole catalogue.
    max_users
        Evaluate a seeded sample of users, for models that are costly to score.
    """

    def __init__(
        self,
        split: Split,
        *,
        k: int = 10,
        sampled_negatives: int | None = None,
        max_users: int | None = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(split, Split):
            raise TypeError(f"Expected a Split, got {type(split).__name__}. Make one with leave_one_out(data).")
        self.split = split
        self.k: int = checked("k", k, Count)
        self.sampled_negatives: int | None = checked("sampled_negatives", sampled_negatives, Count | None)
        self.seed: int = checked("seed", seed, Whole)
        self.novelty = Novelty.of(split.train)

        user_idx, item_idx = split.test_pairs()
        relevant = split.test.positive & (user_idx != UNKNOWN)
        self.users = np.unique(user_idx[relevant])
        if len(self.users) == 0:
            raise DataError("No user with a positive test row is in the training data, so none can be evaluated.")
        self.skipped_users = split.test.n_users - len(self.users)
        max_users = checked("max_users", max_users, Count | None) or len(self.users)
        self.is_user_sample = max_users < len(self.users)
        if self.is_user_sample:
            self.users = np.sort(np.random.default_rng(seed).choice(self.users, max_users, replace=False))

        def count(rows: np.ndarray) -> np.ndarray:
            return np.bincount(user_idx[rows], minlength=split.train.n_users)[self.users]

        def matrix(rows: np.ndarray) -> csr_array:
            rows = rows & (user_idx != UNKNOWN) & (item_idx != UNKNOWN)
            return pair_matrix(user_idx[rows], item_idx[rows], split.train.seen.shape)[self.users]

        self.n_relevant = count(relevant)
        self.n_relevant_in_tail = count(relevant & (self.novelty.in_tail[item_idx] | (item_idx == UNKNOWN)))
        self.relevant, self.tested = matrix(relevant), matrix(np.ones_like(relevant))

    @property
    def label(self) -> str:
        among = f"{self.sampled_negatives} sampled negatives" if self.sampled_negatives else "whole catalogue"
        return f"{among}, sample of {len(self.users):,} users" if self.is_user_sample else among

    @cached_property
    def candidates(self) -> csr_array | None:
        if self.sampled_negatives is None:
            return None
        excluded = self.split.train.seen[self.users] + self.tested
        drawn = draw_distinct(excluded, self.sampled_negatives, np.random.default_rng(self.seed))
        rows, columns = np.nonzero(drawn >= 0)
        short = np.count_nonzero((drawn >= 0).sum(1) < self.sampled_negatives)
        if short:
            message = f"{short:,} users have fewer than {self.sampled_negatives} unseen items; all of them are used."
            warnings.warn(message, DataWarning, stacklevel=2)
        return pair_matrix(rows, drawn[rows, columns], excluded.shape) + self.relevant

    def lists(self, model: Recommender) -> np.ndarray:
        """The model's item indices for each test user, best first. Ties go against the test items."""
        if model.train.fingerprint != self.split.train.fingerprint:
            raise DataError(
                f"This {type(model).__name__} was fitted on other data than split.train, so it may have seen "
                "the test rows. Fit it on split.train."
            )
        return model.rank(self.users, self.k, self.candidates, self.relevant).items

    def hits(self, items: np.ndarray) -> np.ndarray:
        """Mark the places of the test users' lists that hold one of their relevant items."""
        return listed_in(self.relevant, items)
