"""Pictures of how PPNW works."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.experiments.tables.results import dataset_title
from ppnw_lib.plots.theme import BLUE, GREEN, GREY, ORANGE, panels, plain_log
from ppnw_lib.weights import Novelty, PersonalisedNovelty


def plot_structure() -> Figure:
    """One training step: the base model's loss along the top, and PPNW's weight along the bottom."""
    boxes = {
        "triple": (0.0, 1.0, "Training triple\nuser u, positive i,\nnegative j", GREY),
        "model": (2.3, 2.0, "Any base model\nscores s(u, i)\nand s(u, j)", BLUE),
        "bpr": (6.9, 2.0, "BPR loss\nsoftplus of\ns(u, j) − s(u, i)", BLUE),
        "matching": (2.3, 0.75, "Novelty matching\nM(u, item)\nEqs. 4 and 5", ORANGE),
        "scaling": (2.3, -0.35, "Novelty scaling\n(scaled novelty)$^\\alpha$\nEqs. 6 and 7", ORANGE),
        "score": (4.6, 0.2, "Personalised novelty\nπ = scaling × M\nEq. 8", ORANGE),
        "weight": (6.9, 0.2, "Weight w, from\nπ(u, i) − π(u, j)\nEq. 9 or 11", ORANGE),
        "loss": (9.2, 1.0, "Weighted loss\nw × BPR\nEq. 10 or 12", GREEN),
    }
    paths = ["triple model bpr loss", "triple matching score weight loss", "triple scaling score"]
    figure, (ax,) = panels(width=8.2, height=2.6)
    for x, y, text, colour in boxes.values():
        frame = FancyBboxPatch((x - 0.9, y - 0.38), 1.8, 0.76, "round,pad=0.05", fc=(*colour, 0.18), ec=colour)
        ax.add_patch(frame)
        ax.text(x, y, text, ha="center", va="center", fontsize=8, parse_math=True)
    for path in paths:
        stops = [boxes[name] for name in path.split()]
        for (x, y, *_), (next_x, next_y, *_) in pairwise(stops):
            ax.annotate("", (next_x - 0.95, next_y), (x + 0.95, y), arrowprops={"arrowstyle": "-|>", "color": "0.3"})
    ax.set(xlim=(-1, 10.2), ylim=(-0.9, 2.55))
    ax.set_axis_off()
    return figure


def plot_kernel(train: Interactions, weighting: PersonalisedNovelty) -> Figure:
    """Both kernels, and the resulting π, over the catalogue for three real users."""
    novelty = Novelty.of(train)
    users = np.argsort(novelty.taste)[(np.array([0.05, 0.5, 0.95]) * train.n_users).astype(int)]
    theta, items = np.unique(novelty.item, return_index=True)
    views = {
        "Matching M, Eq. 5": weighting.but(terms="matching", kernel="rbf"),
        "Matching M, the authors' density": weighting.but(terms="matching", kernel="density"),
        f"π = scaling × Eq. 5, α = {weighting.alpha:g}": weighting.but(kernel="rbf"),
    }
    lines = {"low": "-", "middle": "--", "high": "-."}
    figure, axes = panels(3)
    for ax, (title, view) in zip(axes, views.items(), strict=True):
        curves = view.fit(train).personalised(torch.tensor(users), torch.tensor(items).expand(3, -1))
        for user, level, curve in zip(users, lines, curves.numpy(), strict=True):
            label = f"{level} taste, {novelty.taste[user]:.1f} ± {novelty.spread[user]:.1f}"
            ax.plot(theta, curve, lines[level], label=label)
        ax.set(title=title, xlabel="Item novelty θ", ylabel=title.split()[0].replace("Matching", "M"), ylim=(0, None))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def plot_weights(summaries: dict[tuple[str, str], dict[str, Any]]) -> Figure:
    """Histograms from ``WeightSummary`` results by dataset and label, one panel a dataset."""
    names = list(dict.fromkeys(name for name, _ in summaries))
    figure, axes = panels(len(names), width=2.7 if len(names) > 1 else 6, height=2.9)
    for (name, label), summary in summaries.items():
        ax, histogram = axes[names.index(name)], summary["histogram"]
        ax.stairs(100 * np.array(histogram["shares"]), histogram["edges"], label=label, linewidth=1.2)
        ax.set(title=dataset_title(name, summary["data"]), xlabel="Weight (3 stands for 3 or more)")
    for ax in axes:
        ax.axvspan(0, 2, color="0.94", zorder=0)
        plain_log(ax.yaxis)
        ax.set_ylim(0.01, 100)
    axes[0].set_ylabel("Share of triples (%)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4 if len(names) > 1 else 2)
    return figure
