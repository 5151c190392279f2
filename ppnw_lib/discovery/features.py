"""What the ranker is told of items, of users, and of a user's own items. All of it comes from histories."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from ppnw_lib.discovery.histories import Histories, decay
from ppnw_lib.discovery.periods import Clock

Kind = Literal["trend", "recency", "order", "repeats", "content", "models"]

# In horizons, or in places from the end of a user's history.
_TREND_HALF_LIVES = (1 / 12, 1 / 3, 1, 4)
_OLD = 16
#: What 1 is in ``packed`` features.
UNIT = 1024


def packed(values: np.ndarray) -> np.ndarray:
    """Features in 16-bit fixed point: half the memory of floats, and far quicker to convert than half floats."""
    values *= UNIT
    return values.clip(-(2**15), 2**15 - 1, out=values).astype(np.int16)


def ages(histories: Histories, clock: Clock) -> np.ndarray:
    """How old each entry is: in horizons on a calendar, and otherwise in places from the end of its history."""
    return histories["age"] if clock.kind == "calendar" else histories.place.astype(np.float32)


def of_items(crowd: Histories, clock: Clock, kinds: Collection[Kind]) -> tuple[np.ndarray, np.ndarray]:
    """(items, features), of which the first is log popularity; and each item's share of current demand."""
    n_items, items = crowd.shape[1], crowd["item"].astype(np.intp)

    def takers(weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(items, weights, n_items)

    users = takers()
    columns, demand = [np.log((users + 0.5) / (users.mean() + 0.5))], users / max(users.sum(), 1)
    if "trend" in kinds:
        counts = [takers(decay(ages(crowd, clock), half_life)) for half_life in _TREND_HALF_LIVES]
        if clock.kind == "calendar":
            demand = 0.02 * demand + np.mean([count / (count.sum() + 1e-9) for count in counts[:3]], axis=0)
            counts.append(takers(decay(crowd["first_age"], 1)))
            launched, idle = np.zeros(n_items, np.float32), np.full(n_items, _OLD, np.float32)
            np.maximum.at(launched, items, crowd["first_age"])
            np.minimum.at(idle, items, crowd["age"])
            columns += [np.log(np.minimum(launched, _OLD) + 0.05), np.log(idle + 0.02)]
        # Relative to the leading items, so that a busy week looks like a quiet one.
        columns += [np.log((count + 0.1) / (np.sort(count)[-20:].mean() + 0.1)) for count in counts]
    if "repeats" in kinds:
        columns.append(np.log((takers(crowd["count"]) + 1) / (users + 1)))
    return np.column_stack(columns).astype(np.float32), demand.astype(np.float32)


def profiles(histories: Histories, popularity: np.ndarray, clock: Clock, kinds: Collection[Kind]) -> np.ndarray:
    """(entries, profiles): ways to weigh a history, from all of it to its last item. Each sums to 1 for a user."""
    place = histories.place.astype(np.float32)
    whole = np.ones_like(place)
    if "repeats" in kinds:
        whole = np.log2(1 + histories["count"]) * np.sqrt(np.log2(1 + histories["amount"] / histories["count"]))
    if "recency" not in kinds:
        columns = [whole, np.exp(-popularity[histories["item"]])]  # Rare items say more about a user.
    elif clock.kind == "calendar":
        since = histories["age"] - histories["age"][histories.starts[histories["user"]]]
        columns = [whole, decay(since, 1 / 4), decay(since, 4) * np.sqrt(histories["count"])]
    else:
        columns = [whole, decay(place, 0.5), decay(place, 1.5)]
    shares = [column / (histories.sum_by_user(column)[histories["user"]] + 1e-9) for column in columns]
    return np.column_stack(shares).astype(np.float32)


def of_users(histories: Histories, popularity: np.ndarray, clock: Clock, kinds: Collection[Kind]) -> np.ndarray:
    """(users, features). A softmax ignores what is the same for all candidates, so these only shift other weights."""
    lengths = np.maximum(histories.lengths, 1)
    columns = [np.log(lengths), histories.sum_by_user(popularity[histories["item"]]) / lengths]
    if "recency" in kinds and clock.kind == "calendar":
        idle = histories.sum_by_user(histories["age"] * (histories.place == 0))
        columns += [np.log(np.minimum(idle, _OLD) + 0.05), np.log(histories.sum_by_user(histories["recent"]) + 0.1)]
    if "repeats" in kinds:
        columns.append(np.log(np.maximum(histories.sum_by_user(histories["count"]) / lengths, 1)))
    return np.column_stack(columns).astype(np.float32)


def of_own_items(histories: Histories) -> np.ndarray:
    """(entries, features): how often, how much and how lately the user took the item."""
    count, recent, age = histories["count"], histories["recent"], histories["age"]
    favourite = np.zeros(histories.shape[0], np.float32)
    np.maximum.at(favourite, histories["user"], recent)
    columns = [np.ones_like(count), np.log(count), recent / (favourite[histories["user"]] + 1e-9), decay(age, 0.5)]
    columns += map(np.log1p, (recent, histories["amount"] / count, age, histories["first_age"], histories.place))
    return np.column_stack(columns).astype(np.float32)


def of_model(scores: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """(users, candidates, 3): a model's scores on scales that suit logits and amounts of evidence alike."""
    scores = scores * eligible
    centred = (scores - scores.sum(1, keepdims=True) / eligible.sum(1, keepdims=True)) * eligible
    spread = np.sqrt((centred**2).sum(1, keepdims=True) / eligible.sum(1, keepdims=True))
    relative = scores / (np.abs(scores).max(1, keepdims=True) + 1e-9)
    return np.stack([np.arcsinh(centred / (spread + 1e-9)), np.arcsinh(30 * scores), relative], axis=2)
