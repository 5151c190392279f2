"""Several models in, one table out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ppnw_lib.data.splits import Split
from ppnw_lib.evaluation.bootstrap import Estimate
from ppnw_lib.evaluation.protocols import Protocol
from ppnw_lib.evaluation.served import served_lists
from ppnw_lib.recommending.recommender import Recommender


def evaluate(
    models: Mapping[str, Recommender | pd.DataFrame] | pd.DataFrame,
    split: Split,
    k: int = 10,
    sampled_negatives: int | None = None,
    seed: int = 0,
    *,
    baseline: str | None = None,
    intervals: bool = False,
) -> pd.DataFrame:
    """Measure models fitted on ``split.train`` against ``split.test``, one row a model.

    The metrics are those of ``per_user``, averaged over users, and ``coverage`` and ``gini``.

    Parameters
    ----------
    models
        By name. A frame of lists that are already served can take a model's place; see ``served_lists``.
    sampled_negatives
        100 is the paper's protocol, which flatters accuracy. ``None`` ranks the whole catalogue.
    seed
        Draws the negatives and the bootstrap's resamples, the same for every model.
    baseline
        A model's name. Adds each metric's change from it in percent (``hr_change``, ...), and the
        SacrificeRatios ``sacrifice_long_tail`` and ``sacrifice_novelty``.
    intervals
        Adds a 95% bootstrap interval over users to every figure (``hr_low``, ``hr_high``, ...).
        Those of changes and ratios are paired.
    """
    if isinstance(models, pd.DataFrame):
        models = {"served": models}
    if not isinstance(models, Mapping) or not all(
        isinstance(model, Recommender | pd.DataFrame) for model in models.values()
    ):
        raise TypeError('evaluate takes a dict of names and fitted models or frames of lists, such as {"GMF": model}.')
    if not models:
        raise ValueError("There is nothing to evaluate: the dict of models is empty.")
    if baseline is not None and baseline not in models:
        raise ValueError(f"baseline must be one of {list(models)}; got {baseline!r}.")
    protocol = Protocol(split, k=k, sampled_negatives=sampled_negatives, seed=seed)
    # The SacrificeRatios need intervals too.
    resample = intervals or baseline is not None
    estimates = {name: _estimate(model, protocol, resample) for name, model in models.items()}
    base = None if baseline is None else estimates[baseline]
    rows = {name: report_row(estimate, base, protocol) for name, estimate in estimates.items()}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    return table if intervals else table.loc[:, ~table.columns.str.endswith(("_low", "_high"))]


def _estimate(model: Recommender | pd.DataFrame, protocol: Protocol, resample: bool) -> Estimate:
    if isinstance(model, pd.DataFrame):
        return Estimate.of_lists(*served_lists(model, protocol), resample=resample)
    return Estimate.of_lists(protocol.lists(model), protocol, resample=resample)


def report_row(estimate: Estimate, base: Estimate | None, protocol: Protocol) -> dict[str, Any]:
    row = estimate.summary()
    if base is not None:
        change = estimate.change_from(base)
        row |= change.summary("_change") | sacrifice_ratios(change)
    counts = {"users": len(protocol.users), "skipped_users": protocol.skipped_users}
    return row | {"k": protocol.k, "protocol": protocol.label} | counts


def sacrifice_ratios(change: Estimate) -> dict[str, float]:
    """The percent change in HR for each percent of L_Tail, and of Nov_Score, gained (section 4.3).

    A ratio is NaN where the interval of the novelty gain includes 0, since it could then be anything.
    """
    bounds = change.summary()
    ratios: dict[str, float] = {}
    for metric in ("long_tail", "novelty"):
        is_clear = bounds[f"{metric}_low"] > 0 or bounds[f"{metric}_high"] < 0
        name, blank = f"sacrifice_{metric}", 1 if is_clear else np.nan
        value = pd.Series({name: change.value["hr"] / (blank * change.value[metric])})
        resampled = pd.DataFrame({name: change.resampled["hr"] / (blank * change.resampled[metric])})
        ratios |= Estimate(value, resampled).summary()
    return ratios
