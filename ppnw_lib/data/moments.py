"""Numbers that stand for moments, in a column of times or as the cutoff of a split."""

import numpy as np
import pandas as pd

MOMENT = np.dtype("datetime64[us]")
#: Dates written as one number, each with the place value of its year.
_DIGIT_FORMS = {"%Y%m%d": 1e4, "%Y%m%d%H%M": 1e8, "%Y%m%d%H%M%S": 1e10}
#: Epoch seconds from 1973 to 2128. Milli-, micro- and nanoseconds each fall in a range of their own.
_EPOCH_SECONDS = (10**8, 5 * 10**9)
#: A spreadsheet's day numbers from 1954 to 2119, and that of 1 January 1970.
_SERIAL_DAYS, _SERIAL_EPOCH = (20_000, 80_000), 25_569


def as_moments(values: np.ndarray) -> np.ndarray:
    """Read numbers as epoch times, 20240131 or a spreadsheet's days. Any others stay numbers, which give an order.

    >>> [str(as_moments(np.array([value]))[0])[:10] for value in (1706659200000, 20240131, 45322, 17)]
    ['2024-01-31', '2024-01-31', '2024-01-31', '17']
    """
    if values.dtype.kind == "M":
        return values.astype(MOMENT, copy=False)
    # Databases write 0 for a time that they do not know.
    known = ~np.isnan(values) & (values != 0)
    numbers = values[known]
    if len(numbers) == 0:
        return values
    for read in (_from_digits, _from_serial_days, _from_epoch):
        if (found := read(numbers)) is not None:
            moments = np.full(len(values), "NaT", MOMENT)
            moments[known] = found
            return moments
    return values


def _from_digits(numbers: np.ndarray) -> np.ndarray | None:
    least, most = numbers.min(), numbers.max()
    for form, year_unit in _DIGIT_FORMS.items():
        if 1900 * year_unit <= least and most < 2200 * year_unit:
            codes, distinct = pd.factorize(numbers.astype(np.int64))
            dates = pd.to_datetime(distinct.astype(str), format=form, errors="coerce")
            return None if dates.hasnans else dates.to_numpy()[codes]
    return None


def _from_serial_days(numbers: np.ndarray) -> np.ndarray | None:
    if numbers.min() < _SERIAL_DAYS[0] or numbers.max() >= _SERIAL_DAYS[1]:
        return None
    return np.rint((numbers.astype(float) - _SERIAL_EPOCH) * 86_400).astype(np.int64).view("M8[s]")


def _from_epoch(numbers: np.ndarray) -> np.ndarray | None:
    """Each number's size tells its unit, so a column may mix them."""
    moments = np.full(len(numbers), "NaT", MOMENT)
    for per_second in (1, 10**3, 10**6, 10**9):
        first, last = (bound * per_second for bound in _EPOCH_SECONDS)
        in_unit = (numbers >= first) & (numbers < last)
        ticks = numbers[in_unit] if numbers.dtype.kind == "f" else numbers[in_unit].astype(np.int64, copy=False)
        micro = ticks * (10**6 // per_second) if per_second <= 10**6 else ticks // 1000
        moments[in_unit] = micro.round().astype(np.int64, copy=False).view(MOMENT)
    return None if np.isnat(moments).any() else moments
