"""The picture of a table of runs."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ppnw_lib.experiments.tables.results import dataset_title
from ppnw_lib.plots.theme import COLOURS, panels

_MARKERS = "sD^v<>PX*hp"  # One more than there are colours, so that a pair repeats only after 110 methods.


def plot_tradeoff(table: pd.DataFrame, accuracy: str = "HR@10") -> Figure:
    """Each method's accuracy against its L_Tail, one panel for each dataset and model.

    A line joins our point to the paper's, where the table has that.
    """
    datasets, models = (list(table[name].unique()) for name in ("dataset", "model"))
    figure, axes = panels(len(datasets), len(models), width=max(2.7, 6.8 / len(datasets)))
    has_paper = "paper_hr" in table and table["paper_hr"].notna().any()
    styles: dict[str, dict[str, Any]] = {}
    unused = ({"color": colour, "marker": marker} for colour, marker in zip(cycle(COLOURS), cycle(_MARKERS)))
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
