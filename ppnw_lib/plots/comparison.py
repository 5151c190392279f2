"""Every method's frontier, a panel for each dataset and protocol."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppnw_lib.experiments.comparison import OURS
from ppnw_lib.experiments.tables.results import METRIC_NAMES, dataset_title
from ppnw_lib.plots.theme import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, panels

# Each method's legend entry, colour and line.
_STYLES: dict[str, tuple[str, Any, dict[str, Any]]] = {
    OURS: ("Calibrated selection", "black", {"linewidth": 2}),
    "EASE": ("EASE, rescaled", BLUE, {}),
    "RP3beta": ("RP3beta, rescaled", GREEN, {"linestyle": "-."}),
    "IALS": ("iALS, rescaled", ORANGE, {"linestyle": "--"}),
    "GMF": ("GMF, rescaled", PURPLE, {"linestyle": ":"}),
    "GMF+PPNW": ("GMF + PPNW", RED, {"marker": "^", "markersize": 3.5}),
}
# How far below the common level of accuracy the axis reaches, as a share of it.
_LEFT_EDGE = {"hr": 0.88, "ndcg": 0.35}


def plot_comparisons(results: Mapping[tuple[str, str], dict[str, Any]], objective: str) -> Figure:
    """Test curves from ``Comparison`` results by (dataset, protocol), with 95% intervals on the tuned points."""
    datasets, protocols = (list(dict.fromkeys(labels)) for labels in zip(*results, strict=True))
    figure, axes = panels(len(datasets), len(protocols), width=max(2.8, 7.5 / len(datasets)), height=2.8)
    for (dataset, protocol), result in results.items():
        axis = axes[protocols.index(protocol) * len(datasets) + datasets.index(dataset)]
        _draw(axis, result, objective)
        protocol_title = result["protocol"].replace("sample of ", "")
        axis.set_title(f"{dataset_title(dataset, result['data'])}\n{protocol_title}", fontsize=9)
        axis.locator_params(axis="x", nbins=5)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _draw(axis: Axes, result: dict[str, Any], objective: str) -> None:
    accuracy, level = result["accuracy"], result["level"]
    curves, picks = pd.DataFrame(result["curves"]), pd.DataFrame(result["picks"])
    curves, picks = curves[curves["objective"] == objective], picks[picks["objective"] == objective]
    left, shown = _LEFT_EDGE[accuracy] * level, []
    for method, (label, colour, line) in _STYLES.items():
        curve, pick = curves[curves["method"] == method], picks[picks["method"] == method].iloc[0]
        axis.plot(curve["accuracy"], curve["value"], color=colour, label=label, **line)
        xerr, yerr = (
            [[pick[name] - pick[f"{name}_low"]], [pick[f"{name}_high"] - pick[name]]] for name in (accuracy, objective)
        )
        axis.errorbar(pick[accuracy], pick[objective], yerr, xerr, "o", color=colour, markersize=4, elinewidth=0.8)
        shown += [pick[objective], *curve.loc[curve["accuracy"] >= left, "value"]]
    axis.axvline(level, color=GREY, linewidth=0.8, zorder=0, label="Accuracy tuned for")
    axis.errorbar([], [], xerr=[], fmt="o", color=GREY, markersize=4, elinewidth=0.8, label="Tuned point, 95% interval")
    margin = 0.05 * (max(shown) - min(shown))
    axis.set(xlabel=f"{METRIC_NAMES[accuracy]}@10", ylabel=f"{METRIC_NAMES[objective]}@10")
    axis.set_xlim(left, 1.01 * max(picks[f"{accuracy}_high"].max(), curves["accuracy"].max()))
    axis.set_ylim(min(shown) - margin, max(shown) + margin)
