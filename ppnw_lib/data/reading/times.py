"""A column of times, whether it holds dates, epoch times, or numbers that only give an order."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ppnw_lib.data.moments import MOMENT, as_moments
from ppnw_lib.data.reading.dates import as_utc, parse_dates, with_separators
from ppnw_lib.data.reading.numbers import cast, to_numbers
from ppnw_lib.data.reading.options import Decimal
from ppnw_lib.data.wording import option, refuse_cells, without


def parse_times(column: pd.Series, day_first: bool | None = None, decimal: Decimal = None) -> np.ndarray:
    """Times, or numbers that give an order; NaT or NaN where blank.

    >>> parse_times(pd.Series(["31/01/2024 10:30", "01/02/2024", "1706659200"])).astype("datetime64[m]")
    array(['2024-01-31T10:30', '2024-02-01T00:00', '2024-01-31T00:00'],
          dtype='datetime64[m]')
    """
    if pd.api.types.is_datetime64_any_dtype(column):
        return as_moments(as_utc(pd.to_datetime(column, utc=True, cache=False)))
    text = with_separators(column)
    if pd.api.types.is_numeric_dtype(text):
        times = text.to_numpy(np.float64, na_value=np.nan) if text.hasnans else text.to_numpy()
        _refuse_unread(column, np.isinf(times))
        return as_moments(times)
    text = text.astype("str")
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
        if times.dtype != MOMENT:
            # Whichever kind of cell is the rarer is the one to report.
            _refuse_unread(column, is_date & (is_date.sum() < np.isfinite(numbers).sum()))
            times = np.full(len(text), "NaT", MOMENT)
        times[is_date] = parse_dates(text[is_date], day_first)
    _refuse_unread(column, pd.isna(times) & ~np.isnan(numbers))
    return times


def _refuse_unread(column: pd.Series, unread: np.ndarray) -> None:
    advice = f"Correct it, choose another column with {option('timestamp')}, or pass {without('timestamp')}."
    refuse_cells(column, unread, "which cannot be read as a date or time", advice)
