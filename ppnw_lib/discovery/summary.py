"""What a back-test found, in plain sentences that claim no more than their intervals support."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ppnw_lib.data.wording import counted
from ppnw_lib.discovery.comparison import BEST_SELLERS, THESE_LISTS
from ppnw_lib.discovery.learning import FEWEST_HITS
from ppnw_lib.discovery.periods import Duration, duration, in_words

_SIGNALS = {"repeats": "repeats and quantities", "content": "titles or attributes", "models": "dense models"}


def summarise(
    validation: Mapping[str, Any],
    backtest: pd.DataFrame | None,
    frontier: pd.DataFrame,
    confirmation: Mapping[str, Any] | None,
    *,
    budget: float,
    k: int,
    horizon: Duration | None,
) -> str:
    lines = _method(validation, horizon)
    if backtest is not None and validation["hits"] >= FEWEST_HITS:
        table = backtest.set_index("model")
        lines += [_setting(validation, table), as_text(table, k)]
        if validation["personalised"]:
            lines.append(against_best_sellers(table.loc[THESE_LISTS], k, "These lists"))
    if not validation["personalised"]:
        reason = "did not beat them" if validation["hits"] >= FEWEST_HITS else "have too little data to prove better"
        reason += "" if validation["hits"] else "; check the user and item columns"
        lines.append(f"Everyone gets the most popular items, labelled as such, since personalised lists {reason}.")
    elif confirmation is None:
        lines.append(
            f"Cannot tell what a budget would buy: that takes {FEWEST_HITS} held-out interactions among the users' "
            f"candidates, spread over several periods and users, and this data gives {validation['hits']}. "
            "The lists are the most accurate ones."
        )
    else:
        lines += _cost(frontier[frontier["chosen"]].iloc[0], confirmation, budget, k)
    return "\n".join(lines)


def as_text(table: pd.DataFrame, k: int) -> str:
    """The main columns of a back-test."""
    names = {"ndcg": f"NDCG@{k}", "hits": "hits", "discoveries": "discoveries"}
    shown = table[list(names)].rename(columns=names).rename_axis(None).to_string(float_format="{:.3f}".format)
    return "\n".join(f"  {line}" for line in shown.splitlines())


def against_best_sellers(row: Mapping[str, Any], k: int, subject: str) -> str:
    verdict = "cannot be told apart from"
    if row["ndcg_gain_low"] > 0 or row["ndcg_gain_high"] < 0:
        verdict = "were more accurate than" if row["ndcg_gain"] > 0 else "were less accurate than"
    return f"{subject} {verdict} the {BEST_SELLERS}: NDCG@{k} {with_interval(row, 'ndcg_gain', '+z.3f')}."


def with_interval(row: Mapping[str, Any], name: str, form: str) -> str:
    return f"{row[name]:{form}} (95% interval {row[f'{name}_low']:{form}} to {row[f'{name}_high']:{form}})"


def _method(validation: Mapping[str, Any], horizon: Duration | None) -> list[str]:
    if validation["kind"] == "calendar":
        periods = f"{counted(validation['periods'], 'calendar window')} of {in_words(validation['horizon'])}"
        if horizon is not None and duration("horizon", horizon) != validation["horizon"]:
            asked = duration("horizon", horizon)
            cause = "too few users return within" if asked < validation["horizon"] else "the log is too short for"
            periods += f", since {cause} {in_words(asked)}"
    elif validation["kind"] == "order":
        periods = "each user's latest rows, for want of calendar windows in which enough users return"
    else:
        periods = "randomly held-out rows, since the data has no times"
    lines = [f"Validated on {periods}."]
    if "signals" in validation:
        signals = ["items taken together", *(_SIGNALS.get(kind, kind) for kind in validation["signals"])]
        lines.append(f"Signals: {', '.join(signals)}.")
    if dominant := validation.get("dominant_users"):
        lines.append(f"Left {counted(dominant, 'user')} with far more items than anyone else out of the signals.")
    return lines


def _setting(validation: Mapping[str, Any], table: pd.DataFrame) -> str:
    where = (
        f"the latest {counted(validation['checked'], 'window')}"
        if validation["kind"] == "calendar"
        else "held-out rows"
    )
    window = validation["window"]
    look_back = "all time" if window == "all" else f"the last {in_words(duration('window', window))}"
    return (
        f"Back-test on {where}, means of {counted(table['lists'].iloc[0], 'list')}. "
        f"The best-sellers are of {look_back}. A discovery is a hit on a little-known item."
    )


def _cost(chosen: pd.Series, confirmation: Mapping[str, Any], budget: float, k: int) -> list[str]:
    allowed = f"budget of {100 * budget:g}%"
    if chosen["dial"] == 0:
        reason = f"A {allowed} would buy next to nothing here, so the" if budget else f"With a {allowed}, the"
        return [f"{reason} lists are the most accurate ones."]
    if confirmation["failed"]:
        verdict = "That is over the budget, even allowing for chance: the check FAILED. Nothing was retuned"
    elif confirmation["accuracy_loss_high"] <= budget:
        verdict = "That is within the budget"
    else:
        verdict = "The budget lies in that interval, so this cannot prove or refute it"
    lines = [
        f"The {allowed} is spent on an expected {chosen['accuracy_loss']:z.1%} of the most accurate NDCG@{k}.",
        f"The back-test lost {with_interval(confirmation, 'accuracy_loss', 'z.1%')} of it. {verdict}.",
    ]
    if "discoveries_gain" in confirmation:
        lines.append(f"It changed discoveries by {with_interval(confirmation, 'discoveries_gain', '+z.3f')} a list.")
    return lines
