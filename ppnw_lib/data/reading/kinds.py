"""A column that says what kind of event each row is: a view, a purchase, a removal from the cart."""

import re
import unicodedata

import numpy as np
import pandas as pd

from ppnw_lib.data.liking import Kind, is_flag
from ppnw_lib.data.reading.columns import Columns, listed
from ppnw_lib.data.reading.formats.table import Table
from ppnw_lib.data.reading.names import ACTION, ID_ROLES, KIND, MAYBE_KIND, UNDONE, matching, name_key
from ppnw_lib.data.reading.numbers import to_numbers
from ppnw_lib.data.reading.options import Options
from ppnw_lib.data.wording import option
from ppnw_lib.errors import DataError

#: The words that tell a kind, of which the first to fit holds. Any other kind is a like.
_WORDS = {
    Kind.REJECTION: r"(?<!partially )(?<!not )\b(dislike|return|refund|cancell?|void|reject|hide|down ?vote)"
    r"(e?d|s|ation)?\b|thumbs? ?down|not ?interested",
    Kind.REMOVAL: r"remov|delet|\bun ?(like|follow|save|fav|subscribe|bookmark|star|pin)",
    Kind.SEEN: r"\b(impress|skip|shown|dismiss|ignore)",
    Kind.PURCHASE: r"purchas|\b(buy|bought|order|sale|transaction)",
}
_READ_AS = {Kind.SEEN: "seen only", Kind.REMOVAL: "takes back a like", Kind.REJECTION: "takes back a like or purchase"}
#: Values that mark a column of kinds, whatever its name.
_USUAL_KINDS = "purchased?|buy|bought|order(ed)?|sale|paid|view(ed)?|click(ed)?|(addto)?cart"
_FEW_KINDS, _MOST_KINDS = 9, 200


def kind_candidates(table: Table, others: list[int], options: Options) -> list[int]:
    """The columns worth loading: those with a fitting name, and any that holds a usual kind or one of the caller's."""
    if options.rating is False and not options.like:
        return []
    by_name = [place for place in matching(f"{KIND}|{MAYBE_KIND}|{UNDONE}", table.names) if place in others]
    liked = set(map(name_key, options.like or ()))

    def holds_kinds(place: int) -> bool:
        labels = _labels(table.head[place].astype("str"))[1]
        has_usual = len(labels) <= _FEW_KINDS and matching(_USUAL_KINDS, labels)
        return bool(has_usual or (liked and liked & set(map(name_key, labels))))

    return [*by_name, *(place for place in others if place not in by_name and holds_kinds(place))]


def read_kinds(
    columns: Columns, places: list[int], like: tuple[str, ...] | None
) -> tuple[np.ndarray | None, list[str]]:
    """Each row's ``Kind`` and a sentence that counts them, if one of the columns holds kinds."""
    liked = set(map(name_key, like or ()))
    found = []
    for place in places:
        codes, labels = _labels(columns.cells[place])
        name = [columns.names[place]]
        if not 0 < len(labels) <= _MOST_KINDS:
            continue
        is_named, has_negatives = bool(matching(KIND, name)), min(_kinds(name[0], labels)) <= Kind.SEEN
        is_yes_or_no = is_flag(np.abs(to_numbers(pd.Series(labels), ".")))
        fits = (has_negatives and not matching(ACTION, name)) if is_yes_or_no else (is_named or has_negatives)
        # A product's type follows the item, and a subscription's status the user. Neither says what the user did.
        owners = ("item",) if matching(f"{KIND}|{MAYBE_KIND}", name) else ID_ROLES
        fits = fits and ((is_named and len(labels) <= _FEW_KINDS) or not columns.describes(place, owners))
        if (n_liked := len(liked & set(map(name_key, labels)))) or fits:
            found.append(((n_liked, is_named, has_negatives), place, codes, labels))
    if not found:
        return None, []
    _, place, codes, labels = max(found, key=lambda candidate: candidate[0])
    columns.used["event"] = [place]
    kinds = _kinds(columns.names[place], [*labels, ""])  # The last is where a blank's code, -1, lands.
    if like:
        chosen = (name_key(label) in liked for label in [*labels, ""])
        kinds = [max(kind, Kind.LIKE) if yes else min(kind, Kind.SEEN) for kind, yes in zip(kinds, chosen, strict=True)]
    counts = np.bincount(codes % len(kinds), minlength=len(kinds))
    told = (
        f"{count:,} {label!r} ({_READ_AS.get(kind, 'a like')})"
        for count, label, kind in sorted(zip(counts, [*labels, ""], kinds, strict=True), reverse=True)
        if count
    )
    return np.array(kinds, np.int8)[codes], [f"Events: {', '.join(told)}. Choose the likes with {option('like')}."]


def require_liked_kinds(columns: Columns, like: tuple[str, ...]) -> None:
    labels = _labels(columns.cells[columns.used["event"][0]])[1] if "event" in columns.used else []
    if missing := [kind for kind in like if name_key(kind) not in map(name_key, labels)]:
        raise DataError(
            f"No event is of the kind {listed(missing)}, as {option('like')} asks. Kinds: {listed(labels)}."
        )


def _labels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(column)
    return codes, [str(label).removesuffix(".0") for label in distinct[: _MOST_KINDS + 1]]


def _kinds(name: str, labels: list[str]) -> list[Kind]:
    """Under a status, or a flag such as ``returned``, a cancelled row is void and leaves earlier ones standing."""
    if matching(UNDONE, [name]) and is_flag(marks := to_numbers(pd.Series(labels), ".")):
        return [Kind.SEEN if mark == 1 else Kind.LIKE for mark in marks]
    return [max(kind, Kind.SEEN) if "status" in name_key(name) else kind for kind in map(_kind, labels)]


def _kind(label: str) -> Kind:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", unicodedata.normalize("NFKC", label)).lower()
    return next((kind for kind, pattern in _WORDS.items() if re.search(pattern, words)), Kind.LIKE)
