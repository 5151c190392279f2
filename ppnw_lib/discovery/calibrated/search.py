"""Choosing the base models that suit the data's size, and their settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.discovery.baselines.ease import EASE
from ppnw_lib.discovery.baselines.ials import IALS
from ppnw_lib.discovery.baselines.rp3beta import RP3beta
from ppnw_lib.memory import available_bytes
from ppnw_lib.recommender import Recommender

#: EASE's cost grows with the cube of the smaller of users and items; at this many, it holds 256 MB.
EASE_LIMIT = 8_000
_LARGE_ROWS = 3_000_000
# The most factors times rows that iALS is given, unless that leaves it fewer than 64 factors.
_IALS_WORK = 150_000_000


class Search(NamedTuple):
    """Where a search starts, the values that each setting may take, and the most fits that it may use."""

    start: Recommender
    ladders: Mapping[str, Sequence[Any]]
    fits: int

    def climb(self, train: Interactions, measure: Callable[[Recommender], float]) -> tuple[float, Recommender]:
        """Step along each ladder in turn while the measure rises. Returns the best measure and its fitted model."""
        best = self.start.but().fit(train)
        highest, fits_left = measure(best), self.fits - 1
        for name, ladder in self.ladders.items():
            first = ladder.index(getattr(best, name))
            for onwards in (ladder[first + 1 :], ladder[:first][::-1]):
                for value in onwards[:fits_left]:
                    model, fits_left = best.but(**{name: value}).fit(train), fits_left - 1
                    if (measured := measure(model)) <= highest:
                        break
                    highest, best = measured, model
                if getattr(best, name) != ladder[first]:
                    break
        return highest, best


def searches_for(data: Interactions, seed: int) -> list[Search]:
    """RP3beta and iALS, which scale, and EASE where it is quick and fits in memory."""
    fits = 4 if len(data) > _LARGE_ROWS else 7
    # The sparser the data, the more a positive must count against all the empty cells.
    alphas = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
    sparsity = data.n_users * data.n_items / data.positives.nnz
    alpha = min(alphas, key=lambda value: max(value / (0.15 * sparsity), 0.15 * sparsity / value))
    factors = [64, *(count for count in (128, 256) if count * len(data) <= _IALS_WORK)]
    ials_ladders = {"factors": factors, "regularization": (0.5, 5, 15, 50, 150, 500), "alpha": alphas}
    searches = [
        Search(RP3beta(), {"beta": (0, 0.15, 0.3, 0.45, 0.6, 0.75), "alpha": (0, 0.5, 1)}, fits),
        Search(IALS(alpha=alpha, seed=seed), ials_ladders, fits + 1),
    ]
    # The search holds up to three of them at once.
    if min(data.n_users, data.n_items) <= EASE_LIMIT and EASE.bytes_needed(data, copies=3) <= available_bytes():
        searches.append(Search(EASE(), {"regularization": (5, 15, 50, 150, 500, 1500, 5000, 15_000)}, 5))
    return searches
