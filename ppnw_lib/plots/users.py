"""One user's history and lists along the novelty axis."""

from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ppnw_lib.plots.theme import BLUE, GREY, ORANGE, panels


def plot_users(users: Sequence[dict[str, Any]], labels: tuple[str, str]) -> Figure:
    """One panel for each user of a ``UserLists`` result. ``labels`` names the base and the weighted model."""
    figure, axes = panels(1, len(users), width=7, height=2 if len(users) > 1 else 2.8)
    for ax, user in zip(axes, users, strict=True):
        history = np.array(user["history"])
        edges = np.linspace(0, 1, len(history) + 1)
        ax.stairs(3 * history / history.max(), edges, fill=True, color=GREY, alpha=0.6, label="history")
        ax.axvline(user["taste"], color="0.3", linestyle=":", label="taste (the history's mean)")
        titles: list[str] = []
        for key, label, colour, marker in zip(("base", "weighted"), labels, (BLUE, ORANGE), "oD", strict=True):
            heights = -1 - len(titles) - np.arange(len(user[key]["titles"]))
            ax.hlines(heights, 0, user[key]["novelty"], color=colour, linewidth=0.7)
            ax.plot(user[key]["novelty"], heights, marker, color=colour, label=label, markersize=4, clip_on=False)
            titles += [shorten(title, 48, placeholder="…") for title in user[key]["titles"]]
        ax.set_yticks([1.5, *-np.arange(1, len(titles) + 1)], [f"{history.sum()} films seen", *titles], size=7.5)
        ax.set(title=f"User {user['user_id']}", xlim=(0, 1))
        ax.label_outer()
    axes[-1].set_xlabel("Novelty, from the most popular film (0) to the least (1)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
