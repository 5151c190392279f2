"""Which column of an export holds the users, the items, the ratings and the times."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ppnw_lib.data.numbers import Decimal, is_flag, to_numbers
from ppnw_lib.data.wording import option, without
from ppnw_lib.errors import DataError, first_few

# All patterns match a name in lower case, without spaces or punctuation between its words.
_NOUNS = {
    "user": "user|customer|cust|client|member|visitor|account|shopper|buyer|consumer|subscriber|reviewer|reader|viewer"
    "|listener|player|student|learner|person|profile|uid",
    "item": "item|product|prod|sku|article|stockcode|asin|isbn|upc|ean|movie|film|video|book|song|track|game|anime"
    "|content|course|recipe|listing|business|hotel|iid",
}
_ID = "id|uuid|guid|no|nr|num|number|code|key|idx|sku"
_TITLE = f"title|({_NOUNS['item']})(name|title)"
_LAST_RESORT = {
    "user": f"(session|cookie|device)id|session|email(address)?|({_NOUNS['user']})(name|email)",
    "item": f"{_TITLE}|(artist|album|page|post)(id)?|url",
}
_RATING = "(user|customer|review|star|book|movie)?(ratings?|stars)|(review)?score|overall"
_ACTION = (
    "(is|was|has|did)?(click|like|purchase|buy|bought|ordered|view|watch|play|listen|read|convert|conversion|engage"
    "|interact|interaction|favou?rite|save|select|recommend|relevant|relevance|positive|label|target|feedback|response)"
    "(e?d)?(flag)?"
)
_AMOUNT = "quantity|qty|units|weight|count|(click|view|play|listen|purchase|order|like)(s|count)"
#: Flags that describe the circumstances of a row, and say nothing of liking.
_CIRCUMSTANCE = (
    "mobile|desktop|weekend|holiday|gift|promo|discount|coupon|sale|stock|member|premium|verified|reorder|^$"
)
_EVENT = "event|order|purchased?|transaction|invoice|sale|review|rating|rated|click(ed)?|view(ed)?|visit|interaction"
_TIMES = (
    f"({_EVENT}|unix)?(timestamp|datetime|ts|epoch)(utc|ms|s)?|unix(review)?time",
    f"({_EVENT}|created?)?(date|time)(utc)?|({_EVENT}|ordered|watched|played)(at|on)",
    "created(at|on)?",
)


@dataclass(frozen=True)
class Columns:
    """The column names that the caller gave. None asks for the usual names, and False for no such column."""

    user: str | None = None
    item: str | None = None
    rating: str | Literal[False] | None = None
    timestamp: str | Literal[False] | None = None

    def __post_init__(self) -> None:
        for role, name in vars(self).items():
            if not (name is None or isinstance(name, str) or (name is False and role not in _NOUNS)):
                raise ValueError(f"{role} must be a column's name, as text; got {name!r}.")

    def likeness(self, row: Sequence[str | None]) -> int:
        """How many of the user and item columns a row names, which tells a header from a title or data."""
        names = [name or "" for name in row]
        return sum(self.has(role, names) for role in _NOUNS)

    def has(self, role: str, names: Sequence[str]) -> bool:
        return bool(self._candidates(role, names))

    def id_column(self, role: str, names: Sequence[str]) -> int:
        found = self._candidates(role, names)
        if not found:
            given = getattr(self, role)
            missing = f"No column has a usual name for the {role}" if given is None else f"No column is named {given!r}"
            raise DataError(
                f"{missing}. The columns are {_listed(names)}. Name the {role}'s with {option(role)}; "
                f"if the file has no header, name all its columns with {option('header')}."
            )
        return _only(found, role, names)

    def time_columns(self, names: Sequence[str], head: pd.DataFrame) -> list[int]:
        """No column, one, or a column of dates and one of clock times."""
        if self.timestamp is False:
            return []
        free = self._free(names)
        clocks = [place for place in _matching(_TIMES[1], free) if _holds_clock_times(head[place])]
        if self.timestamp is None:
            tiers = ([place for place in _matching(tier, free) if place not in clocks] for tier in _TIMES)
            found = next(filter(None, tiers), [])
        else:
            found = _required(self.timestamp, "timestamp", names)
        if not found:
            return []
        date = _only(found, "timestamp", names)
        its_clock = _key(names[date]).replace("date", "time")
        return [date, *(place for place in clocks if place != date and _key(names[place]) == its_clock)]

    def rating_candidates(self, names: Sequence[str], head: pd.DataFrame, taken: Sequence[int]) -> list[int]:
        """The columns that may say whether a row is a like. ``rating_column`` decides on all their values."""
        if self.rating is False:
            return []
        if self.rating is not None:
            return [_only(_required(self.rating, "rating", names), "rating", names)]
        named = _matching(f"{_RATING}|{_ACTION}|{_AMOUNT}", names)
        unknown = [place for place, name in enumerate(names) if not re.search(_CIRCUMSTANCE, _key(name))]
        flags = [] if _matching(_RATING, names) else [place for place in unknown if _holds_flags(head[place])]
        return sorted({*named, *flags} - {*taken})

    def rating_column(
        self, names: Sequence[str], candidates: pd.DataFrame, ids: pd.DataFrame, decimal: Decimal
    ) -> int | None:
        """A column of ratings, or else a flag or an amount that marks some rows as not liked."""
        if self.rating:
            return int(candidates.columns[0])

        def named(pattern: str) -> list[int]:
            return [place for place in _matching(pattern, names) if place in candidates]

        ratings, has_ids = named(_RATING), ids.notna().all(axis=1).to_numpy()
        # The decimal mark changes no number's sign, so it need not be settled here.
        numbers = {
            place: to_numbers(candidates[place], decimal or ".")[has_ids] for place in candidates.columns.drop(ratings)
        }
        telling = [place for place, values in numbers.items() if _marks_dislikes(values)]
        if found := ratings + [place for place in named(_ACTION) if place in telling]:
            return _only(found, "rating", names)

        for place in named(_ACTION):
            values = candidates[place].dropna().unique() if np.isinf(numbers[place]).any() else []
            if len(values) == 2 and not _follows_an_id(candidates[place], ids):
                raise DataError(
                    f"The column {names[place]!r} holds {first_few(list(values))}, and it is not clear which is a "
                    f"like. Write them as 1 and 0 or, if every row is a like, pass {without('rating')}."
                )

        telling = [place for place in telling if not _follows_an_id(candidates[place], ids)]
        if found := [place for place in named(_AMOUNT) if place in telling]:
            return _only(found, "rating", names)
        for place in telling:
            if set(np.unique(numbers[place][~np.isnan(numbers[place])])) in ({0, 1}, {-1, 1}):
                raise DataError(
                    f"The column {names[place]!r} is a yes-or-no flag. If its zeros are not likes, choose it with "
                    f"{option('rating')}. If every row is a like, pass {without('rating')}."
                )
        return None

    def _candidates(self, role: str, names: Sequence[str]) -> list[int]:
        if (given := getattr(self, role)) is not None:
            return _named(given, names)
        free, nouns = self._free(names), _NOUNS[role]
        with_id = _matching(f"({nouns})({_ID})|id({nouns})", free)
        # Beside "Product ID", "Product" is that thing's name and no rival.
        bare = [
            place
            for place in _matching(nouns, free)
            if not any(_key(free[place]) in _key(free[other]) for other in with_id)
        ]
        return sorted(with_id + bare) or _matching(_LAST_RESORT[role], free)

    def _free(self, names: Sequence[str]) -> list[str]:
        """The names, with those that the caller gave a role blanked out."""
        taken = {place for given in vars(self).values() if isinstance(given, str) for place in _named(given, names)}
        return ["" if place in taken else name for place, name in enumerate(names)]


def like_flags(frame: pd.DataFrame) -> list[str]:
    """The columns of a frame, such as ``clicked``, whose name and values say that some rows are not likes."""
    places = _matching(_ACTION, [str(name) for name in frame.columns])
    return [frame.columns[place] for place in places if _marks_dislikes(to_numbers(frame.iloc[:, place], "."))]


def title_column(names: Sequence[str], item: int) -> int | None:
    """The column that names the items for people, if there is one."""
    return next((place for place in _matching(_TITLE, names) if place != item), None)


def _key(name: str) -> str:
    return re.sub(r"[\s_.#\-\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


def _matching(pattern: str, names: Sequence[str]) -> list[int]:
    return [place for place, name in enumerate(names) if re.fullmatch(pattern, _key(name))]


def _named(given: str, names: Sequence[str]) -> list[int]:
    exact = [place for place, name in enumerate(names) if name == given]
    return exact or [place for place, name in enumerate(names) if _key(name) == _key(given) != ""]


def _required(given: str, role: str, names: Sequence[str]) -> list[int]:
    if found := _named(given, names):
        return found
    raise DataError(f"No column is named {given!r}, as {option(role)} asks. The columns are {_listed(names)}.")


def _only(found: list[int], role: str, names: Sequence[str]) -> int:
    rivals = [names[place] for place in found]
    if len(set(rivals)) > 1:
        neither = "" if role in _NOUNS else f", or pass {without(role)}"
        raise DataError(f"The {role} could be in any of {_listed(rivals)}. Choose one with {option(role)}{neither}.")
    if len(rivals) > 1:
        raise DataError(f"{len(rivals)} columns are named {rivals[0]!r}. Rename all but the one that holds the {role}.")
    return found[0]


def _listed(names: Sequence[str]) -> str:
    return first_few([name[:40] for name in names if name], most=20) or "none"


def _holds_clock_times(head: pd.Series) -> bool:
    cells = head.astype("str").dropna()
    return bool(cells.str.fullmatch(r"\s*\d{1,2}:\d\d[\d:.]*\s*([AaPp][Mm])?\s*").mean() > 0.5)


def _holds_flags(head: pd.Series) -> bool:
    return pd.api.types.infer_dtype(head) not in ("bytes", "mixed") and is_flag(np.abs(to_numbers(head, ".")))


def _marks_dislikes(numbers: np.ndarray) -> bool:
    """Whether a column is mostly numbers, and has one of 0 or less, or is a flag with blanks."""
    has_dislikes = (numbers <= 0).any() or (is_flag(numbers) and np.isnan(numbers).any())
    return bool(has_dislikes and np.isfinite(numbers).sum() > np.isinf(numbers).sum())


def _follows_an_id(cells: pd.Series, ids: pd.DataFrame) -> bool:
    """Whether a column is a property of the user or of the item, and so says nothing about the pair."""
    groups = (cells.groupby(pd.factorize(column)[0]) for _, column in ids.items())
    return any(group.ngroups < len(cells) / 2 and group.nunique(dropna=False).max() == 1 for group in groups)
