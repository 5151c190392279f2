"""Measuring models and served lists on a split: the protocol, bootstrap intervals, and ``evaluate``."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.interactions import pair_matrix
from ppnw_lib.data.sampling import draw_distinct
from ppnw_lib.data.splits import Split
from ppnw_lib.errors import DataError, DataWarning, first_few
from ppnw_lib.metrics import GroundTruth, best_sellers, coverage, gini, per_user, ratio
from ppnw_lib.ranking import EMPTY, row_slices, score_like_columns
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, Whole, checked
from ppnw_lib.weights import Novelty

RESAMPLES = 1000


class Protocol(GroundTruth):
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
    allow_seen
        Let users' own items into their lists, for a test set that holds repeats.
    window
        How far back an item counts as a recent best-seller. By default, as long as the test period, if the test rows
        all come after the training rows.
    """

    def __init__(
        self,
        split: Split,
        *,
        k: int = 10,
        sampled_negatives: int | None = None,
        max_users: int | None = None,
        seed: int = 0,
        allow_seen: bool = False,
        window: np.timedelta64 | None = None,
    ) -> None:
        if not isinstance(split, Split):
            raise TypeError(f"Expected a Split, got {type(split).__name__}. Make one with leave_one_out(data).")
        self.split = split
        self.k = checked("k", k, Count)
        self.sampled_negatives: int | None = checked("sampled_negatives", sampled_negatives, Count | None)
        self.seed: int = checked("seed", seed, Whole)
        self.allow_seen = allow_seen
        self.novelty = Novelty.of(split.train)
        self.is_best_seller = best_sellers(split.train, _test_period(split) if window is None else window)

        user_idx, item_idx = split.test_pairs()
        relevant = split.test.positive & (user_idx != UNKNOWN)
        self.users = np.unique(user_idx[relevant])
        if len(self.users) == 0:
            split.train.users.require_match(split.test.users.values, "the test rows")
            raise DataError("No user with a positive test row is in the training data, so none can be evaluated.")
        self.skipped_users = split.test.n_users - len(self.users)
        max_users = checked("max_users", max_users, Count | None) or len(self.users)
        self.is_user_sample = max_users < len(self.users)
        if self.is_user_sample:
            self.users = np.sort(np.random.default_rng(seed).choice(self.users, max_users, replace=False))
        self.user_ids = split.train.users.text[self.users]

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
        if model.train.pairs_fingerprint != self.split.train.pairs_fingerprint:
            raise DataError(
                f"This {type(model).__name__} was fitted on other data than split.train, so it may have seen "
                "the test rows. Fit it on split.train."
            )
        return model.rank(self.users, self.k, self.candidates, self.relevant, allow_seen=self.allow_seen).items


def _test_period(split: Split) -> np.timedelta64 | None:
    """How long the test rows run on after the training rows, if they all do."""
    before, after = split.train.timestamp, split.test.timestamp
    if before is None or after is None or before.dtype.kind != "M" or after.dtype.kind != "M":
        return None
    return after.max() - before.max() if after.min() > before.max() else None


@dataclass(frozen=True)
class Estimate:
    """Metrics on the test users, and again on each resample of them."""

    value: pd.Series
    resampled: pd.DataFrame

    @classmethod
    def of_users(cls, metrics: pd.DataFrame, seed: int = 0) -> "Estimate":
        """The mean of each column of per-user values, leaving out NaN."""
        return cls(metrics.mean(), pd.concat(map(_means(metrics), _draws(len(metrics), seed)), ignore_index=True))

    @classmethod
    def of_lists(cls, items: np.ndarray, protocol: Protocol, *, resample: bool = True) -> "Estimate":
        """Every metric of the test users' lists. Resampling is most of the cost; without it, intervals are NaN."""
        metrics = per_user(items, protocol)
        rows, places = np.nonzero(items[:, : protocol.k] != EMPTY)
        listed = pair_matrix(rows, items[rows, places], protocol.relevant.shape)

        def spread(draws: np.ndarray) -> pd.DataFrame:
            exposure = np.ascontiguousarray(draws @ listed)
            return pd.DataFrame({"coverage": coverage(exposure), "gini": gini(exposure)})

        overall = spread(np.ones((1, len(items)), np.float32)).iloc[0]
        value = pd.concat([metrics.mean(), overall])
        if not resample:
            return cls(value, pd.DataFrame(columns=value.index, dtype=float))
        means_of, means, spreads = _means(metrics), [], []
        for draws in _draws(len(items), protocol.seed):
            means.append(means_of(draws))
            spreads += [spread(draws[part]) for part in row_slices(len(draws), listed.shape[1])]
        resampled = pd.concat(spreads, ignore_index=True)
        # A resample repeats users and so covers fewer items. Only its variation is kept, not that bias.
        resampled += overall - resampled.mean()
        return cls(value, pd.concat(means, ignore_index=True).join(resampled))

    def change_from(self, base: "Estimate") -> "Estimate":
        """The change from a base in percent, paired by resample."""
        return Estimate(
            100 * (self.value / base.value.replace(0, np.nan) - 1),
            100 * (self.resampled / base.resampled.replace(0, np.nan) - 1),
        )

    def summary(self, suffix: str = "") -> dict[str, float]:
        """Each metric, and then its interval as ``_low`` and ``_high``."""
        bounds = self.resampled.quantile([0.025, 0.975]).set_axis(["low", "high"]).unstack()
        values = {f"{name}{suffix}": float(value) for name, value in self.value.items()}
        return values | {f"{name}{suffix}_{end}": float(bound) for (name, end), bound in bounds.items()}


def _means(metrics: pd.DataFrame) -> Callable[[np.ndarray], pd.DataFrame]:
    """A function from ``_draws`` to each resample's mean of each column."""
    columns = np.hstack([metrics.fillna(0), metrics.notna()], dtype=float)
    return lambda draws: pd.DataFrame(ratio(*np.hsplit(draws @ columns, 2)), columns=metrics.columns)


def _draws(n_users: int, seed: int) -> Iterator[np.ndarray]:
    """How often each resample draws each user, a few resamples (the rows) at a time."""
    rng = np.random.default_rng(seed)
    for part in row_slices(RESAMPLES, n_users):
        draws = [np.bincount(rng.integers(n_users, size=n_users), minlength=n_users) for _ in range(RESAMPLES)[part]]
        yield np.array(draws, np.float32)


def served_lists(served: pd.DataFrame, protocol: Protocol) -> tuple[np.ndarray, Protocol]:
    """Each test user's item indices from a frame of ``user_id`` and ``item_id``, and the protocol to measure them by.

    A list is ordered by ``rank``, or else by falling ``score``, or else by row if no other column holds numbers.
    Ties go against test items. A list is measured as it was served: a seen or repeated item wastes its place, and a
    test user without a list counts as a miss. An item absent from training joins the catalogue as a tail item with
    one user.
    """
    if protocol.sampled_negatives is not None:
        raise ValueError("Served lists cannot be ranked among sampled negatives. Leave sampled_negatives out.")
    if not {"user_id", "item_id"} <= set(served.columns):
        raise DataError(f"Served lists need the columns user_id and item_id; the frame has {list(served.columns)}.")
    if served.empty:
        raise DataError("The frame of served lists has no rows.")
    train = protocol.split.train
    train.users.require_match(served["user_id"], "the served lists", may_all_be_new=True)
    rows = pd.Index(protocol.users).get_indexer(train.users.find(served["user_id"]))
    if (rows == UNKNOWN).all():
        ours, theirs = train.users.text[protocol.users[0]], served["user_id"].astype(str).iloc[0]
        raise DataError(f"None of the served lists is for a test user, such as {ours!r}. One is for {theirs!r}.")
    served, rows = served[rows != UNKNOWN], rows[rows != UNKNOWN]

    items = train.items.find(served["item_id"])
    absent = items == UNKNOWN
    if absent.any():
        train.items.union(protocol.split.test.items).require_match(served["item_id"], "the served lists")
    new_ids, new_idx = Ids.encode(served["item_id"][absent], "item")
    if (new_idx == UNKNOWN).any():
        raise DataError("Some rows of the served lists have no item_id. Drop those rows.")
    items[absent] = train.n_items + new_idx
    protocol = _with_items(protocol, new_ids)

    entries = pd.DataFrame({"row": rows, "item": items, "order": _order(served), "hit": protocol.relevant[rows, items]})
    entries = entries.sort_values(["row", "order", "hit"])
    entries["place"] = entries.groupby("row").cumcount()
    entries = entries[entries["place"] < protocol.k].drop_duplicates(["row", "item"])
    lists = np.full((len(protocol.users), entries["place"].max() + 1), EMPTY, np.int32)
    lists[entries["row"], entries["place"]] = entries["item"]
    return lists, protocol


def _order(served: pd.DataFrame) -> np.ndarray:
    """Numbers that are lowest for the top of each list."""
    for column, sign in (("rank", 1), ("score", -1)):
        if column in served.columns:
            values = pd.to_numeric(served[column], errors="coerce").to_numpy(float, na_value=np.nan)
            if not np.isfinite(values).all():
                raise DataError(f"The {column} of the served lists must be a finite number in every row.")
            return sign * values
    if unused := score_like_columns(served):
        raise DataError(
            f"The served lists have numbers in {first_few(unused)}, and no column named rank or score. Rename the one "
            "that orders them to score (highest first) or rank (lowest first), or drop them to keep the rows' order."
        )
    return np.arange(len(served))


def _with_items(protocol: Protocol, new_ids: Ids) -> Protocol:
    """The protocol with more items at the end of its catalogue."""
    test, novelty, count = protocol.split.test, protocol.novelty, len(new_ids)
    rows = pd.Index(protocol.users).get_indexer(protocol.split.test_pairs()[0])
    columns = new_ids.find(test.items.values)[test.item_idx]
    found = test.positive & (rows != UNKNOWN) & (columns != UNKNOWN)
    wider = copy.copy(protocol)
    new_relevant = pair_matrix(rows[found], columns[found], (len(protocol.users), count))
    wider.relevant = hstack([protocol.relevant, new_relevant], format="csr")
    wider.is_best_seller = np.append(protocol.is_best_seller, np.zeros(count, bool))
    wider.novelty = replace(
        novelty,
        item=np.append(novelty.item, np.full(count, novelty.absent)),
        in_tail=np.append(novelty.in_tail, np.ones(count, bool)),
    )
    return wider


def evaluate(
    models: Mapping[str, Recommender | pd.DataFrame] | pd.DataFrame,
    split: Split,
    k: int = 10,
    sampled_negatives: int | None = None,
    seed: int = 0,
    *,
    baseline: str | None = None,
    intervals: bool = False,
) -> pd.DataFrame:
    """Measure models fitted on ``split.train`` against ``split.test``, one row a model.

    The metrics are those of ``per_user``, averaged over users, and ``coverage`` and ``gini``.

    Parameters
    ----------
    models
        By name. A frame of lists that are already served can take a model's place; see ``served_lists``.
    sampled_negatives
        100 is the paper's protocol, which flatters accuracy. ``None`` ranks the whole catalogue.
    seed
        Draws the negatives and the bootstrap's resamples, the same for every model.
    baseline
        A model's name. Adds each metric's change from it in percent (``hr_change``, ...), and the
        SacrificeRatios ``sacrifice_long_tail`` and ``sacrifice_novelty``.
    intervals
        Adds a 95% bootstrap interval over users to every figure (``hr_low``, ``hr_high``, ...).
        Those of changes and ratios are paired.
    """
    if isinstance(models, pd.DataFrame):
        models = {"served": models}
    if not isinstance(models, Mapping) or not all(
        isinstance(model, Recommender | pd.DataFrame) for model in models.values()
    ):
        raise TypeError('evaluate takes a dict of names and fitted models or frames of lists, such as {"GMF": model}.')
    if not models:
        raise ValueError("There is nothing to evaluate: the dict of models is empty.")
    if baseline is not None and baseline not in models:
        raise ValueError(f"baseline must be one of {list(models)}; got {baseline!r}.")
    protocol = Protocol(split, k=k, sampled_negatives=sampled_negatives, seed=seed)
    if not protocol.relevant.nnz:
        # No model could score a hit, which is far likelier a mismatch of ids than a result.
        are_served = any(isinstance(model, pd.DataFrame) for model in models.values())  # Those may list new items.
        split.train.items.require_match(split.test.items.values, "the test rows", may_all_be_new=are_served)
    # The SacrificeRatios need intervals too.
    resample = intervals or baseline is not None
    estimates = {name: _estimate(model, protocol, resample) for name, model in models.items()}
    base = None if baseline is None else estimates[baseline]
    rows = {name: report_row(estimate, base, protocol) for name, estimate in estimates.items()}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    return table if intervals else table.loc[:, ~table.columns.str.endswith(("_low", "_high"))]


def _estimate(model: Recommender | pd.DataFrame, protocol: Protocol, resample: bool) -> Estimate:
    if isinstance(model, pd.DataFrame):
        return Estimate.of_lists(*served_lists(model, protocol), resample=resample)
    return Estimate.of_lists(protocol.lists(model), protocol, resample=resample)


def report_row(estimate: Estimate, base: Estimate | None, protocol: Protocol) -> dict[str, Any]:
    """One row of ``evaluate``'s table, with intervals."""
    row = estimate.summary()
    if base is not None:
        change = estimate.change_from(base)
        row |= change.summary("_change") | sacrifice_ratios(change)
    counts = {"users": len(protocol.users), "skipped_users": protocol.skipped_users}
    return row | {"k": protocol.k, "protocol": protocol.label} | counts


def sacrifice_ratios(change: Estimate) -> dict[str, float]:
    """The percent change in HR for each percent of L_Tail, and of Nov_Score, gained (section 4.3).

    A ratio is NaN where the interval of the novelty gain includes 0, since it could then be anything.
    """
    bounds = change.summary()
    ratios: dict[str, float] = {}
    for metric in ("long_tail", "novelty"):
        is_clear = bounds[f"{metric}_low"] > 0 or bounds[f"{metric}_high"] < 0
        name, blank = f"sacrifice_{metric}", 1 if is_clear else np.nan
        value = pd.Series({name: change.value["hr"] / (blank * change.value[metric])})
        resampled = pd.DataFrame({name: change.resampled["hr"] / (blank * change.resampled[metric])})
        ratios |= Estimate(value, resampled).summary()
    return ratios
