"""What each step of the dial buys, and what it costs in accuracy."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ppnw_lib.plots.theme import BLUE, GREY, RED, panels

if TYPE_CHECKING:
    from ppnw_lib.discovery.novel import NovelRecommender

_MEASURES = {"novelty": "Nov_Score", "long_tail": "Long-tail share", "coverage": "Coverage"}
_FOR_DISCOVERY = {"discoveries": "Discoveries a list", "hits": "Hits a list", "coverage": "Coverage"}


def plot_frontier(auto: "NovelRecommender") -> Figure:
    """A fitted ``NovelRecommender``'s validation frontier, with its budget and the point that it chose."""
    auto._check_fitted()
    frontier, budget = auto.frontier_, auto.max_accuracy_loss
    chosen = frontier[frontier["chosen"]]
    measures = _FOR_DISCOVERY if auto.objective == "discovery" else _MEASURES
    figure, axes = panels(len(measures), width=2.8)
    for axis, (measure, name) in zip(axes, measures.items(), strict=True):
        low, high = frontier["accuracy_loss_low"], frontier["accuracy_loss_high"]
        axis.plot(frontier["accuracy_loss"], frontier[measure], color=BLUE, label="Frontier")
        axis.fill_betweenx(frontier[measure], low, high, color=BLUE, alpha=0.2, lw=0, label="Loss's 95% interval")
        axis.axvline(budget, color=GREY, linestyle="--", label="Budget")
        axis.plot(chosen["accuracy_loss"], chosen[measure], "o", color=RED, label="Chosen")
        axis.set(xlabel=f"Expected loss of NDCG@{auto.k}", ylabel=name)
        axis.xaxis.set_major_formatter(PercentFormatter(1))
        if measure in ("long_tail", "coverage"):
            axis.yaxis.set_major_formatter(PercentFormatter(1))
    axes[0].legend(loc="lower right")
    if auto.confirmation_ is None:
        figure.suptitle("Too few held-out interactions to trace a frontier")
    return figure
