"""Joining a log and a later export of it, for ``Interactions.updated``."""

import numpy as np
import pandas as pd

from ppnw_lib.data.events import Log, select, sort_keys, stable_order, starts_a_run
from ppnw_lib.data.liking import blank_is_like
from ppnw_lib.errors import DataError


def joined(logs: list[Log], title_texts: list[np.ndarray | None], min_rating: float | None) -> tuple[Log, np.ndarray]:
    """The rows and the distinct titles of an older and a newer log. Each is in time order, with pairs keyed alike."""
    older, newer = logs
    if len({log["timestamp"].dtype.kind == "M" for log in logs if "timestamp" in log}) > 1:
        raise DataError("One log has dates and the other has plain numbers as its times, so they cannot be joined.")
    for log, other in ((older, newer), (newer, older)):
        # Rows that came without ratings must stay likes, also where a blank rating would not be one.
        if "rating" not in log and "rating" in other and not blank_is_like(other["rating"], min_rating):
            log["rating"] = np.full(len(log["pair"]), min_rating or 1.0)
    older_texts, newer_texts = (np.array([], object) if texts is None else texts for texts in title_texts)
    codes, distinct = pd.factorize(np.concatenate([older_texts, newer_texts]))
    if "title" in newer:
        newer["title"] = np.append(codes[len(older_texts) :], -1).astype(np.int32)[newer["title"]]
    return _without_copies(older, newer), distinct


def _without_copies(older: Log, newer: Log) -> Log:
    """The rows of both logs. One that is in both is taken from the newer.

    Two rows are one event if their pair, time, kind and sign of quantity agree, so a corrected rating or a running
    total replaces the old one.
    """
    both = {name: _stacked(name, older, newer) for name in {**older, **newer}}
    identity = [both["kind"]] if "kind" in both else []
    if "quantity" in both:
        identity.append((both["quantity"] <= 0).view(np.int8))
    if "timestamp" in older and "timestamp" in newer:
        identity.append(sort_keys(both["timestamp"]))
    identity.append(both["pair"])
    n_older, order = len(older["pair"]), np.arange(len(both["pair"]))
    for keys in identity:
        order = order[stable_order(keys[order])]
    # Equal rows now lie together, the older ones first. They are matched from the end, where an overlap lies.
    event = np.cumsum(np.logical_or.reduce([starts_a_run(keys[order]) for keys in identity]))
    new = np.flatnonzero(order >= n_older)
    old = new - np.bincount(event[new])[event[new]]
    is_match = (old >= 0) & (event[old] == event[new])
    new, old = order[new[is_match]], order[old[is_match]]
    if "timestamp" in older and "timestamp" not in newer:
        both["timestamp"][n_older:] = older["timestamp"][-1]  # An undated new row is no earlier than any known one.
        both["timestamp"][new] = both["timestamp"][old]
    kept = np.ones(len(order), bool)
    kept[old] = False
    return select(both, kept)


def _stacked(name: str, *logs: Log) -> np.ndarray:
    """One column of several logs. Where a log lacks it, its rows are blank, or plain likes."""
    example = next(log[name] for log in logs if name in log)
    blank = {"title": np.int32(-1), "kind": np.int8(1), "quantity": np.float32("nan")}.get(name, np.nan)
    filler = np.datetime64("NaT", "s") if example.dtype.kind == "M" else blank
    return np.concatenate([log[name] if name in log else np.full(len(log["pair"]), filler) for log in logs])
