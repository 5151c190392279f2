"""What the commands read: the export, the table of items, and the model's settings."""

import argparse
import sys
import warnings
from typing import Any

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.reading import read_attributes, read_interactions, read_newer
from ppnw_lib.data.wording import for_command_line
from ppnw_lib.discovery.cli.arguments import READING, TUNING, given
from ppnw_lib.discovery.novel import NovelRecommender
from ppnw_lib.errors import DataWarning


def progress(step: str) -> None:
    print(f"{step} ...", file=sys.stderr)


def input_files(options: argparse.Namespace, *names: str) -> dict[str, str | None]:
    """The files that no output may overwrite, by what a message calls them."""
    return {"the input": options.file} | {f"the --{name} file": getattr(options, name) for name in ("items", *names)}


def new_model(options: argparse.Namespace) -> NovelRecommender:
    return NovelRecommender(allow_seen=options.allow_seen, progress=sys.stderr.isatty(), **given(options, TUNING))


def read_export(options: argparse.Namespace, trained_on: Interactions | None = None) -> Interactions:
    """Read the file and print what was made of it. For a saved model, a like means what it meant in training."""
    progress(f"Reading {options.file}")
    reading = given(options, READING)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The summary says the same.
        if trained_on is None:
            data = read_interactions(options.file, **reading)
        else:
            data = read_newer(options.file, trained_on, **reading)
    print(for_command_line(data.summary()))
    return data


def read_items(options: argparse.Namespace, data: Interactions) -> Any:
    """The frame of ``--items``, or no frames."""
    if options.items is None:
        return ()
    table = read_attributes(options.items, **given(options, READING))
    data.items.require_match(table["item_id"], options.items)
    described = data.items.text.isin(table["item_id"].astype("str")).sum()
    print(f"Attributes of {described:,} of {data.n_items:,} items: {', '.join(table.columns.drop('item_id'))}.")
    return table
