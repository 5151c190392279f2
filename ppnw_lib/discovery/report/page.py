"""The report's figures. Its words and its look are in ``report.html``."""

import os
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.wording import counted, for_command_line
from ppnw_lib.discovery.baselines.trending import Trending
from ppnw_lib.discovery.budget import dial_for
from ppnw_lib.discovery.comparison import BEST_SELLERS, MOST_ACCURATE, THESE_LISTS
from ppnw_lib.discovery.learning import FEWEST_HITS
from ppnw_lib.discovery.novel import NovelRecommender
from ppnw_lib.discovery.periods import in_words
from ppnw_lib.discovery.report.delivered import contents, examples, lowest_liked_rating
from ppnw_lib.files import PathLike

_BUDGETS = (0, 0.01, 0.02, 0.05, 0.1, 0.2)


def as_report(
    model: NovelRecommender,
    lists: pd.DataFrame,
    data: Interactions,
    export: PathLike,
    *,
    is_control: bool = False,
    **serving: Any,
) -> str:
    """One HTML page on ``lists``, which loads nothing and runs nothing.

    Parameters
    ----------
    data, export
        What was read, and the file that it came from.
    is_control
        Whether the lists are those of ``model.most_accurate()``.
    serving
        The arguments that ``recommend`` was given. The lists that these are compared with get the same.
    """
    serving = {"k": model.k, "allow_seen": model.allow_seen} | {
        name: value for name, value in serving.items() if value is not None
    }
    is_spent = not is_control and model.frontier_.loc[model.frontier_["chosen"], "dial"].item() > 0
    accurate = model.most_accurate().recommend(**serving) if is_spent else lists
    popular = getattr(model.model_, "trending_", None) or Trending(window="all").fit(model.train)
    rivals = {THESE_LISTS: lists, MOST_ACCURATE: accurate, BEST_SELLERS: popular.recommend(**serving)}
    backtest = None if model.backtest_ is None else model.backtest_.set_index("model")
    budget = 0 if is_control else model.max_accuracy_loss

    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    pages.globals.update(counted=counted, in_words=in_words, for_command_line=for_command_line)
    pages.filters["as"] = format
    return pages.get_template("report.html").render(
        name=os.fsencode(Path(export).absolute().name).decode(errors="replace"),
        model=model,
        data=data,
        k=serving["k"],
        n_users=lists["user_id"].nunique(),
        budget=budget,
        is_spent=is_spent,
        is_control=is_control,
        is_as_tested=serving["k"] == model.k
        and serving["allow_seen"] == model.allow_seen
        and not serving.keys() & {"allow", "block", "candidates"},
        fewest_hits=FEWEST_HITS,
        delivered=[contents(model, frame) for frame in rivals.values()],
        tested=None if backtest is None else backtest.loc[list(rivals)].to_dict("records"),
        budgets=[] if backtest is None or model.confirmation_ is None else _budgets(model),
        examples=examples(model, data, lists, accurate),
        lowest_rating=lowest_liked_rating(model.train),
    )


def _budgets(model: NovelRecommender) -> list[dict[str, float]]:
    """The back-test's figures at round budgets, as far as the frontier reaches, and at the model's own."""
    frontier = model.frontier_.drop(columns="chosen")
    reached = [budget for budget in _BUDGETS if budget <= frontier["accuracy_loss"].max()]
    dials = {budget: dial_for(frontier, budget, model.objective) for budget in reached}
    dials[model.max_accuracy_loss] = frontier.loc[model.frontier_["chosen"], "dial"].item()
    return [
        {name: np.interp(dial, frontier["dial"], column) for name, column in frontier.items()} | {"budget": budget}
        for budget, dial in sorted(dials.items())
    ]
