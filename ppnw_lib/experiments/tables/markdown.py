"""Tables as Markdown, in which users' text stays text."""

import html
import re

import pandas as pd

from ppnw_lib.experiments.tables.layout import BESIDE, as_text, is_numeric, parts_of


def as_markdown(table: pd.DataFrame, caption: str) -> str:
    """A table too wide for a page is written in parts, each with the columns that name the rows."""

    def escape(text: str) -> str:
        # An underscore inside a word is plain text already.
        return re.sub(r"([\\`*\[\]|$~]|\b_|_\b)", r"\\\1", html.escape(text, quote=False)).replace("\n", " ")

    def written(part: pd.DataFrame) -> str:
        sides = ["right" if is_numeric(part[name]) else "left" for name in part]
        cells = part.map(lambda text: re.sub(" (?=[±(])", "\N{NO-BREAK SPACE}", escape(text)))
        # A browser would sooner wrap the labels than a long heading.
        cells = cells.rename(columns=lambda name: re.sub(BESIDE, r"<br>\1", escape(name)))
        return cells.to_markdown(index=False, disable_numparse=True, colalign=sides if len(part) else None)

    return "\n\n".join([escape(caption), *map(written, parts_of(as_text(table)))]) + "\n"
