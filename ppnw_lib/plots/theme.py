"""The one colour-blind-safe look of every figure."""

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.axis import XAxis, YAxis
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

COLOURS = sns.color_palette("colorblind")
BLUE, ORANGE, GREEN, RED, _, _, _, GREY, *_ = COLOURS


def panels(columns: int = 1, rows: int = 1, *, width: float = 2.7, height: float = 2.5) -> tuple[Figure, np.ndarray]:
    """A themed figure and its axes, as a flat array. The sizes are those of one panel, in inches.

    Up to about 8 inches in all, the text is still 7 points when the figure is printed across a page.
    """
    sns.set_theme(
        context="paper",
        style="ticks",
        palette=COLOURS,
        # Without math parsing, a title or id that holds $ or _ stays text. Write Greek letters as they are.
        rc={
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "text.parse_math": False,
            "pdf.fonttype": 42,
        },
    )
    figure, axes = plt.subplots(
        rows, columns, figsize=(columns * width, rows * height), layout="constrained", squeeze=False
    )
    return figure, axes.ravel()


def plain_log(axis: XAxis | YAxis) -> None:
    """Make an axis logarithmic, with ordinary numbers as labels; the default ones need math parsing."""
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(NullFormatter())
