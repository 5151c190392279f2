"""Serving a newer export from a saved model."""

from contextlib import suppress

import numpy as np
import pandas as pd

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.wording import counted
from ppnw_lib.errors import DataError


def what_is_new(data: Interactions, trained_on: Interactions) -> str:
    """A sentence that counts the new users and items. A file of only new items is an error."""
    new_users, new_items = (
        np.count_nonzero(known.find(ids.values) == UNKNOWN)
        for known, ids in ((trained_on.users, data.users), (trained_on.items, data.items))
    )
    if new_items == data.n_items:
        raise DataError(
            f"The model knows none of the file's items: its ids are like {trained_on.items.text[0]!r}, and the file's "
            f"like {data.items.text[0]!r}. Check --item, or train a new model."
        )
    advice = " New items are recommended only after training again." if new_items else ""
    return f"New to the model: {counted(new_users, 'user')} and {counted(new_items, 'item')}.{advice}"


def typed_like(data: Interactions, lists: pd.DataFrame) -> pd.DataFrame:
    """Give the ids this file's types, where that changes none, so that the lists join back to it."""
    for name, ids in (("user_id", data.users), ("item_id", data.items)):
        text = lists[name].astype("str")
        with suppress(ValueError, OverflowError):
            typed = text if ids.values.dtype == object else text.astype(ids.values.dtype)
            lists = lists.assign(**{name: typed}) if typed.astype("str").equals(text) else lists
    return lists
