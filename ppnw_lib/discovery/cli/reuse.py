"""Serving a newer export from a saved model."""

import argparse
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.wording import counted
from ppnw_lib.discovery.cli.inputs import progress, read_items
from ppnw_lib.discovery.selection import Selection


def brought_up_to_date(model: Any, data: Interactions, options: argparse.Namespace) -> tuple[Any, Interactions | None]:
    """The model to serve from, and the ``history`` to give it if it cannot take new rows in without training."""
    new_users, new_items = (
        counted(np.count_nonzero(known.find(ids.values) == UNKNOWN), ids.kind)
        for known, ids in ((model.train.users, data.users), (model.train.items, data.items))
    )
    print(f"New to the model: {new_users} and {new_items}.")
    absent = np.count_nonzero(data.users.find(model.train.users.values) == UNKNOWN)
    if absent and options.users is None:
        print(f"No list for {counted(absent, 'known user')} without a row in this file. To serve them, see --users.")
    if isinstance(getattr(model, "model_", None), Selection):
        progress("Bringing trends and histories up to date")
        return model.updated(data, read_items(options, data) if options.items else None), None
    if options.items or options.save_model:
        raise ValueError("This model cannot be brought up to date, so --items and --save-model do not apply to it.")
    print("This model takes new rows only as histories. Train a new one for trends and new items.")
    return model, data


def typed_like(data: Interactions, lists: pd.DataFrame) -> pd.DataFrame:
    """Give the ids this file's types, where that changes none, so that the lists join back to it."""
    for name, ids in (("user_id", data.users), ("item_id", data.items)):
        text = lists[name].astype("str")
        with suppress(ValueError, OverflowError):
            typed = text if ids.values.dtype == object else text.astype(ids.values.dtype)
            lists = lists.assign(**{name: typed}) if typed.astype("str").equals(text) else lists
    return lists
