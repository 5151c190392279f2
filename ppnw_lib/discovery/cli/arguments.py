"""The options that the commands share. Only argparse loads, so help is instant."""

import argparse
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

#: The keywords of ``read_interactions``, and of ``NovelRecommender``.
READING = (
    *("user", "item", "rating", "timestamp", "title", "like", "min_rating"),
    *("day_first", "decimal", "header", "sep", "sheet", "encoding"),
)
TUNING = ("k", "max_accuracy_loss", "objective", "horizon", "seed")


def add_reading(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    off: dict[str, Any] = {"action": "store_const", "const": False}
    add("--user", metavar="COLUMN", help="the users' column, if its name is unusual")
    add("--item", metavar="COLUMN", help="the items' column")
    add("--rating", metavar="COLUMN", help="ratings or a 0/1 flag; 0 or less is not a like")
    add("--no-rating", dest="rating", **off, help="take every row as a like")
    add("--like", type=_names, metavar="KINDS", help="the kinds of event that are likes, such as purchase,cart")
    add("--min-rating", type=float, metavar="NUMBER", help="lower ratings count as seen, but not as liked")
    add("--timestamp", metavar="COLUMN", help="dates or epoch times")
    add("--no-timestamp", dest="timestamp", **off, help="ignore times")
    add("--title", metavar="COLUMN", help="the items' names or descriptions")
    add("--no-title", dest="title", **off, help="ignore titles")
    add("--day-first", action="store_const", const=True, help="01/02/2024 is 1 February")
    add("--month-first", dest="day_first", **off, help="01/02/2024 is 2 January")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", type=_names, metavar="NAMES", help="for a file without one, such as user,item,rating")
    add("--sep", metavar="TEXT", help="what separates the cells, if it is unusual")
    add("--sheet", metavar="NAME", help="the Excel sheet")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")


def add_tuning(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--k", type=int, help="items in each list (default: 10)")
    add("--max-accuracy-loss", type=_share, metavar="SHARE", help="of NDCG@k, as 0.05 or 5%% (default: 0.02)")
    add("--objective", choices=["discovery", "novelty", "long_tail"], help="what to raise (default: discovery)")
    add("--horizon", metavar="LENGTH", help="how long the lists will be shown, such as 14d (default: from the data)")
    add("--items", metavar="TABLE", help="a file of the items' titles and attributes")
    add("--allow-seen", action="store_true", help="train, budget and list for repeat purchases too")
    add("--seed", type=int, help="the same seed gives the same lists (default: 0)")


def given(options: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    """The options that were set, so that the library's defaults hold for the rest."""
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def at_least(least: int) -> Callable[[str], int]:
    """The type of an option that takes a whole number."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number of {least} or more, got {text!r}")
        return int(text)

    return parse


def iso_date(text: str) -> datetime:
    """Only this form says whether the day or the month comes first."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a date such as 2024-03-31, got {text!r}") from None


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a share such as 0.02 or 2%, got {text!r}") from None
