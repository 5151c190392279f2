"""Ways to divide interactions into training and test rows."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd

from ppnw_lib._kernels.sampling import later_repeats
from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions, require_interactions
from ppnw_lib.data.moments import as_moments
from ppnw_lib.errors import DataError, first_few
from ppnw_lib.settings import Bound, checked

_TestShare = Annotated[float, Bound(lambda value: 0 < value < 1, "a number between 0 and 1")]
_Folds = Annotated[int, Bound(lambda value: value >= 2, "a whole number of 2 or more")]


@dataclass(frozen=True, eq=False)
class Split:
    """Training and test rows that share no pair. Each side has its own ids and indices."""

    train: Interactions
    test: Interactions

    @classmethod
    def from_frames(cls, train: pd.DataFrame, test: pd.DataFrame, *, min_rating: float | None = None) -> "Split":
        training = Interactions.from_frame(train, min_rating=min_rating)
        split = cls(training, training.read_alike(test))
        training.items.require_match(split.test.items.values, "the test rows")
        training.users.require_match(split.test.users.values, "the test rows", may_all_be_new=True)
        shared = rows_of(split.test, among=split.train)
        if shared.any():
            pairs = list(split.test.to_frame().iloc[shared, :2].itertuples(index=False, name=None))
            raise DataError(
                f"Train and test share these (user, item) pairs: {first_few(pairs)}. Remove them from one side."
            )
        return split

    @classmethod
    def from_mask(cls, data: Interactions, held_out: np.ndarray) -> "Split":
        _require_both_sides(data, held_out)
        return cls(data.take(~held_out), data.take(held_out))

    def test_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each test row's user and item as indices of the training data, ``UNKNOWN`` where it lacks them."""
        return _reindexed(self.test, self.train)


def leave_one_out(data: Interactions, *, seed: int = 0, pick: Literal["random", "last"] = "random") -> Split:
    """Hold out one positive of each user who has two or more: a random one, or the latest.

    The seed also settles equal timestamps.
    """
    checked("pick", pick, Literal["random", "last"])
    place, count = place_from_end(data, seed, by_time=pick == "last")
    return Split.from_mask(data, data.positive & (place == 0) & (count > 1))


def holdout(data: Interactions, *, test_share: float = 0.2, seed: int = 0) -> Split:
    """Hold out a random share of each user's positives, rounded, always leaving one for training."""
    checked("test_share", test_share, _TestShare)
    place, count = place_from_end(data, seed, by_time=False)
    return Split.from_mask(data, data.positive & (place < np.minimum(np.rint(test_share * count), count - 1)))


def split_by_time(data: Interactions, *, test_share: float = 0.2, cutoff: Any = None) -> Split:
    """Train on the log as it stood at one moment, and hold out the pairs that are new after it.

    That moment is ``cutoff``, or else the one that leaves about ``test_share`` of the events.
    """
    checked("test_share", test_share, _TestShare)
    _times(data)
    times = pd.Series(data.event_times)
    if cutoff is None:
        cutoff = times.quantile(1 - test_share, interpolation="lower")
    elif times.dtype.kind == "M" and isinstance(cutoff, Real):
        cutoff = as_moments(np.array([cutoff]))[0]
    try:
        train, is_new = data.take_until(cutoff)
    except TypeError as error:
        raise DataError(f"The cutoff {cutoff!r} must be like the timestamps, such as {times[0]}.") from error
    _require_both_sides(data, is_new)
    return Split(train, data.take(is_new))


def _require_both_sides(data: Interactions, held_out: np.ndarray) -> None:
    if held_out.all() or not held_out.any():
        side = "training" if held_out.all() else "test"
        raise DataError(f"This split of {data} leaves no {side} rows. It needs more rows for each user.")


def k_fold(data: Interactions, *, folds: int = 5, seed: int = 0) -> list[Split]:
    """Shuffle all rows, positive or not, into folds of equal size; each fold is the test set once."""
    checked("folds", folds, _Folds)
    fold = np.random.default_rng(seed).permutation(len(require_interactions(data))) % folds
    return [Split.from_mask(data, fold == number) for number in range(folds)]


def rows_of(data: Interactions, *, among: Interactions) -> np.ndarray:
    """Mark the rows of ``data`` whose pair is also in ``among``."""
    user_idx, item_idx = _reindexed(data, among)
    known = (user_idx != UNKNOWN) & (item_idx != UNKNOWN)
    return known & (among.seen[user_idx * known, item_idx * known] > 0)


def _reindexed(data: Interactions, onto: Interactions) -> tuple[np.ndarray, np.ndarray]:
    return onto.users.find(data.users.values)[data.user_idx], onto.items.find(data.items.values)[data.item_idx]


def has_times(data: Interactions) -> bool:
    times = data.event_times
    return times is not None and bool((times != times[:1]).any())


def _times(data: Interactions) -> np.ndarray:
    if not has_times(require_interactions(data)):
        raise DataError("Splitting by time needs timestamps that differ, and this data has none.")
    return np.asarray(data.timestamp)


def place_from_end(data: Interactions, seed: int, *, by_time: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each positive row, how many of its user's positives follow it; and how many the user has."""
    order = np.random.default_rng(seed).permutation(len(require_interactions(data)))
    if by_time:
        order = order[np.argsort(_times(data)[order], kind="stable")]
    order = order[data.positive[order]]
    place = np.zeros(len(data), np.int64)
    place[order] = later_repeats(data.user_idx[order], data.n_users)
    return place, np.diff(data.positives.indptr)[data.user_idx]
