"""Phrases that the messages about a user's file share."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppnw_lib.errors import DataError, first_few


def option(name: str) -> str:
    """An option in both spellings, since a message reaches the command line and Python alike.

    >>> option("user")
    '--user (user= in Python)'
    """
    return f"--{name.replace('_', '-')} ({name}= in Python)"


def without(role: str) -> str:
    return f"--no-{role} ({role}=False in Python)"


def for_command_line(message: object) -> str:
    """A message without the Python spellings of its options."""
    return re.sub(r" \([\w= ]+ in Python\)", "", str(message))


def counted(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def at_rows(labels: Sequence[object]) -> str:
    return f"{'row' if len(labels) == 1 else 'rows'} {first_few(labels)}"


def refuse_cells(column: pd.Series, bad: np.ndarray, problem: str, advice: str) -> None:
    """If any cell is bad, raise an error that names the first and its row."""
    if bad.any():
        first, others = column[bad].head(1), bad.sum() - 1
        more = f" ({counted(others, 'more row')} like it)" if others else ""
        raise DataError(f"Row {first.index[0]} has {first.tolist()[0]!r}, {problem}{more}. {advice}")
