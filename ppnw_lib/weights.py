"""PPNW (Lo and Ishigaki 2021): weights that make a pairwise loss favour the novel items that suit each user.

=========  ================================================  ==========================
Eq. 1      θ_i = ln(users / users of i)                      ``Novelty.item``
Eq. 4      the mean and spread σ_u of a user's θ_i           ``Novelty.taste, .spread``
Eq. 5      M(u, i) = exp(−(θ_i − taste_u)² / (2 lam σ_u²))   ``personalised``
Eqs. 6, 7  θ^P_i = (θ_i scaled to [0, 1])^alpha              ``Novelty.normalised``
Eq. 8      π(u, i) = θ^P_i · M(u, i)                         ``personalised``
Eq. 9      w = 1 + gamma · [π(u, i+) − π(u, i−)]             ``PPNW``
Eq. 11     w = 1 + BN[π(u, i+) − π(u, i−)]                   ``PPNWBatchNorm``
=========  ================================================  ==========================
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from torch import Tensor

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions, pair_matrix, require_interactions
from ppnw_lib.data.sampling import POSITIVE, USER, draw_examples, positive_rows
from ppnw_lib.errors import DataError, NotFittedError
from ppnw_lib.settings import Count, NonNegative, Positive, Settings

#: The share of items, by popularity, that are not in the long tail.
HEAD_SHARE = 0.2
AUTO_GAMMA_QUANTILE = 0.99
AUTO_GAMMA_TRIPLES = 200_000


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


class Weighting(Settings):
    """Base of all weightings. A subclass fills in ``_fit`` and ``_weigh``, which see only indices."""

    def fit(self, train: Interactions) -> Self:
        """Learn from training data, afresh. ``weights`` then takes its ids."""
        self._fit_afresh(require_interactions(train).positives)
        self.users_, self.items_ = train.users, train.items
        return self

    def fit_indices(self, user_idx: ArrayLike | Tensor, item_idx: ArrayLike | Tensor) -> Self:
        """Learn from training pairs given as your own 0-based indices, for use in your own torch loop.

        >>> weighting = PPNW(alpha=1, gamma=1).fit_indices([0, 0, 1, 2], [0, 1, 0, 2])
        >>> weighting(torch.tensor([0]), torch.tensor([1]), torch.tensor([2]))
        tensor([1.])
        """
        users, items = (np.asarray(idx.cpu() if isinstance(idx, Tensor) else idx) for idx in (user_idx, item_idx))
        are_indices = all(idx.dtype.kind in "iu" and idx.size and idx.min() >= 0 for idx in (users, items))
        if not are_indices or users.ndim != 1 or users.shape != items.shape:
            raise DataError("fit_indices takes two equally long, non-empty lists of integers from 0 up.")
        self._fit_afresh(pair_matrix(users, items, (int(users.max()) + 1, int(items.max()) + 1)))
        return self

    def __call__(self, users: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
        """Weights of triples of indices, on their device, never below 0 and without a gradient.

        ``users`` and ``positives`` have shape (n,). ``negatives`` and the result have (n,) or (n, m).
        """
        self._check_fitted()
        items = torch.column_stack([positives, negatives])
        weights, expected = self._weigh(users.reshape(-1), items), (len(items), items.shape[1] - 1)
        if weights.shape != expected:
            raise ValueError(
                f"{type(self).__name__}._weigh must give one weight for each negative, in shape {expected}; "
                f"got {tuple(weights.shape)}."
            )
        return weights.detach().clamp(min=0).reshape(negatives.shape)

    def weights(self, user_ids: ArrayLike, positive_ids: ArrayLike, negative_ids: ArrayLike) -> np.ndarray:
        """Weights of triples of ids. An item absent from training counts as having one user."""
        self._check_fitted()
        if not hasattr(self, "users_"):
            raise NotFittedError("This weighting was fitted on indices; call it with tensors of indices.")
        users = self.users_.require(user_ids)
        items = [self.items_.find(ids) for ids in (positive_ids, negative_ids)]
        if not len(users) == len(items[0]) == len(items[1]):
            raise ValueError("user_ids, positive_ids and negative_ids must be equally long.")
        if np.any(pd.isna(positive_ids)) or np.any(pd.isna(negative_ids)):
            raise DataError("An item id is missing from one of the triples.")
        past_the_end = [np.where(idx == UNKNOWN, len(self.items_), idx) for idx in items]
        return self(*map(torch.from_numpy, (users, *past_the_end))).numpy()

    def _fit(self, positives: csr_array) -> None:
        """Learn from the users-by-items matrix of training positives."""
        raise NotImplementedError

    def _weigh(self, users: Tensor, items: Tensor) -> Tensor:
        """Map users (n,) and items (n, 1 + m), the positive first, to weights (n, m).

        ``weights`` passes an item that is absent from training as the index after the last item's.
        """
        raise NotImplementedError

    def _fit_afresh(self, positives: csr_array) -> None:
        self._forget()
        self._fit(positives)
        self.fitted_ = True

    def _check_fitted(self) -> None:
        if not hasattr(self, "fitted_"):
            raise NotFittedError(f"Call fit or fit_indices on this {type(self).__name__} first.")


class PersonalisedNovelty(Weighting):
    """The score that both PPNW variants compare: π(u, i) = θ^P_i · M(u, i), Eq. 8.

    Parameters
    ----------
    alpha
        The exponent of Eq. 7, θ^P = (θ^z)^alpha. Section 4.2 of the paper calls it lambda.
    lam
        The width of the kernel M around a user's taste. Section 4.2 calls it alpha.
    kernel
        ``"rbf"`` is Eq. 5. ``"density"`` is the normal density with standard deviation ``lam`` · σ_u,
        which the authors' code uses and their values of gamma assume.
    terms
        ``"matching"`` (π = M) and ``"scaling"`` (π = θ^P) are the ablations of Table 7.

    A user whose items are all equally popular has σ_u = 0, and is given the other users' mean σ_u.
    """

    alpha: NonNegative = 3
    lam: Positive = 2
    kernel: Literal["rbf", "density"] = "rbf"
    terms: Literal["both", "matching", "scaling"] = "both"

    def _fit(self, positives: csr_array) -> None:
        novelty = Novelty.of(positives)
        measured = novelty.spread > 0
        spread = np.where(measured, novelty.spread, novelty.spread[measured].mean() if measured.any() else 1)
        # Either kernel is height · exp(decay · gap²).
        if self.terms == "scaling":
            height, decay = np.ones_like(spread), np.zeros_like(spread)
        elif self.kernel == "rbf":
            height, decay = np.ones_like(spread), -0.5 / (spread * np.sqrt(self.lam)) ** 2
        else:
            width = self.lam * spread
            height, decay = 1 / (width * np.sqrt(2 * np.pi)), -0.5 / width**2
        item = np.append(novelty.item, novelty.absent)
        scaled = np.ones_like(item) if self.terms == "matching" else novelty.normalised(item) ** self.alpha  # Eq. 7
        self.user_table_ = np.stack([novelty.taste, decay, height]).astype(np.float32)
        self.item_table_ = np.stack([item, scaled]).astype(np.float32)

    def personalised(self, users: Tensor, items: Tensor) -> Tensor:
        """π for users (n,) and items (n, m). An item index past the catalogue's end is an absent item."""
        taste, decay, height = self._look_up("user_table_", users)
        # Transposed, so that each operation below is one long vectorised pass along the users.
        by_column = torch.stack(items.unbind(1)).clamp_(max=self.item_table_.shape[1] - 1)
        novelty, scaled = self._look_up("item_table_", by_column)
        matching = height * torch.exp(decay * (novelty - taste) ** 2)  # Eq. 5
        return (scaled * matching).T  # Eq. 8

    def _advantage(self, users: Tensor, items: Tensor) -> Tensor:
        """π(u, i+) − π(u, i−)."""
        personalised = self.personalised(users, items)
        return personalised[:, :1] - personalised[:, 1:]

    def _look_up(self, table: str, idx: Tensor) -> list[Tensor]:
        """Each row of a learned table at these indices. The table is copied to their device only once."""
        if (table, idx.device) not in self._on_device:
            self._on_device[table, idx.device] = torch.tensor(getattr(self, table), device=idx.device)
        flat = idx.reshape(-1)
        return [row.index_select(0, flat).view(idx.shape) for row in self._on_device[table, idx.device]]

    @cached_property
    def _on_device(self) -> dict[tuple[str, torch.device], Tensor]:
        return {}


class PPNW(PersonalisedNovelty):
    """PPNW-G (Lo and Ishigaki 2021, Eq. 9): w = max(0, 1 + gamma · [π(u, i+) − π(u, i−)]).

    ``gamma="auto"`` applies the paper's rule that most weights lie in [0, 2]: it is one over the 99th
    percentile of \\|π(u, i+) − π(u, i−)\\| on sampled training triples. ``gamma_`` holds the value in use.
    See ``PersonalisedNovelty`` for the other parameters.
    """

    gamma: NonNegative | Literal["auto"] = "auto"

    def _fit(self, positives: csr_array) -> None:
        super()._fit(positives)
        self.gamma_ = self._auto_gamma(positives) if self.gamma == "auto" else self.gamma

    def _auto_gamma(self, positives: csr_array) -> float:
        rows = positive_rows(positives)
        negatives = math.ceil(AUTO_GAMMA_TRIPLES / len(rows))
        examples = draw_examples(rows, positives, negatives, np.random.default_rng(0))[:AUTO_GAMMA_TRIPLES]
        table = torch.from_numpy(examples)
        gaps = self._advantage(table[:, USER], table[:, POSITIVE:]).abs().numpy()
        high = float(np.quantile(gaps, AUTO_GAMMA_QUANTILE))
        return 1 / high if high > 1e-30 else 0.0

    def _weigh(self, users: Tensor, items: Tensor) -> Tensor:
        return 1 + self.gamma_ * self._advantage(users, items)  # Eq. 9


class PPNWBatchNorm(PersonalisedNovelty):
    """PPNW-BN (Lo and Ishigaki 2021, Eq. 11): w = max(0, 1 + BN[π(u, i+) − π(u, i−)]).

    The differences are standardised in groups of ``group_size`` triples, the paper's batch size, however
    many triples a call or a training step holds. Fewer triples than that form one group.
    See ``PersonalisedNovelty`` for the other parameters.
    """

    group_size: Count = 256

    def _weigh(self, users: Tensor, items: Tensor) -> Tensor:
        advantage = self._advantage(users, items).T
        rows = advantage.shape[1]
        if rows == 0:
            return advantage.T
        size = min(self.group_size, rows)
        groups = rows // size
        # Row r joins group r % groups, and each negative of a row another group, so that a group mixes
        # users even when the caller's triples are sorted. Leftover rows borrow their group's statistics.
        grouped = advantage[:, : size * groups].reshape(-1, size, groups)
        # Measured from a member, so that equal values have a deviation of exactly 0.
        mean = grouped[:, 0] + (grouped - grouped[:, :1]).mean(1)
        deviation = (grouped - mean[:, None]).square().mean(1).sqrt()
        scale = torch.where(deviation > 0, 1 / deviation, 0)
        mean, scale = (statistic.repeat(1, math.ceil(rows / groups))[:, :rows] for statistic in (mean, scale))
        return (1 + (advantage - mean) * scale).T  # Eq. 11
