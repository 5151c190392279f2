"""What a set of lists holds, counted from the lists themselves."""

from typing import Any

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.discovery.content import item_attributes
from ppnw_lib.metrics import best_sellers

_HISTORY_QUANTILES = (0.25, 0.5, 0.75)
_MOST_SHOWN = 10


def little_known(model: Any) -> np.ndarray:
    """Mark the items that the model does not count as best-sellers."""
    signals = getattr(getattr(model, "model_", None), "signals_", None)
    return ~(best_sellers(model.train) if signals is None else signals.is_best_seller_)


def contents(model: Any, lists: pd.DataFrame) -> dict[str, float]:
    """The number of different items, and the share of places that hold little-known ones."""
    items = model.train.items.find(lists["item_id"])
    return {"different": len(np.unique(items)), "little_known": float(little_known(model)[items].mean())}


def examples(model: Any, data: Interactions, lists: pd.DataFrame, most_accurate: pd.DataFrame) -> list[dict[str, Any]]:
    """Users with a short, a middling and a long history. What their lists hold plays no part in the choice."""
    train = model.train
    owners, rivals = (train.users.find(frame["user_id"]) for frame in (lists, most_accurate))
    lengths = np.diff(train.positives.indptr)
    served = np.intersect1d(owners, np.flatnonzero(lengths))
    if len(served) == 0:
        return []
    served = served[np.argsort(lengths[served], kind="stable")]
    titles, is_little_known = _titles(model, data), little_known(model)

    def shown(item: int, **more: Any) -> dict[str, Any]:
        return {"title": titles[item], "little_known": is_little_known[item], **more}

    found = []
    for user in dict.fromkeys(served[int(quantile * len(served))] for quantile in _HISTORY_QUANTILES):
        listed = train.items.find(lists["item_id"][owners == user])
        accurate = train.items.find(most_accurate["item_id"][rivals == user])
        rows = np.flatnonzero((train.user_idx == user) & train.positive)
        if train.timestamp is not None:
            rows = rows[np.argsort(train.timestamp[rows], kind="stable")[::-1]]
        ratings = np.full(len(rows), np.nan) if lowest_liked_rating(train) is None else train.rating[rows]
        history = zip(train.item_idx[rows[:_MOST_SHOWN]], ratings, strict=False)
        found.append(
            {
                "taken": len(rows),
                "length": len(listed),
                "history": [shown(item, rating=None if np.isnan(rating) else rating) for item, rating in history],
                "listed": [shown(item, added=item not in accurate) for item in listed[:_MOST_SHOWN]],
                "dropped": [shown(item) for item in accurate[~np.isin(accurate, listed)][:_MOST_SHOWN]],
            }
        )
    return found


def lowest_liked_rating(data: Interactions) -> float | None:
    """None unless the liked ratings differ, as a flag's do not."""
    liked = pd.Series(() if data.rating is None else data.rating[data.positive], dtype=float)
    return liked.min() if liked.min() < liked.max() else None


def _titles(model: Any, data: Interactions) -> np.ndarray:
    """Each item's title in the table of items, or else in an export, or else its id."""
    items = model.train.items
    sources = [(log.items.values, log.titles) for log in (data, model.train) if log.titles is not None]
    sources += [(frame["item_id"], frame["title"]) for frame in item_attributes(model) if "title" in frame]
    titles = ("Item " + items.text).to_numpy(object, copy=True)
    for ids, texts in sources:
        places, texts = items.find(ids), pd.Series(texts).astype("str").fillna("").str.strip().to_numpy(object)
        usable = (places >= 0) & (texts != "")
        titles[places[usable]] = texts[usable]
    return titles
