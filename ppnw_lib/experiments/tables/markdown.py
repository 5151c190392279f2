"""Tables as Markdown, in which users' text stays text."""

import html
import re

import pandas as pd

from ppnw_lib.experiments.tables.layout import is_numeric, parts_of


def as_markdown(table: pd.DataFrame, caption: str) -> str:
    """A table too long or wide for a page is written in parts."""
    blocks = [escape(caption)]
    for dataset, part in parts_of(table):
        sides = ["right" if is_numeric(part[name]) else "left" for name in part]
        cells = part.map(lambda text: re.sub(" (?=[±(])", "\N{NO-BREAK SPACE}", escape(text))).rename(columns=escape)
        blocks += [f"**{escape(dataset)}**"] if dataset else []
        blocks.append(cells.to_markdown(index=False, disable_numparse=True, colalign=sides if len(part) else None))
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    # An underscore inside a word is plain text already.
    return re.sub(r"([\\`*\[\]|$~]|\b_|_\b)", r"\\\1", html.escape(text, quote=False)).replace("\n", " ")
