"""From replayed periods to what is served: a ranker or the best-sellers, a setting of the dial, and the evidence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppnw_lib.discovery.baselines.trending import best_window
from ppnw_lib.discovery.budget import FRONTIER, Check, frontier_row
from ppnw_lib.discovery.comparison import (
    BEST_SELLERS,
    MOST_ACCURATE,
    THESE_LISTS,
    accuracy_loss,
    compare,
    ratio_of_sums,
)
from ppnw_lib.discovery.ranker import Examples, FixedBlend, Ranker
from ppnw_lib.discovery.selection import Objective
from ppnw_lib.discovery.trials import Trial

#: With fewer held-out interactions than this on the shortlists, a ranker's probabilities are mostly noise.
FEWEST_HITS = 200
_FEWEST_LISTS = 10


class Findings(NamedTuple):
    #: None if the best-sellers are to be served.
    ranker: Ranker | FixedBlend | None
    window: str
    frontier: pd.DataFrame
    backtest: pd.DataFrame | None
    confirmation: dict[str, Any] | None
    facts: dict[str, Any]


def learn(trials: list[Trial], budget: float, objective: Objective, seed: int) -> Findings:
    """The trials are latest first. Those with the latest quarter of the lists judge a ranker trained on the rest."""
    hits, window = sum(trial.hits for trial in trials), _best_window(trials)
    facts: dict[str, Any] = {"periods": len(trials), "hits": hits, "personalised": False}
    if not trials:
        return Findings(
            None, window, pd.DataFrame([dict.fromkeys(FRONTIER, 0.0) | {"chosen": True}]), None, None, facts
        )

    lists = np.cumsum([0, *(len(trial.block.users) for trial in trials)])
    latest = int(np.searchsorted(lists, lists[-1] / 4))
    earlier = trials[latest:]
    can_tell = hits >= FEWEST_HITS and FEWEST_HITS / 2 <= sum(trial.hits for trial in earlier) < hits
    can_tell = can_tell and lists[latest] >= _FEWEST_LISTS
    if can_tell:
        ranker = Ranker(seed=seed).fit(_with_hits(earlier)).sharpen(_with_hits(trials[:latest], 3000))
        check = Check(trials[:latest], ranker, _best_window(earlier), objective)
    else:
        check = Check(trials, FixedBlend(), window, objective)
    measured = {MOST_ACCURATE: check.at(0), BEST_SELLERS: check.best_sellers()}

    # A trained ranker is served unless it is clearly worse; the fixed blend only if it leads by a standard error.
    gain, high = compare(measured, BEST_SELLERS).loc[MOST_ACCURATE, ["ndcg_gain", "ndcg_gain_high"]]
    is_personal = bool(high >= 0 if can_tell else gain > (high - gain) / 2)
    facts |= {"checked": len(check.trials), "window": check.window, "personalised": is_personal}
    if not (can_tell and is_personal):
        if not is_personal:
            measured[MOST_ACCURATE] = measured[BEST_SELLERS].assign(expected_ndcg=0.0, expected_discoveries=0.0)
        served = measured[MOST_ACCURATE]
        frontier = pd.DataFrame([frontier_row(0, served, served) | {"ndcg": served["ndcg"].mean(), "chosen": True}])
        backtest = compare({THESE_LISTS: served} | measured, BEST_SELLERS)
        return Findings(FixedBlend() if is_personal else None, window, frontier, backtest, None, facts)

    frontier = check.frontier(budget, measured[MOST_ACCURATE])
    served = check.at(frontier.loc[frontier["chosen"], "dial"].item())
    confirmation: dict[str, Any] = accuracy_loss(served["ndcg"], measured[MOST_ACCURATE]["ndcg"])
    confirmation["interactions"] = int(sum(trial.truth.n_relevant.sum() for trial in check.trials))
    confirmation["failed"] = confirmation["accuracy_loss_low"] > budget
    bought = served["discoveries"] - measured[MOST_ACCURATE]["discoveries"].to_numpy()
    confirmation |= ratio_of_sums("discoveries_gain", bought, np.ones(len(bought)))
    backtest = compare({THESE_LISTS: served} | measured, BEST_SELLERS)
    return Findings(ranker.but().fit(_with_hits(trials)), window, frontier, backtest, confirmation, facts)


def _best_window(trials: list[Trial]) -> str:
    return best_window((trial.best_sellers, trial.truth) for trial in trials)


def _with_hits(trials: list[Trial], most: int | None = None) -> Examples:
    """The lists that there is something to learn from, up to ``most`` of each trial."""
    return Examples.joined(
        [trial.examples.take(np.flatnonzero(trial.examples.gains.any(1))[:most]) for trial in trials]
    )
