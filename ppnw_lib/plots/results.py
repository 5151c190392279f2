"""Pictures of result tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ppnw_lib.experiments.tables.results import METRIC_NAMES, PAPER_METRICS, dataset_title
from ppnw_lib.plots.theme import COLOURS, panels

_MARKERS = "osD^v<>P"


def plot_tradeoff(table: pd.DataFrame, accuracy: str = "HR@10") -> Figure:
    """Each method's accuracy against its L_Tail, one panel for each dataset and model.

    A line joins our point to the paper's, where the table has that.
    """
    datasets, models = (list(table[name].unique()) for name in ("dataset", "model"))
    figure, axes = panels(len(datasets), len(models), width=max(2.7, 6.8 / len(datasets)))
    has_paper = "paper_hr" in table and table["paper_hr"].notna().any()
    styles: dict[str, dict[str, Any]] = {}
    unused = ({"color": colour, "marker": marker} for colour, marker in zip(COLOURS, _MARKERS[1:], strict=False))
    for row in table.itertuples():
        ax = axes[models.index(row.model) * len(datasets) + datasets.index(row.dataset)]
        # PPNW-G's exponents differ between datasets, so its settings share one style.
        label = "PPNW-G" if row.method.startswith("PPNW-G(") else row.method
        if label not in styles:
            styles[label] = {"color": "black", "marker": "o"} if label in ("base", "no weighting") else next(unused)
        style = styles[label]
        ax.errorbar(row.long_tail, row.hr, [[row.hr - row.hr_low], [row.hr_high - row.hr]], **style)
        if has_paper:
            ax.plot(
                [row.long_tail, row.paper_long_tail], [row.hr, row.paper_hr], color=style["color"], lw=0.5, alpha=0.5
            )
            ax.plot(row.paper_long_tail, row.paper_hr, markerfacecolor="white", **style)
        title = f"{row.model} on {dataset_title(row.dataset, row.data)}"
        ax.set(title=title, xlabel=f"L_Tail@{row.k}", ylabel=accuracy)
        ax.locator_params(nbins=5)
    handles = [axes[0].plot([], [], linestyle="", label=label, **style)[0] for label, style in styles.items()]
    if has_paper:
        handles += axes[0].plot([], [], "o", color="0.3", markerfacecolor="white", label="hollow: the paper")
    figure.legend(handles=handles, loc="outside lower center", ncols=3 if len(handles) < 7 else 4)
    return figure


def plot_sweep(table: pd.DataFrame, xlabel: str, title: str, metrics: Sequence[str] = PAPER_METRICS) -> Figure:
    """Each metric against ``value``, one line for each ``method``, with its 95% interval as a band."""
    figure, axes = panels(len(metrics), width=2.1, height=2.6)
    ticks: list[float] = []
    for value in np.unique(table["value"]):
        if not ticks or value - ticks[-1] > np.ptp(table["value"]) / 6:  # Any closer, and the labels touch.
            ticks.append(value)
    for ax, metric in zip(axes, metrics, strict=True):
        for (method, rows), marker in zip(table.groupby("method", sort=False), _MARKERS, strict=False):
            ax.plot(rows["value"], rows[metric], marker=marker, markersize=4, label=method)
            ax.fill_between(rows["value"], rows[f"{metric}_low"], rows[f"{metric}_high"], alpha=0.15, linewidth=0)
        ax.set(xlabel=xlabel, ylabel=f"{METRIC_NAMES[metric]}@{table['k'].iloc[0]}")
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    figure.suptitle(title)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def plot_learning_curves(curves: dict[tuple[str, str], dict[str, Any]], title: str) -> Figure:
    """``LearningCurve`` results by model and method, one column a model."""
    models = list(dict.fromkeys(model for model, _ in curves))
    shown = {"loss": "Training loss", "hr": "Validation HR@10", "long_tail": "Validation L_Tail@10"}
    figure, axes = panels(len(models), len(shown), width=1.7, height=1.9)
    grid = axes.reshape(len(shown), -1)
    for (model, method), curve in curves.items():
        column = grid[:, models.index(model)]
        for ax, key in zip(column, shown, strict=True):
            ax.plot(curve["epoch"], curve[key], marker="o", markersize=2.5, label=method)
            ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        column[0].set_title(model)
        column[-1].set_xlabel("Epoch")
    for ax, label in zip(grid[:, 0], shown.values(), strict=True):
        ax.set_ylabel(label)
    for row in grid[1:]:
        for ax in row[1:]:
            ax.sharey(row[0])
            ax.tick_params(labelleft=False)
        row[0].autoscale()
    for column in grid.T:
        column[0].sharex(column[1])
        for ax in column[:-1]:
            ax.tick_params(labelbottom=False)
    figure.suptitle(title)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
