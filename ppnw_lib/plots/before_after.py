"""What more novelty does to the lists: over all users as a figure, and for a few of them as tables."""

from collections.abc import Mapping
from html import escape
from itertools import zip_longest

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.wording import counted
from ppnw_lib.plots.theme import BLUE, GREY, ORANGE, panels
from ppnw_lib.weights import Novelty

_BAND_EDGES = (0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.2, 1)
_TASTES = {"mainstream": 0.1, "middling": 0.5, "niche": 0.9}
_MOST_ROWS = 20


def plot_exposure(data: Interactions, before: pd.DataFrame, after: pd.DataFrame) -> Figure:
    """The share of likes, and of both sets of lists, that goes to each band of popularity."""
    rank = np.argsort(np.argsort(-Novelty.of(data).popularity, kind="stable"))
    edges = np.unique(np.ceil(np.array(_BAND_EDGES) * data.n_items).astype(int))
    groups = {
        "What users liked": (data.item_idx[data.positive], GREY),
        "Most accurate lists": (data.items.find(before["item_id"]), BLUE),
        "Novel lists": (data.items.find(after["item_id"]), ORANGE),
    }
    figure, (ax,) = panels(width=8.4, height=2.9)
    places = np.arange(len(edges) - 1)
    for offset, (label, (item_idx, colour)) in enumerate(groups.items(), -1):
        shares = np.histogram(rank[item_idx], edges - 0.5)[0] / max(len(item_idx), 1)
        ax.bar(places + 0.27 * offset, shares, 0.27, color=colour, label=label)
    spans = zip(edges[:-1] + 1, edges[1:], strict=True)
    ax.set_xticks(places, [f"{first:,}" if first == last else f"{first:,}–{last:,}" for first, last in spans])
    ax.set(xlabel="Items, by rank in popularity", ylabel="Share of likes, or of list slots")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside upper center", ncols=len(groups))
    return figure


def example_users(data: Interactions, before: pd.DataFrame, after: pd.DataFrame, titles: Mapping[str, str]) -> str:
    """HTML tables for users of low, middling and high taste for novelty. Ids and titles are escaped."""
    novelty, served = Novelty.of(data), np.unique(data.users.find(after["user_id"]))
    likes = np.bincount(data.item_idx[data.positive], minlength=data.n_items)
    by_taste = served[np.argsort(novelty.taste[served], kind="stable")]
    chosen = {by_taste[int(quantile * len(by_taste))]: taste for taste, quantile in _TASTES.items() if len(by_taste)}

    def cell(item: int | None, *, is_new: bool = False) -> str:
        if item is None:
            return '<td style="text-align: left"></td>'
        name = data.items.text[item]
        text = f'{escape(titles.get(name, name))} <span style="color: #777">({likes[item]:,})</span>'
        return f'<td style="text-align: left; overflow-wrap: anywhere">{f"<b>{text}</b>" if is_new else text}</td>'

    tables = []
    for user, taste in chosen.items():
        old, new = (
            data.items.find(lists["item_id"][data.users.find(lists["user_id"]) == user])[:_MOST_ROWS]
            for lists in (before, after)
        )
        liked = np.flatnonzero((data.user_idx == user) & data.positive)
        if data.timestamp is not None:
            liked = liked[np.argsort(data.timestamp[liked], kind="stable")[::-1]]
        headings = ("Liked" if data.timestamp is None else "Liked lately", "Most accurate list", "Novel list")
        rows = ["".join(f'<th style="text-align: left">{heading}</th>' for heading in headings)] + [
            cell(own) + cell(was) + cell(now, is_new=now not in old)
            for own, was, now in zip_longest(data.item_idx[liked[: len(new)]], old, new)
        ]
        tables.append(
            f"<h3>User {escape(data.users.text[user])}: {taste} taste, {counted(len(liked), 'like')}</h3>\n"
            f'<table style="width: 100%; table-layout: fixed"><tr>{"</tr><tr>".join(rows)}</tr></table>'
        )
    # These classes keep Jupyter from typesetting a title that holds dollar signs.
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(tables) + "\n</div>"
