"""Cutting a log into a past and what followed it, the way that lists will be used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.present import last_moment
from ppnw_lib.data.splits import Split, has_times, rows_of
from ppnw_lib.data.wording import counted, option
from ppnw_lib.errors import DataError
from ppnw_lib.settings import Settings

Duration = str | timedelta

_HOUR, _DAY = np.timedelta64(1, "h"), np.timedelta64(24, "h")
_HORIZONS = [_HOUR, 6 * _HOUR, *(days * _DAY for days in (1, 2, 7, 14, 28, 56, 91, 182, 364))]
#: Validation stops going back at about this many lists, or half as many on a calendar, where each has more hits.
#: A list is one user in one period.
WANTED_LISTS = 24_000
_FEWEST_WINDOWS, _MOST_WINDOWS, _MOST_ROUNDS = 3, 12, 3
_ENOUGH_LISTS = 500
# The share of events, the earliest, that no window reaches into.
_ALWAYS_TRAINING = 0.35


class Clock(Settings):
    """What a log knows of time: dates, only the order of each user's rows, or nothing."""

    kind: Literal["calendar", "order", "none"]
    #: On a calendar, the length of a window and the present, in seconds.
    horizon: float = 0
    now: float = 0

    def ages(self, times: np.ndarray | None, count: int) -> np.ndarray:
        """How many horizons ago each of ``count`` events was. Without dates, all are of the present."""
        if self.kind != "calendar" or times is None or times.dtype.kind != "M":
            return np.zeros(count, np.float32)
        return (np.maximum(self.now - _seconds(times), 0) / self.horizon).astype(np.float32)

    def at_end_of(self, data: Interactions) -> "Clock":
        return self.but(now=float(_seconds(last_moment(data)))) if self.kind == "calendar" else self

    @property
    def window(self) -> np.timedelta64 | None:
        return np.timedelta64(int(self.horizon), "s") if self.kind == "calendar" else None


@dataclass(frozen=True)
class Periods:
    """Held-out periods of a log, latest first."""

    data: Interactions
    clock: Clock
    #: Each event's period, counting back from 0. It is negative for events after them all.
    number: np.ndarray
    #: The periods to use.
    chosen: Sequence[int]
    allow_seen: bool

    @classmethod
    def for_validation(cls, data: Interactions, horizon: Duration | None, allow_seen: bool, seed: int) -> "Periods":
        """Calendar windows of the nearest length that holds enough lists, or else each user's latest or random rows."""
        if horizon is not None:
            require_dates(data, option("horizon"))
        wanted = min(_ENOUGH_LISTS, int(np.count_nonzero(np.diff(data.positives.indptr) > 1)) / 2)
        for length in horizons(data, horizon) if has_dates(data) else []:
            periods, lists = cls.latest_windows(data, length, allow_seen)
            if len(periods.chosen) >= _FEWEST_WINDOWS and lists >= wanted:
                return periods
        return cls.by_user(data, allow_seen, seed)

    @classmethod
    def latest_windows(cls, data: Interactions, length: np.timedelta64, allow_seen: bool) -> tuple["Periods", int]:
        """The latest windows in which users return, and how many lists they hold. Quiet spells are passed over."""
        times = np.asarray(data.events.timestamp)
        reach = int((last_moment(data) - times[int(_ALWAYS_TRAINING * len(times))]) / length)
        periods = cls.by_calendar(data, length, min(max(reach, 1), 1000), allow_seen)
        lists = periods.lists()
        chosen = np.flatnonzero(lists)[:_MOST_WINDOWS]
        chosen = chosen[: max(_FEWEST_WINDOWS, int(np.searchsorted(lists[chosen].cumsum(), WANTED_LISTS / 2)) + 1)]
        return replace(periods, chosen=chosen.tolist()), int(lists[chosen].sum())

    @classmethod
    def by_calendar(
        cls, data: Interactions, length: np.timedelta64, count: int, allow_seen: bool, end: np.datetime64 | None = None
    ) -> "Periods":
        """Adjacent windows up to ``end``. By default that is the end of the log's last day, or hour if shorter."""
        if end is None:
            end = last_moment(data).astype("datetime64[D]" if length >= _DAY else "datetime64[h]") + 1
        bounds = end - length * np.arange(count, -1, -1)
        times = np.asarray(data.events.timestamp)
        sizes = np.diff([0, *np.searchsorted(times, bounds.astype(times.dtype)), len(times)])
        clock = Clock(kind="calendar", horizon=float(length / np.timedelta64(1, "s")))
        return cls(data, clock, np.repeat(np.arange(count, -2, -1, dtype=np.int32), sizes), range(count), allow_seen)

    @classmethod
    def by_user(cls, data: Interactions, allow_seen: bool, seed: int) -> "Periods":
        """Rounds of each user's latest baskets, or of random rows. Everyone keeps at least half of theirs."""
        events, rng = data.events, np.random.default_rng(seed)
        if has_times(data):
            basket = pd.factorize(events.timestamp)[0]
        elif allow_seen:
            basket = rng.permutation(len(events.user_idx))
        else:
            basket = rng.permutation(len(data))[events.pair]
        size = basket.max() + 1
        baskets, owned = np.unique(events.user_idx.astype(np.int64) * size + basket, return_inverse=True)
        lengths = np.bincount(baskets // size, minlength=data.n_users)
        from_end, length = lengths.cumsum()[events.user_idx] - 1 - owned, lengths[events.user_idx]

        # Where users are few, each gives more rows to a round, up to a twentieth of theirs.
        users = max(int(np.count_nonzero(lengths > 1)), 1)
        count = int(np.clip(-(-2 * WANTED_LISTS // users), 2, _MOST_ROUNDS))
        given = np.clip(length // 20, 1, max(1, WANTED_LISTS // (count * users)))
        number = np.where(from_end < length // 2, np.minimum(from_end // given, count), count)
        return cls(data, Clock(kind="order" if has_times(data) else "none"), number, range(count), allow_seen)

    def lists(self) -> np.ndarray:
        """For each period, how many users take something in it and had taken something before."""
        events = self.data.events
        users, number = events.user_idx[events.positive], self.number[events.positive]
        earliest = np.full(self.data.n_users, -1, number.dtype)
        np.maximum.at(earliest, users, number)
        returning = (number >= 0) & (number < earliest[users])
        active = pd.unique(number[returning].astype(np.int64) * self.data.n_users + users[returning])
        return np.bincount(active // self.data.n_users, minlength=len(self.chosen))

    def split(self, period: int) -> Split | None:
        """The log as it stood before a period, and what its users took in it. None if they took nothing."""
        before, during = self.number > period, self.number == period
        if not (before & self.data.events.positive).any() or not during.any():
            return None
        train, test = self.data.take_events(before), self.data.take_events(during)
        counts = test.positive & (train.users.find(test.users.values) >= 0)[test.user_idx]
        if not self.allow_seen:
            counts &= ~rows_of(test, among=train)
        return Split(train, test.take(counts)) if counts.any() else None


def duration(name: str, value: Duration) -> np.timedelta64:
    """A length of time such as ``"14d"``, ``"2 weeks"`` or ``"6h"``.

    >>> in_words(duration("horizon", "2 weeks"))
    '14 days'
    """
    if isinstance(value, str):
        number = value.strip().rstrip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
        unit = value.strip()[len(number) :].lower()
        hours = {"hours": 1, "days": 24, "weeks": 168}
        fitting = [size for word, size in hours.items() if unit and word.startswith(unit)]
        if fitting and number.strip().replace(".", "", 1).isdecimal() and float(number) < 10**4:
            value = timedelta(hours=fitting[0] * float(number))
    if not isinstance(value, timedelta) or value < timedelta(hours=1):
        raise ValueError(f"{name} must be an hour or more, written like '6h', '14d' or '2w'; got {value!r}.")
    return pd.Timedelta(value).to_timedelta64().astype("timedelta64[s]")


def as_setting(name: str, value: Duration | None) -> str | None:
    """A checked length of time, as text that a file can hold."""
    hours = None if value is None else duration(name, value) / _HOUR
    return f"{hours:g}h" if isinstance(value, timedelta) else value


def in_words(length: np.timedelta64) -> str:
    return counted(round(length / _HOUR), "hour") if length % _DAY else counted(int(length // _DAY), "day")


def has_dates(data: Interactions) -> bool:
    return has_times(data) and np.asarray(data.timestamp).dtype.kind == "M"


def require_dates(data: Interactions, what: str) -> None:
    if not has_dates(data):
        raise DataError(f"{what} needs dates that differ, and this data has none. Name them by {option('timestamp')}.")


def _span(data: Interactions) -> np.timedelta64:
    """The time that all but the earliest and latest 1% of events lie in."""
    times = np.asarray(data.events.timestamp)
    return (times[int(0.99 * (len(times) - 1))] - times[len(times) // 100]).astype("timedelta64[s]")


def default_horizon(data: Interactions) -> np.timedelta64:
    """A week, or less if the log is shorter than eight."""
    shortest, *others = _lengths(data)
    return max((length for length in others if length <= min(7 * _DAY, _span(data) / 8)), default=shortest)


def horizons(data: Interactions, horizon: Duration | None) -> list[np.timedelta64]:
    """The lengths of window to try: the one asked for, then longer ones, then shorter ones."""
    first = default_horizon(data) if horizon is None else duration("horizon", horizon)
    lengths = _lengths(data)
    return [first, *(one for one in lengths if one > first), *(one for one in lengths[::-1] if one < first)]


def _lengths(data: Interactions) -> Sequence[np.timedelta64]:
    """Hours are too short for a log that has only dates."""
    latest = np.asarray(data.events.timestamp)[-1000:]
    return _HORIZONS[2:] if (latest == latest.astype("datetime64[D]")).all() else _HORIZONS


def _seconds(times: np.ndarray | np.datetime64) -> np.ndarray:
    return np.asarray((times - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
