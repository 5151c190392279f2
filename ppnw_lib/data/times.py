"""Dates and epoch times, as exports spell them. Times with a zone become UTC, and those without stay as written."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ppnw_lib.data.numbers import Decimal, cast, to_numbers
from ppnw_lib.data.wording import option, refuse_cells, without

_MOMENT = np.dtype("datetime64[us]")
_YEAR_LAST = r"(?P<before>^|^.*\s)(?P<a>\d{1,2})[./-](?P<b>\d{1,2})[./-](?P<year>\d{4}|\d{2})(?P<after>$|[\s,T].*)"
_HAS_YEAR = r"\d{4}|\d[ /-][A-Za-z]{3,9}[ /-]\d\d"
#: From quick to slow, each with the cells that it is tried on. None is the first cell's form, and "mixed" each cell's.
_FORMS = (
    ("%Y-%m-%d %I:%M:%S %p", r":\d\d:\d\d [AP]M$"),
    ("%Y-%m-%d %I:%M %p", r" \d+:\d\d [AP]M$"),
    ("ISO8601", r"^\d{4}"),
    (None, ""),
    ("mixed", ""),
)
#: Epoch seconds from 1973 to 2128. Milli-, micro- and nanoseconds each fall in a range of their own.
_EPOCH_SECONDS = (10**8, 5 * 10**9)
#: A spreadsheet's day numbers from 1954 to 2119, and that of 1 January 1970.
_SERIAL_DAYS, _SERIAL_EPOCH = (20_000, 80_000), 25_569


def parse_times(column: pd.Series, day_first: bool | None = None, decimal: Decimal = None) -> np.ndarray:
    """Times, or numbers that give an order; NaT or NaN where blank. A column of numbers is kept as it is.

    >>> parse_times(pd.Series(["31/01/2024 10:30", "01/02/2024", "1706659200"])).astype("datetime64[m]")
    array(['2024-01-31T10:30', '2024-02-01T00:00', '2024-01-31T00:00'],
          dtype='datetime64[m]')
    """
    if pd.api.types.is_numeric_dtype(column):
        times = column.to_numpy(np.float64, na_value=np.nan) if column.hasnans else column.to_numpy()
        _refuse_unread(column, np.isinf(times))
        return times
    if pd.api.types.is_datetime64_any_dtype(column):
        return _naive(pd.to_datetime(column, utc=True, cache=False))

    text = column.astype("str")
    for kind in (pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (plain := cast(text, kind)) is not None:
            return as_moments(plain)

    # No number has a colon, and leaving those cells out saves most of the work in a column of times.
    has_clock = (text.str.contains(":", regex=False) & ~text.str.startswith("0000")).to_numpy()
    numbers = np.full(len(text), np.inf)
    numbers[~has_clock] = to_numbers(text[~has_clock], decimal)
    is_date = np.isinf(numbers)
    times = as_moments(np.where(is_date, np.nan, numbers))
    if is_date.any():
        if times.dtype != _MOMENT:
            # Whichever kind of cell is the rarer is the one to report.
            _refuse_unread(column, is_date & (is_date.sum() < np.isfinite(numbers).sum()))
            times = np.full(len(text), "NaT", _MOMENT)
        times[is_date] = _dates(text[is_date], day_first)
    _refuse_unread(column, pd.isna(times) & ~np.isnan(numbers))
    return times


def as_moments(values: np.ndarray) -> np.ndarray:
    """Read numbers as epoch times, 20240131 or a spreadsheet's days. Any others stay numbers, which give an order.

    >>> [str(as_moments(np.array([value]))[0])[:10] for value in (1706659200000, 20240131, 45322, 17)]
    ['2024-01-31', '2024-01-31', '2024-01-31', '17']
    """
    if values.dtype.kind == "M":
        return values.astype(_MOMENT, copy=False)
    # Databases write 0 for a time that they do not know.
    known = ~np.isnan(values) & (values != 0)
    numbers = values[known]
    if len(numbers) == 0:
        return values
    least, most = numbers.min(), numbers.max()
    moments = np.full(len(values), "NaT", _MOMENT)

    for form, first, last in (("%Y%m%d", 1900e4, 2200e4), ("%Y%m%d%H%M%S", 1900e10, 2200e10)):
        if first <= least and most < last:
            codes, distinct = pd.factorize(numbers.astype(np.int64))
            dates = pd.to_datetime(distinct.astype(str), format=form, errors="coerce")
            if not dates.hasnans:
                moments[known] = dates.to_numpy()[codes]
                return moments
    if _SERIAL_DAYS[0] <= least and most < _SERIAL_DAYS[1]:
        moments[known] = np.rint((numbers.astype(float) - _SERIAL_EPOCH) * 86_400).astype(np.int64).view("M8[s]")
        return moments

    for per_second in (1, 10**3, 10**6, 10**9):
        first, last = (bound * per_second for bound in _EPOCH_SECONDS)
        if first <= most and least < last:
            in_unit = (values >= first) & (values < last)
            ticks = values[in_unit] if values.dtype.kind == "f" else values[in_unit].astype(np.int64, copy=False)
            micro = ticks * (10**6 // per_second) if per_second <= 10**6 else ticks // 1000
            moments[in_unit] = (micro.round().astype(np.int64, copy=False)).view(_MOMENT)
    return values if (known & np.isnat(moments)).any() else moments


def _dates(column: pd.Series, day_first: bool | None) -> np.ndarray:
    """Each cell's time, NaT where it has none."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct).str.replace("[\xa0\u202f]", " ", regex=True).str.strip().str.removesuffix(" UTC")
    text = _year_first(text, codes, column, day_first)
    times = np.full(len(text), "NaT", _MOMENT)
    # Left to itself, the parser would complete "10:30" or "March" from today's date.
    dated = text.str.contains(_HAS_YEAR).to_numpy()
    for form, shape in _FORMS:
        if (waiting := dated & np.isnat(times)).any():
            waiting &= text.str.contains(shape).to_numpy()
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                times[waiting] = _naive(
                    pd.to_datetime(text[waiting], format=form, utc=True, errors="coerce", cache=False)
                )
    return times[codes]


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
        # More years than days of the month: 24-01-15 and 24-02-13 more likely begin with the year.
        if day_first and a.max() < 31 and len(np.unique(year)) > len(np.unique(a)):
            refuse(year <= 31, "whose year could come first", f"Write years in full, or pass {option('day_first')}.")
    day, month = ("a", "b") if day_first else ("b", "a")
    problem = f"but the column's dates are read with the {'day' if day_first else 'month'} first"
    refuse((b if day_first else a) > 12, problem, "Write all dates in one order, best as 2024-01-31.")

    century = pd.Series(np.select([year < 69, year < 100], ["20", "19"], ""), dtype="str")
    date = century + parts["year"] + "-" + parts[month] + "-" + parts[day]
    respelled = text.copy()
    respelled[found] = (parts["before"] + date + parts["after"]).array
    return respelled


def _naive(times: pd.Series) -> np.ndarray:
    return pd.DatetimeIndex(times).tz_convert(None).to_numpy()


def _refuse_unread(column: pd.Series, unread: np.ndarray) -> None:
    advice = f"Correct it, choose another column with {option('timestamp')}, or pass {without('timestamp')}."
    refuse_cells(column, unread, "which cannot be read as a date or time", advice)
