"""Replaying a dated log: train on all before a cutoff, and count what users took in the window after it."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ppnw_lib.data.interactions import Interactions, require_interactions
from ppnw_lib.data.present import last_moment
from ppnw_lib.discovery.baselines.trending import Trending
from ppnw_lib.discovery.comparison import BEST_SELLERS, MOST_ACCURATE, accuracy_loss, compare, measure
from ppnw_lib.discovery.novel import NovelRecommender
from ppnw_lib.discovery.periods import (
    Duration,
    Periods,
    default_horizon,
    duration,
    in_words,
    require_dates,
)
from ppnw_lib.errors import DataError
from ppnw_lib.evaluation import Protocol
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Count, checked


def backtest(
    models: Mapping[str, Recommender],
    data: Interactions,
    *,
    horizon: Duration | None = None,
    windows: int = 6,
    k: int = 10,
    allow_seen: bool | None = None,
    last_cutoff: Any = None,
    baseline: str = BEST_SELLERS,
    progress: bool = True,
) -> pd.DataFrame:
    """Refit a copy of each model before each of the latest windows, and measure its lists on what followed.

    The result has a row for each model, one for each ``NovelRecommender``'s most accurate lists, and one for the
    recent best-sellers, whose look-back is tuned on the data before each cutoff. Its figures are means over the lists
    of users who were known and took something. ``ndcg_gain``, ``hits_gain`` and ``discoveries_gain`` are differences
    from ``baseline``, with paired 95% intervals as ``_low`` and ``_high``. ``accuracy_loss`` is the share
    of its most accurate lists' NDCG that a ``NovelRecommender`` gave up.

    Parameters
    ----------
    horizon
        The length of a window, such as ``"14d"``. By default the models' own, or else a week. Models that have no
        horizon of their own are given this one.
    allow_seen
        Whether repeats count as hits. By default they do if the models are set up for them.
    last_cutoff
        Where the last window begins, such as ``"2024-03-01"``. By default it ends with the log.
    """
    if not isinstance(models, Mapping) or not all(isinstance(model, Recommender) for model in models.values()):
        raise TypeError('backtest takes a dict of names and models, such as {"ours": NovelRecommender()}.')
    require_dates(require_interactions(data), "A back-test")
    if horizon is None:
        own = next(filter(None, (getattr(model, "horizon", None) for model in models.values())), None)
        horizon = own or pd.Timedelta(default_horizon(data))
    if checked("allow_seen", allow_seen, bool | None) is None:
        allow_seen = any(getattr(model, "allow_seen", False) for model in models.values())
    assert horizon is not None and allow_seen is not None
    models = {**models} | {BEST_SELLERS: models.get(BEST_SELLERS, Trending())}
    names = [*models, *(f"{name}, {MOST_ACCURATE}" for name in models if isinstance(models[name], NovelRecommender))]
    if baseline not in names:
        raise ValueError(f"baseline must be one of {names}; got {baseline!r}.")

    measured: dict[str, list[pd.DataFrame]] = {}
    protocols = rolling_windows(data, horizon, windows, k=k, allow_seen=allow_seen, last_cutoff=last_cutoff)
    for protocol in tqdm(protocols, "Back-testing", windows, leave=False, unit="window", disable=not progress, delay=2):
        for name, model in models.items():
            fitted = _set_up(model, horizon, allow_seen).fit(protocol.split.train)
            measured.setdefault(name, []).append(measure(protocol.lists(fitted), protocol))
            if isinstance(fitted, NovelRecommender):
                lists = protocol.lists(fitted.most_accurate())
                measured.setdefault(f"{name}, {MOST_ACCURATE}", []).append(measure(lists, protocol))
    if not measured:
        raise DataError("No known user took anything in these windows. Try a longer horizon, or more windows.")
    joined = {name: pd.concat(parts) for name, parts in measured.items()}
    losses = {
        name: accuracy_loss(lists["ndcg"], joined[f"{name}, {MOST_ACCURATE}"]["ndcg"])
        for name, lists in joined.items()
        if f"{name}, {MOST_ACCURATE}" in joined
    }
    table = compare(joined, baseline).join(pd.DataFrame.from_dict(losses, orient="index"))
    return table.assign(windows=len(measured[BEST_SELLERS]), horizon=in_words(duration("horizon", horizon)))


def rolling_windows(
    data: Interactions,
    horizon: Duration,
    windows: int,
    *,
    k: int = 10,
    allow_seen: bool = False,
    last_cutoff: Any = None,
) -> Iterator[Protocol]:
    """Each window in which a known user took something, earliest first. Its split trains on the log as it stood."""
    length, windows = duration("horizon", horizon), checked("windows", windows, Count)
    first, last = np.asarray(data.events.timestamp)[0], last_moment(data)
    end = None
    if last_cutoff is not None:
        end = np.datetime64(datetime.fromisoformat(str(last_cutoff))) + length
        if end - last > length / 4:
            raise DataError(f"The log ends on {np.datetime_as_string(last, 'D')}, before the last window would.")
    if ((last if end is None else end) - first) / length <= windows:
        raise DataError(
            f"The log begins on {np.datetime_as_string(first, 'D')}, too late for {windows} windows of "
            f"{in_words(length)} and something to train on. Take fewer or shorter windows."
        )
    periods = Periods.by_calendar(data, length, windows, allow_seen, end)
    for split in filter(None, map(periods.split, reversed(range(windows)))):
        yield Protocol(split, k=k, allow_seen=allow_seen, window=length)


def _set_up(model: Recommender, horizon: Duration, allow_seen: bool) -> Recommender:
    """An unfitted, quiet copy that knows how its lists will be used."""
    changes: dict[str, Any] = {"progress": False} if hasattr(model, "progress") else {}
    if isinstance(model, NovelRecommender | Trending):
        changes |= {"horizon": model.horizon or horizon, "allow_seen": allow_seen}
    return model.but(**changes)
