"""Pictures of datasets, from ``DatasetSummary`` results by dataset name."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ppnw_lib.experiments.tables.results import dataset_title
from ppnw_lib.plots.theme import BLUE, GREY, ORANGE, panels, plain_log
from ppnw_lib.weights import HEAD_SHARE


def plot_long_tail(summaries: dict[str, dict[str, Any]]) -> Figure:
    figure, axes = panels(len(summaries), width=max(2.7, 5 / len(summaries)))
    for ax, (name, summary) in zip(axes, summaries.items(), strict=True):
        popularity = np.array(summary["popularity_by_rank"])
        rank, share = np.linspace(0, 100, len(popularity)), summary["head_share"]
        cut = 100 * HEAD_SHARE
        ax.fill_between(rank, 0.8, popularity, where=rank <= cut, color=BLUE, label=f"head: {share:.0%}")
        ax.fill_between(rank, 0.8, popularity, where=rank >= cut, color=ORANGE, label=f"tail: {1 - share:.0%}")
        plain_log(ax.yaxis)
        ax.set(title=dataset_title(name, summary["data"]), xlabel="Items, most popular first (%)", xlim=(0, 100))
        ax.set_ylim(0.8, 10 * popularity[0])
        ax.legend(loc="upper right", title="Interactions", handlelength=1)
    axes[0].set_ylabel("Users of the item")
    return figure


def plot_tastes(summaries: dict[str, dict[str, Any]]) -> Figure:
    figure, axes = panels(len(summaries), width=max(2.7, 5 / len(summaries)))
    for ax, (name, summary) in zip(axes, summaries.items(), strict=True):
        for key, label, colour in (("item_novelty", "items' novelty", GREY), ("taste", "users' taste", BLUE)):
            shares = 100 * np.array(summary[key]["shares"])
            ax.stairs(shares, summary[key]["edges"], fill=True, color=colour, alpha=0.65, label=label)
        ax.set(title=dataset_title(name, summary["data"]), xlabel="Novelty θ")
    axes[0].set_ylabel("Users, or items (%)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
