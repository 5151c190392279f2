"""A log as of one moment, turned into shortlists of candidates and the features of each."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from ppnw_lib._kernels.csr_products import rows_of
from ppnw_lib._kernels.shortlists import fill_from_neighbours, fill_from_vectors
from ppnw_lib._kernels.top_product import top_product
from ppnw_lib.data.interactions import Interactions, pair_matrix
from ppnw_lib.discovery import features, similarities
from ppnw_lib.discovery.baselines.baseline import Baseline
from ppnw_lib.discovery.content import item_attributes, item_words
from ppnw_lib.discovery.features import Kind
from ppnw_lib.discovery.histories import Histories
from ppnw_lib.discovery.periods import Clock
from ppnw_lib.discovery.threads import MOST_THREADS
from ppnw_lib.metrics import best_sellers
from ppnw_lib.ranking import EMPTY, Block, Filters, blocks, require_finite, row_slices
from ppnw_lib.recommender import Recommender, fit_part
from ppnw_lib.settings import Count, Whole
from ppnw_lib.unexpectedness.attributes import WithAttributes
from ppnw_lib.weights import Novelty

#: A profile is made of at most this many of a user's latest items.
LONGEST_PROFILE = 300
_NOMINATED = 40
_USERS_AT_ONCE = 256
# Far more than any item's shortlisting score.
_VETO = 1000


class Candidates(NamedTuple):
    """Some users' shortlists."""

    #: Their positions among the users that were asked for.
    rows: np.ndarray
    block: Block
    #: (users, candidates, features), ``packed``. The first is the log of a fixed blend of neighbours and demand.
    features: np.ndarray


class Signals(WithAttributes):
    """What a log says about items. No step is dense in items by items, nor, without ``models``, in users by items."""

    clock: Clock
    kinds: tuple[Kind, ...]
    models: tuple[Recommender, ...] = ()
    allow_seen: bool = False
    shortlist: Count = 200
    seed: Whole = 0

    def fit(self, data: Interactions) -> Self:
        self.data_, self.clock_ = data, self.clock.at_end_of(data)
        histories = self.histories
        if self.is_dominant.any():
            histories = histories.where(~self.is_dominant[histories["user"]])
        self.is_best_seller_ = best_sellers(self.crowd, self.clock.window)
        described, self.demand_ = features.of_items(histories, self.clock, self.kinds)
        self.item_features_ = np.column_stack([described, self.is_best_seller_])
        words = item_words(data, item_attributes(self)) if "content" in self.kinds else None
        self.neighbours_, self.vectors_ = similarities.of_items(
            histories, words, self.demand_, self.clock, self.kinds, self.seed
        )
        self.models_ = [fit_part(model, self.crowd) for model in self.models]
        return self

    @cached_property
    def is_dominant(self) -> np.ndarray:
        """Mark users with over ten times the items of 95% of the others: bots, or all guests under one id."""
        lengths = np.diff(self.data_.positives.indptr)
        usual = np.quantile(lengths[lengths > 0], 0.95, method="lower") if lengths.any() else 0
        return lengths > max(10 * usual, 50)

    @cached_property
    def crowd(self) -> Interactions:
        """The data without dominant users' likes, so that one bot cannot steer others' lists."""
        data, is_dominant = self.data_, self.is_dominant
        return data.unliked(is_dominant[data.user_idx]) if is_dominant.any() else data

    @cached_property
    def histories(self) -> Histories:
        return Histories.of(self.data_, self.clock_)

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty.of(self.crowd)

    def most_threads(self) -> int:
        """Models of torch, or of the user's own, may not be safe to fit and use side by side."""
        is_safe = all(isinstance(model, Baseline) and model.is_built_in() for model in self.models)
        return MOST_THREADS if is_safe else 1

    def has_evidence(self, liked: csr_array) -> np.ndarray:
        """Mark the users who like an item that is linked to another, or that they may be offered again."""
        return liked @ self._is_telling > 0

    @cached_property
    def _is_telling(self) -> np.ndarray:
        return ((np.diff(self._links.indptr) > 0) | self.allow_seen).astype(np.float32)

    def pieces(self, n_users: int, filters: Filters) -> list[slice]:
        """Runs of users whose features fit in the processor's cache, and whose models' scores fit in a block."""
        width = self.shortlist if filters.candidates is None else np.diff(filters.candidates.indptr).max(initial=1)
        step = min(_USERS_AT_ONCE, max(1, _USERS_AT_ONCE * self.shortlist // width))
        if self.models:
            step = min(step, next(row_slices(1, len(self.demand_))).stop)
        return [slice(start, start + step) for start in range(0, n_users, step)]

    def candidates(
        self, user_idx: np.ndarray, histories: Histories, filters: Filters, *, as_trained: bool = True
    ) -> Iterator[Candidates]:
        """The shortlists of one of the ``pieces``, or the candidates in ``filters`` if it has any."""
        scores = [
            np.asarray(model.score_catalogue(user_idx) if as_trained else model.score_histories(histories.matrix()))
            for model in self.models_
        ]
        for values in scores:
            require_finite(values)
        if filters.candidates is None:
            filters = filters._replace(candidates=self._shortlists(user_idx, histories, filters, scores))
        for rows, block in blocks(user_idx, *filters):
            described = [features.of_model(values[rows[:, None], block.items], block.eligible) for values in scores]
            yield Candidates(rows, block, self._features(histories.of_users(rows), block, described))

    def blend(self, histories: Histories) -> csr_array:
        """Users by items: the personal part of the score by which candidates are shortlisted."""
        return self._mixed_profile(histories) @ self._links

    def _shortlists(
        self, user_idx: np.ndarray, histories: Histories, filters: Filters, model_scores: list[np.ndarray]
    ) -> csr_array:
        """The best of: neighbours of the user's items, items in demand, the user's own, and the models' nominees.

        One sparse product sums them all, vetoes the hidden items and keeps the best.
        """
        direct = -_VETO * filters.hidden
        if self.allow_seen:
            direct = direct + histories.matrix(0.01 * histories["recent"])
        if model_scores:
            ((_, catalogue),) = blocks(user_idx, filters.hidden, allowed=filters.allowed)
            nominees = np.hstack([catalogue.top(values, _NOMINATED) for values in model_scores])
            rows, places = np.nonzero(nominees != EMPTY)
            direct = direct + pair_matrix(rows, nominees[rows, places], direct.shape)
        leading = self._most_in_demand if filters.allowed is None else self._in_demand(filters.allowed)
        direct = direct + leading[np.zeros(len(user_idx), int)]
        shortlists = top_product(self._mixed_profile(histories), self._links, self.shortlist, direct, filters.allowed)
        shortlists.data[:] = 1
        return shortlists

    def _in_demand(self, allowed: np.ndarray | None) -> csr_array:
        """One row: what the allowed items that are most in demand add to everyone's shortlisting score."""
        leading = similarities.pruned(csr_array(self.demand_[None]), 2 * self.shortlist, allowed)
        return leading * ((0.3 if self.clock.kind == "calendar" else 0.05) / max(leading.sum(), 1e-30))

    @cached_property
    def _most_in_demand(self) -> csr_array:
        return self._in_demand(None)

    @cached_property
    def _boost(self) -> np.ndarray:
        # Without a calendar demand is only popularity, which says less about what sells next.
        return (self.demand_ / (self.demand_.max() or 1)) ** (0.5 if self.clock.kind == "calendar" else 0.15)

    @cached_property
    def _links(self) -> csr_array:
        """The mean of the neighbour tables, tilted towards items in demand."""
        shares = []
        for table in self.neighbours_:
            sums = table @ self._boost
            share = 1 / (sums + 5 * sums.sum() / max(table.nnz, 1) + 1e-30) / len(self.neighbours_)
            shares.append(diags_array(share, format="csr"))
        tables = vstack(self.neighbours_, "csr")
        tables.data *= self._boost[tables.indices]
        return top_product(hstack(shares, "csr"), tables, self.shortlist)

    def _profiles(self, histories: Histories) -> tuple[Histories, np.ndarray]:
        latest = histories.where(histories.place < LONGEST_PROFILE)
        return latest, features.profiles(latest, self.item_features_[:, 0], self.clock, self.kinds)

    def _mixed_profile(self, histories: Histories) -> csr_array:
        latest, weights = self._profiles(histories)
        return latest.matrix(weights.mean(1))

    def _features(self, histories: Histories, block: Block, of_models: list[np.ndarray]) -> np.ndarray:
        items = np.asarray(block.items, np.int32)
        padded = np.where(block.eligible, items, EMPTY)
        latest, weights = self._profiles(histories)
        owned, n_profiles, n_tables = rows_of(latest.matrix()), weights.shape[1], len(self.neighbours_)
        scores = np.empty((*items.shape, (n_tables + len(self.vectors_)) * n_profiles), np.float32)
        for place, table in enumerate(self.neighbours_):
            fill_from_neighbours(scores, place * n_profiles, owned, weights, rows_of(table), padded)
        for place, vectors in enumerate(self.vectors_, n_tables):
            fill_from_vectors(scores, place * n_profiles, owned, weights, vectors, padded)
        blend = (sum(scores[:, :, place * n_profiles] for place in range(n_tables)) + 0.001) * self._boost[items]
        scores /= np.sqrt(np.abs(scores) + np.float32(1e-12))

        of_users = features.packed(features.of_users(histories, self.item_features_[:, 0], self.clock, self.kinds))
        parts = [features.packed(np.log(blend + 1e-9)[:, :, None]), features.packed(scores)]
        parts += [np.take(self._packed_items, items, axis=0), *map(features.packed, of_models)]
        parts.append(np.broadcast_to(of_users[:, None], (*items.shape, of_users.shape[1])))
        if self.allow_seen and "repeats" in self.kinds:
            own = features.of_own_items(histories)
            taken = np.empty((*items.shape, own.shape[1]), np.float32)
            fill_from_neighbours(taken, 0, rows_of(histories.matrix()), own, rows_of(self._identity), padded)
            parts.append(features.packed(taken))
        return np.concatenate(parts, axis=2)

    @cached_property
    def _packed_items(self) -> np.ndarray:
        return features.packed(self.item_features_.copy())

    @cached_property
    def _identity(self) -> csr_array:
        return eye_array(len(self.demand_), dtype=np.float32, format="csr")
