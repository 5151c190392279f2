"""The split on which methods tune themselves."""

import numpy as np

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.splits import Split, has_times, place_from_end
from ppnw_lib.data.wording import option
from ppnw_lib.errors import DataError

MOST_USERS = 10_000
# A user gives more than one row only as far as it takes to reach this many in all.
_WANTED_ROWS = 20_000
_MOST_OF_A_USER = 10
_SHARE_OF_A_USER = 0.1


def validation_split(data: Interactions, *, seed: int = 0, most_users: int = MOST_USERS) -> Split:
    """Hold out users' latest positives, or random ones if there are no timestamps that differ.

    Each of a sample of the users with two or more gives a tenth of theirs, at least one and at most ten.
    """
    users = np.flatnonzero(np.diff(data.positives.indptr) > 1)
    if len(users) == 0:
        raise DataError(
            "No user has two positive interactions, so there is nothing to learn about which items go together. "
            f"Check the user and item columns, and {option('min_rating')}."
        )
    users = np.random.default_rng(seed).permutation(users)[:most_users]
    place, count = place_from_end(data, seed, by_time=has_times(data))
    given = np.clip(np.rint(_SHARE_OF_A_USER * count), 1, min(_MOST_OF_A_USER, -(-_WANTED_ROWS // len(users))))
    return Split.from_mask(data, data.positive & (place < given) & np.isin(data.user_idx, users))
