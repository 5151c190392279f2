"""Which column of an export holds the users, the items and the times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from ppnw_lib.data import column_names as usual
from ppnw_lib.data.column_names import matching, name_key, named
from ppnw_lib.data.wording import option, without
from ppnw_lib.errors import DataError, first_few


@dataclass(frozen=True)
class Columns:
    """The column names that the caller gave. None asks for the usual names, and False for no such column."""

    user: str | None = None
    item: str | None = None
    rating: str | Literal[False] | None = None
    timestamp: str | Literal[False] | None = None

    def __post_init__(self) -> None:
        for role, name in vars(self).items():
            if not (name is None or isinstance(name, str) or (name is False and role not in usual.NOUNS)):
                raise ValueError(f"{role} must be a column's name, as text; got {name!r}.")

    def likeness(self, row: Sequence[str | None]) -> int:
        """How many of the user and item columns a row names, which tells a header from a title or data."""
        names = [name or "" for name in row]
        return sum(self.has(role, names) for role in usual.NOUNS)

    def has(self, role: str, names: Sequence[str]) -> bool:
        return bool(self._candidates(role, names))

    def id_column(self, role: str, names: Sequence[str]) -> int:
        found = self._candidates(role, names)
        if not found:
            given = getattr(self, role)
            missing = f"No column has a usual name for the {role}" if given is None else f"No column is named {given!r}"
            if len(names) == 1:
                raise DataError(
                    f"{missing}: there is only one column, {_listed(names)}. A table needs a user and an item in each "
                    "row; in a text file, separate them by commas, tabs, semicolons or |."
                )
            raise DataError(
                f"{missing}. The columns are {_listed(names)}. Name the {role}'s with {option(role)}; "
                f"if the file has no header, name all its columns with {option('header')}."
            )
        return only_one(found, role, names)

    def id_columns_present(self, names: Sequence[str]) -> list[int]:
        """The user's and the item's columns, as far as there are any."""
        return [self.id_column(role, names) for role in usual.NOUNS if self.has(role, names)]

    def time_columns(self, names: Sequence[str], head: pd.DataFrame) -> list[int]:
        """No column, one, or a column of dates and one of clock times."""
        if self.timestamp is False:
            return []
        free = self._free(names)
        clocks = [place for place in matching(usual.TIMES[1], free) if _holds_clock_times(head[place])]
        if self.timestamp is None:
            tiers = ([place for place in matching(tier, free) if place not in clocks] for tier in usual.TIMES)
            found = next(filter(None, tiers), [])
        else:
            found = [self.given_column("timestamp", names)]
        if not found:
            return []
        date = only_one(found, "timestamp", names)
        its_clock = name_key(names[date]).replace("date", "time")
        return [date, *(place for place in clocks if place != date and name_key(names[place]) == its_clock)]

    def given_column(self, role: str, names: Sequence[str]) -> int:
        """The column that the caller named for ratings or times."""
        given = getattr(self, role)
        if not (found := named(given, names)):
            raise DataError(f"No column is named {given!r}, as {option(role)} asks. The columns are {_listed(names)}.")
        return only_one(found, role, names)

    def _candidates(self, role: str, names: Sequence[str]) -> list[int]:
        if (given := getattr(self, role)) is not None:
            return named(given, names)
        free, nouns = self._free(names), usual.NOUNS[role]
        with_id = matching(f"({nouns})({usual.ID})|id({nouns})", free)
        # Beside "Product ID", "Product" is that thing's name and no rival.
        bare = [
            place
            for place in matching(nouns, free)
            if not any(name_key(free[place]) in name_key(free[other]) for other in with_id)
        ]
        return sorted(with_id + bare) or matching(usual.LAST_RESORT[role], free)

    def _free(self, names: Sequence[str]) -> list[str]:
        """The names, with those that the caller gave a role blanked out."""
        taken = {place for given in vars(self).values() if isinstance(given, str) for place in named(given, names)}
        return ["" if place in taken else name for place, name in enumerate(names)]


def title_column(names: Sequence[str], item: int) -> int | None:
    """The column that names the items for people, if there is one."""
    return next((place for place in matching(usual.TITLE, names) if place != item), None)


def only_one(found: list[int], role: str, names: Sequence[str]) -> int:
    """The one place found for a role. Several are an error that asks the caller to choose."""
    rivals = [names[place] for place in found]
    if len(set(rivals)) > 1:
        neither = "" if role in usual.NOUNS else f", or pass {without(role)}"
        raise DataError(f"The {role} could be in any of {_listed(rivals)}. Choose one with {option(role)}{neither}.")
    if len(rivals) > 1:
        raise DataError(f"{len(rivals)} columns are named {rivals[0]!r}. Rename all but the one that holds the {role}.")
    return found[0]


def _listed(names: Sequence[str]) -> str:
    return first_few([name[:40] for name in names if name], most=20) or "none"


def _holds_clock_times(head: pd.Series) -> bool:
    cells = head.astype("str").dropna()
    return bool(cells.str.fullmatch(r"\s*\d{1,2}:\d\d[\d:.]*\s*([AaPp][Mm])?\s*").mean() > 0.5)
