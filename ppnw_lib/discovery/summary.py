"""What ``NovelRecommender`` found, in plain sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ppnw_lib.discovery.calibrated.selection import FEWEST_HITS
from ppnw_lib.recommender import Recommender


def summarise(
    frontier: pd.DataFrame,
    confirmation: Mapping[str, Any] | None,
    models: Sequence[Recommender],
    budget: float,
    k: int,
    held_out: int,
    is_by_time: bool,
) -> str:
    *others, last = (type(model).__name__ for model in models)
    if confirmation is None:
        return (
            f"Cannot tell what novelty would cost: that takes {FEWEST_HITS} held-out interactions among the users' "
            f"candidates, and this data gives {held_out}. The lists are those of {last}, the most accurate base model."
        )
    before, after = frontier.iloc[0], frontier[frontier["chosen"]].iloc[0]
    allowed, rows = f"the budget of {100 * budget:g}%", "users' latest" if is_by_time else "randomly held-out"
    sentences = [f"Chose a blend of {', '.join(others)} and {last}, tuned on {rows} interactions."]
    if after["dial"] == 0:
        return f"{sentences[0]} No more novel setting is within {allowed}, so the lists are the most accurate ones."
    sentences += [
        f"Against the most accurate lists, Nov_Score goes from {before['novelty']:.2f} to {after['novelty']:.2f}, "
        f"the long-tail share from {before['long_tail']:.1%} to {after['long_tail']:.1%}, "
        f"and coverage from {before['coverage']:.1%} to {after['coverage']:.1%}.",
        f"The expected loss of NDCG@{k} is {_with_interval(after)}, within {allowed}.",
        f"A check on {confirmation['interactions']:,} other held-out interactions measured a loss of "
        f"{_with_interval(confirmation)}, {_verdict(confirmation, budget)}.",
    ]
    return "\n".join(sentences)


def _with_interval(row: Mapping[str, Any]) -> str:
    low, high = row["accuracy_loss_low"], row["accuracy_loss_high"]
    return f"{row['accuracy_loss']:z.1%} (95% interval {low:z.1%} to {high:z.1%})"


def _verdict(confirmation: Mapping[str, Any], budget: float) -> str:
    if confirmation["failed"]:
        return "so the confirmation FAILED: the loss is over the budget. Nothing was retuned"
    if confirmation["accuracy_loss_high"] <= budget:
        return "which confirms the budget"
    return "which agrees with the budget but is too noisy to prove it"
