"""Which column of an export plays which role, judged by its name and then by what it holds."""

import re
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from ppnw_lib.data.moments import as_moments
from ppnw_lib.data.reading.dates import with_separators
from ppnw_lib.data.reading.formats.table import Table
from ppnw_lib.data.reading.names import DATE, ID_ROLES, candidates, matching, name_key
from ppnw_lib.data.reading.numbers import BLANKS, to_numbers
from ppnw_lib.data.reading.options import Options
from ppnw_lib.data.wording import option, without
from ppnw_lib.errors import DataError, first_few

#: How many rows are enough to judge a column by.
_SAMPLE = 20_000
_CLOCK = r"\s*\d{1,2}:\d\d[\d:.]*\s*([AaPp][Mm])?\s*"
_DATE = (
    r"\s*((19|20)\d\d[./-][01]?\d[./-][0-3]?\d|[0-3]?\d/[0-3]?\d/\d\d(\d\d)?|[0-3]?\d[.-][0-3]?\d[.-](19|20)\d\d"
    r"|(\w{3,9},? )?([0-3]?\d[ -]\w{3,9}\.?[ -]|[A-Za-z]{3,9}\.? [0-3]?\d,? )(19|20)\d\d)([ ,T].*)?"
)


@dataclass
class Columns:
    """An export's column names, and the cells of those that may play a role, labelled by place."""

    names: list[str]
    cells: pd.DataFrame
    #: The places that were given each role so far.
    used: dict[str, list[int]]

    def choose(self, role: str, groups: list[list[int]]) -> pd.Series | None:
        """Give a role to the column of the surest group that is not blank. Rivals are an error that names them."""
        places = list(chain(*groups))
        if len(places) > 1:
            filled = {place: self.filled(place) for place in places}
            places = next(filter(None, ([place for place in group if filled[place]] for group in groups)), places[:1])
            if max(filled[place] for place in places) <= 0.5:
                places += [place for place in filled if filled[place] > 0.5]
        rivals = [self.names[place] for place in places]
        if len(set(rivals)) > 1:
            name = role if role in (*ID_ROLES, "timestamp") else "rating"
            advice = f"Choose one with {option(name)}" + ("" if role in ID_ROLES else f", or pass {without(name)}")
            blank = f" {rivals[0]!r} is mostly blank." if filled[places[0]] <= 0.5 else ""
            raise DataError(f"The {role} could be in any of {listed(rivals)}.{blank} {advice}.")
        if len(rivals) > 1:
            raise DataError(f"{len(rivals)} columns are named {rivals[0]!r}. Rename all but the one with the {role}.")
        if not places:
            return None
        self.used[role] = places
        return self.cells[places[0]]

    def filled(self, place: int) -> float:
        """The share of a column's cells that hold something."""
        cells = self.cells[place]
        sample = cells.iloc[:: len(cells) // _SAMPLE + 1].astype("str")
        return float((sample.notna() & ~sample.str.strip().str.lower().isin(BLANKS)).mean())

    def describes(self, place: int, roles: tuple[str, ...] = ID_ROLES) -> bool:
        """Whether a column is a property of the user or of the item, and so says nothing about the row."""
        # The first rows rule out nearly every column, at little cost.
        roles = tuple(role for role in roles if self.agreement(place, role, _SAMPLE)[0] == 1)
        results = (self.agreement(place, role, len(self.cells)) for role in roles)
        return any(agreeing == 1 and repeated > 0.5 for agreeing, repeated in results)

    def agreement(self, place: int, role: str, n_rows: int = _SAMPLE) -> tuple[float, float]:
        """Of the rows that repeat an id, the share that repeat its cell too; and the share that those rows are."""
        rows = pd.DataFrame(
            {"id": self.cells[self.used[role][0]].array[:n_rows], "cell": self.cells[place].array[:n_rows]}
        )
        repeats = rows["id"].duplicated()
        return (float(rows.duplicated()[repeats].mean()) if repeats.any() else 1), float(repeats.mean())


def required(role: str, names: list[str], options: Options) -> list[list[int]]:
    """A role's ``candidates``. There must be one for an id, and for a name that the caller gave."""
    given, groups = getattr(options, role), candidates(role, names, options)
    if groups or not (given or role in ID_ROLES):
        return groups
    missing = f"No column is named {given!r}" if given else f"No column has a usual name for the {role}"
    advice = f"if the file has no header, name all its columns with {option('header')}"
    if len(names) == 1:
        raise DataError(
            f"{missing}: there is only one column, {listed(names)}. The file needs one row for each pair of user and "
            f"item, not a list of items for each user. Give an unusual separator with {option('sep')}; {advice}."
        )
    raise DataError(f"{missing}. The columns are {listed(names)}. Name the {role}'s with {option(role)}; {advice}.")


def plain_columns(table: Table) -> list[int]:
    """The columns that hold single values, and not lists or bytes."""
    kinds = (pd.api.types.infer_dtype(table.head[place]) for place in range(len(table.names)))
    return [place for place, kind in enumerate(kinds) if kind not in ("bytes", "mixed", "complex", "unknown-array")]


def holds_dates(head: pd.Series) -> bool:
    return pd.api.types.is_datetime64_any_dtype(head) or _share_matching(head, _DATE) > 0.9


def may_hold_dates(name: str, head: pd.Series) -> bool:
    """Whether a column's numbers could be compact dates or times of this century, as long ids could too."""
    if with_separators(head) is not head:
        return True
    numbers = to_numbers(head, ".")
    if np.isinf(numbers).any() or not ((numbers > 10**7).any() or re.search("dat|day|dt", name_key(name))):
        return False
    moments = pd.Series(as_moments(numbers)).dropna()
    return moments.dtype.kind == "M" and moments.dt.year.between(2000, 2050).all() and moments.dt.date.nunique() > 1


def clock_columns(table: Table) -> list[int]:
    """The columns that hold only a time of day."""
    return [place for place in matching(DATE, table.names) if _share_matching(table.head[place], _CLOCK) > 0.5]


def listed(names: list[str]) -> str:
    return first_few([name[:40] for name in names if name], most=20) or "none"


def _share_matching(head: pd.Series, pattern: str) -> float:
    return head.astype("str").dropna().str.fullmatch(pattern).mean()
