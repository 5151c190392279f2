"""When a dated log ends, which decides what counts as recent."""

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions

_WITNESSES = 3


def last_moment(data: Interactions) -> np.datetime64:
    """The time of the last event, but for mistyped dates and lone late rows.

    It is at most a day after three users were last seen, and at most a year after 99% of the events.
    """
    users, times = data.events.user_idx, np.asarray(data.events.timestamp)

    def count_until(moment: np.datetime64) -> int:
        return int(np.searchsorted(times, moment.astype(times.dtype), "right"))

    end = count_until(times[int(0.99 * (len(times) - 1))] + np.timedelta64(365, "D"))
    latest = pd.Series(users[max(0, end - 100_000) : end][::-1]).drop_duplicates().index
    if len(latest) > _WITNESSES:
        end = count_until(times[end - 1 - latest[_WITNESSES - 1]] + np.timedelta64(1, "D"))
    return times[end - 1]
