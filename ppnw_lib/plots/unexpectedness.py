"""Pictures for the unexpectedness paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

from ppnw_lib.experiments.tables.folds import NAMES
from ppnw_lib.experiments.tables.results import dataset_title
from ppnw_lib.plots.theme import BLUE, COLOURS, GREEN, ORANGE, panels

_SPACES = {"latent": {"ls": "-", "marker": "o"}, "feature": {"ls": "--", "marker": "s", "mfc": "white"}}


def plot_hull(items: pd.DataFrame, alpha: float) -> Figure:
    """A ``UserHull`` result: the projected hull, and each item's rating against its true unexpectedness."""
    figure, (plane, utility) = panels(2, width=4, height=3.8)
    groups: list[tuple[str, pd.Series, dict[str, Any]]] = [
        ("other items (a sample)", ~items[["history", "base", "unexpected"]].any(axis=1), {"color": "0.75", "s": 3}),
        ("the user's items", items["history"], {"color": BLUE, "s": 18}),
        ("list by rating", items["base"], {"edgecolor": GREEN, "facecolor": "none", "marker": "s", "s": 48}),
        (f"list by utility, α = {alpha:g}", items["unexpected"], {"color": ORANGE, "marker": "^", "s": 22}),
    ]
    own = items.loc[items["history"], ["x", "y"]].to_numpy()
    # Joggling lets Qhull outline collinear points too.
    outline = own[ConvexHull(own, qhull_options="QJ").vertices] if len(own) > 2 else own
    plane.fill(*outline.T, color=BLUE, alpha=0.15, label="the user's hull, projected")
    for label, rows, style in groups:
        plane.scatter(items.loc[rows, "x"], items.loc[rows, "y"], label=label, **style)
        utility.scatter(items.loc[rows, "unexpectedness"], items.loc[rows, "rating"], **style)
    plane.set(xlabel="First principal component", ylabel="Second principal component", title="The latent space")

    if alpha < 1:
        cut = ((1 - alpha) * items["rating"] + alpha * items["unexpectedness"])[items["unexpected"]].min()
        ends = np.array([0, 1])
        utility.plot(ends, (cut - alpha * ends) / (1 - alpha), color=ORANGE, lw=0.8, label="least utility in the list")
    utility.set(xlabel="Unexpectedness, in all dimensions", ylabel="Estimated rating", title="The utility")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def plot_alpha(curves: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """Metrics against alpha for each base model, a row of panels for each dataset. Bands are ± one ``_sd``."""
    figure, rows = _panel_rows(curves, len(metrics))
    for axes, curve in rows:
        for ax, metric in zip(axes, metrics, strict=True):
            for colour, (model, line) in zip(COLOURS, curve.groupby("model", sort=False), strict=False):
                values = _in_units(line, metric)
                ax.plot(line["alpha"], values, color=colour, marker="o", ms=3, label=model)
                if f"{metric}_sd" in line:
                    spread = _in_units(line, f"{metric}_sd")
                    ax.fill_between(line["alpha"], values - spread, values + spread, color=colour, alpha=0.2, lw=0)
            ax.set(xlabel="α", ylabel=NAMES[metric])
    return _with_legend(figure)


def plot_spaces(curves: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """Recall against each metric as alpha grows, with the distance taken in the latent or the feature space."""
    figure, rows = _panel_rows(curves, len(metrics))
    colours = dict(zip(curves["model"].unique(), COLOURS, strict=False))
    for axes, curve in rows:
        for ax, metric in zip(axes, metrics, strict=True):
            for (model, space), line in curve.groupby(["model", "space"], sort=False):
                style = _SPACES[space] | {"color": colours[model], "ms": 3.5, "label": f"{model}, {space} space"}
                ax.plot(_in_units(line, metric), _in_units(line, "recall"), **style)
            ax.set(xlabel=NAMES[metric], ylabel=NAMES["recall"], ylim=(0, None))
    return _with_legend(figure)


def _panel_rows(curves: pd.DataFrame, columns: int) -> tuple[Figure, list[tuple[np.ndarray, pd.DataFrame]]]:
    datasets = curves.groupby(["dataset", "data"], sort=False)
    figure, axes = panels(columns, len(datasets), width=2.1, height=2.3)
    rows = list(zip(axes.reshape(-1, columns), datasets, strict=True))
    for row, (name, _) in rows:
        row[0].set_title(dataset_title(*name), loc="left")
    return figure, [(row, curve) for row, (_, curve) in rows]


def _in_units(line: pd.DataFrame, column: str) -> pd.Series:
    return line[column] * (100 if NAMES[column.removesuffix("_sd")].endswith("(%)") else 1)


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
