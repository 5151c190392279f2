"""Dates written as text. Those with a zone become UTC, and those without stay as written."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ppnw_lib.data.moments import MOMENT
from ppnw_lib.data.reading.numbers import BLANKS
from ppnw_lib.data.wording import refuse_cells

_YEAR_LAST = r"(?P<before>^|^.*\s)(?P<a>\d{1,2})[./-](?P<b>\d{1,2})[./-](?P<year>\d{4}|\d{2})(?P<after>$|[\s,T].*)"
#: Dates without separators, such as 31012024 or 310124. 20240131 fits neither, since its month would be 19 or 20.
_COMPACT = (r"([0-3]?\d)([0-3]\d)((?:19|20)\d\d)", r"(0?[1-9]|[12]\d|3[01])(0[1-9]|[12]\d|3[01])(\d\d)")
#: A spreadsheet's day number, or a month such as 202401. Both are in the right order as numbers.
_DAY_OR_MONTH = r"\d{5}|(?:19|20)\d\d(?:0[1-9]|1[0-2])"
#: 10.11.12 after a date is a time of day, and would otherwise pass for the date.
_DOTTED_CLOCK = r"((?:\d{4}|\d[./-]\d{1,2}[./-]\d\d).*[ T]\d{1,2})\.(\d\d)\.(\d\d)\b"
_HAS_YEAR = r"\d{4}|\d[ /-][A-Za-z]{3,9}[ /-]\d\d"
#: From quick to slow, each with the cells that it is tried on. None is the first cell's form, and "mixed" each cell's.
_FORMS = (
    ("%Y-%m-%d %I:%M:%S %p", r":\d\d:\d\d [AP]M$"),
    ("%Y-%m-%d %I:%M %p", r" \d+:\d\d [AP]M$"),
    ("ISO8601", r"^\d{4}"),
    (None, ""),
    ("mixed", ""),
)


def parse_dates(column: pd.Series, day_first: bool | None) -> np.ndarray:
    """Each cell's time, NaT where it has none."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct).str.replace("[\xa0\u202f]", " ", regex=True).str.strip().str.removesuffix(" UTC")
    # The parser would reverse the sign of GMT+0100. JavaScript adds the zone's name in brackets.
    text = text.str.replace(r"(?:UTC|GMT) ?([+-][\d:]+)(?: \(.*\))?$", r"\1", regex=True)
    text = text.str.replace(_DOTTED_CLOCK, r"\1:\2:\3", regex=True)
    text = _year_first(text, codes, column, day_first)
    times = np.full(len(text), "NaT", MOMENT)
    # Left to itself, the parser would complete "10:30" or "March" from today's date.
    dated = text.str.contains(_HAS_YEAR).to_numpy()
    for form, shape in _FORMS:
        if (waiting := dated & np.isnat(times)).any():
            waiting &= text.str.contains(shape).to_numpy()
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                times[waiting] = as_utc(
                    pd.to_datetime(text[waiting], format=form, utc=True, errors="coerce", cache=False)
                )
    return times[codes]


def with_separators(column: pd.Series) -> pd.Series:
    """Respell a column of compact dates, which as numbers would be in the wrong order. Others stay as they are."""
    for form in _COMPACT:
        for cells in (column.head(100), column):  # The first cells rule out nearly every column, at no cost.
            text = cells.astype("str").str.strip().str.removesuffix(".0")
            is_date = text.str.fullmatch(form)
            if not (is_date | text.isna() | text.str.lower().isin(BLANKS) | text.str.fullmatch("0+")).all():
                break
        else:
            if not text[is_date].str.fullmatch(_DAY_OR_MONTH).all():
                return text.where(is_date).str.replace(f"^{form}$", r"\1-\2-\3", regex=True)
    return column


def _year_first(text: pd.Series, codes: np.ndarray, column: pd.Series, day_first: bool | None) -> pd.Series:
    """Respell dates such as 31/01/2024 as 2024-01-31, with one order of day and month for the whole column."""
    groups = pc.extract_regex(pa.table({"text": text})["text"], _YEAR_LAST)
    found = groups.is_valid().to_numpy()
    if not found.any():
        return text
    parts = pa.table(groups.drop_null().flatten(), [field.name for field in groups.type]).to_pandas()
    a, b, year = (np.asarray(pa.array(parts[name]).cast(pa.int64())) for name in ("a", "b", "year"))

    def refuse(bad: np.ndarray, problem: str, advice: str) -> None:
        marked = np.zeros(len(text), bool)
        marked[found] = bad
        refuse_cells(column, marked[codes], problem, advice)

    if day_first is None:
        if (a <= 12).all() and (b <= 12).all():
            advice = "Pass --day-first or --month-first (day_first=True or False in Python)."
            refuse(a != b, "and no date in the column shows whether the day or the month comes first", advice)
        day_first = bool((a > 12).sum() > (b > 12).sum())
        # 24-01-15 may begin with its year. So may 24/01/15, if there would be more years than days of the month.
        has_dashes = text[found].str.contains(r"\d-\d+-\d").any()
        if day_first and a.max() < 31 and (has_dashes or len(np.unique(year)) > len(np.unique(a))):
            advice = "Pass --day-first or, if the year comes first, --month-first (day_first=True or False in Python)."
            refuse(year <= 31, "whose year could come first", advice)
    if not day_first and (a > 12).all() and (year <= 31).all():
        parts = parts.rename(columns={"a": "year", "b": "a", "year": "b"})
        a, b, year = b, year, a
    day, month = ("a", "b") if day_first else ("b", "a")
    problem = f"but the column's dates are read with the {'day' if day_first else 'month'} first"
    refuse((b if day_first else a) > 12, problem, "Write all dates in one order, best as 2024-01-31.")

    century = pd.Series(np.select([year < 69, year < 100], ["20", "19"], ""), dtype="str")
    date = century + parts["year"] + "-" + parts[month] + "-" + parts[day]
    respelled = text.copy()
    respelled[found] = (parts["before"] + date + parts["after"]).array
    return respelled


def as_utc(times: pd.Series) -> np.ndarray:
    return pd.DatetimeIndex(times).tz_convert(None).to_numpy()
