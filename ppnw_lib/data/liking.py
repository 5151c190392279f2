"""Which rows and which pairs are likes, by their ratings, quantities and kinds of event."""

from enum import IntEnum

import numpy as np

from ppnw_lib.data.events import Log, last_rows
from ppnw_lib.data.wording import counted


class Kind(IntEnum):
    """What a kind of event does. A negative one takes back the earlier likes that are no stronger than itself."""

    PURCHASE = 2
    LIKE = 1
    SEEN = 0
    #: Such as taking an item out of the cart, which does not undo having bought it.
    REMOVAL = -1
    #: A dislike or a return.
    REJECTION = -2


def liked_pairs(
    log: Log, n_pairs: int, rating: np.ndarray | None, min_rating: float | None
) -> tuple[np.ndarray, list[str]]:
    """Mark the pairs that are liked, and say why the others are not. ``rating`` is each pair's latest."""
    objections, notes = {}, []
    if rating is not None:
        low = "0 or less" if min_rating is None else f"under {min_rating:g}"
        objections[f"rated {low}"] = _is_low(rating, min_rating)
        unrated = np.isnan(rating)
        if not blank_is_like(log["rating"], min_rating):
            objections["the rating is blank"] = unrated
        elif unrated.any():
            notes.append(f"Kept {counted(unrated.sum(), 'pair')} with a blank rating as liked.")
    elif min_rating is not None and min_rating > 0:
        objections["the rating is blank"] = np.ones(n_pairs, bool)
    if "quantity" in log and (log["quantity"] <= 0).any():
        objections["the quantities add up to 0 or less"] = _nets_to_nothing(log["pair"], log["quantity"], n_pairs)
    if "kind" in log:
        objections["no event is a like, or it was taken back"] = ~_has_standing_like(log["pair"], log["kind"], n_pairs)
    liked, reasons = np.ones(n_pairs, bool), []
    for reason, objected in objections.items():
        if count := (liked & objected).sum():
            reasons.append(f"Kept {counted(count, 'pair')} as seen but not liked: {reason}.")
        liked &= ~objected
    return liked, reasons + notes


def liked_rows(log: Log, min_rating: float | None) -> np.ndarray:
    """Mark the rows that are likes in themselves, whatever became of their pair."""
    liked = np.ones(len(log["pair"]), bool)
    if "rating" in log:
        liked &= ~_is_low(log["rating"], min_rating)
        if not blank_is_like(log["rating"], min_rating):
            liked &= ~np.isnan(log["rating"])
    if "quantity" in log:
        liked &= ~(log["quantity"] <= 0)
    if "kind" in log:
        liked &= log["kind"] > Kind.SEEN
    return liked


def is_flag(numbers: np.ndarray) -> bool:
    """Whether there are numbers, and all of them are 0 or 1."""
    blank = np.isnan(numbers)
    return bool(((numbers == 0) | (numbers == 1) | blank).all() and not blank.all())


def _is_low(rating: np.ndarray, min_rating: float | None) -> np.ndarray:
    return rating <= 0 if min_rating is None else rating < min_rating


def blank_is_like(ratings: np.ndarray, min_rating: float | None) -> bool:
    return not is_flag(ratings) if min_rating is None else min_rating <= 0


def _nets_to_nothing(pair: np.ndarray, quantity: np.ndarray, n_pairs: int) -> np.ndarray:
    known = ~np.isnan(quantity)
    pair, quantity = pair[known], quantity[known]
    net, gross = (np.bincount(pair, amounts, n_pairs) for amounts in (quantity, np.abs(quantity)))
    # The margin is for fractions: 0.1 + 0.2 - 0.3 kg is not exactly 0.
    return (np.bincount(pair, minlength=n_pairs) > 0) & (net <= 1e-7 * gross)


def _has_standing_like(pair: np.ndarray, kind: np.ndarray, n_pairs: int) -> np.ndarray:
    standing = np.zeros(n_pairs, bool)
    for strength in (Kind.LIKE, Kind.PURCHASE):
        standing |= last_rows(pair, n_pairs, kind >= strength) > last_rows(pair, n_pairs, kind <= -strength)
    return standing
