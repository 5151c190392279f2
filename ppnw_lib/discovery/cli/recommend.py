"""``ppnw recommend``: an export in, lists out. Whatever can fail early is checked before training."""

import argparse
import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd

import ppnw_lib as ppnw
from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.reading import read_ids, read_interactions
from ppnw_lib.data.wording import counted
from ppnw_lib.data.writing import require_format, write_lists
from ppnw_lib.discovery.cli.arguments import READING, TUNING, given
from ppnw_lib.discovery.cli.paths import checked_output
from ppnw_lib.discovery.cli.reuse import typed_like, what_is_new
from ppnw_lib.errors import DataError, DataWarning, first_few
from ppnw_lib.settings import Count, checked


def recommend(options: argparse.Namespace) -> None:
    inputs = {"the input": options.file, "the model": options.model}
    inputs |= {f"the --{name} file": getattr(options, name) for name in ("users", "allow", "block")}
    output = checked_output(options.output, inputs | {"the saved model": options.save_model})
    require_format(output)
    model_file = None if options.save_model is None else checked_output(options.save_model, inputs)

    is_reused = options.model is not None
    model = ppnw.load(options.model) if is_reused else ppnw.NovelRecommender(**given(options, TUNING))
    k = checked("--k", getattr(model, "k", 10) if options.k is None else options.k, Count)
    _progress(f"Reading {options.file}")
    data = _read(options, model.train if is_reused else None)
    print(data.summary())
    items = model.train.items if is_reused else data.items
    if is_reused:
        print(what_is_new(data, model.train))
    serving = _serving(options, items)
    users = Ids.encode(serving["users"], "user")[0] if "users" in serving else data.users
    _warn_of_unknown(users, [data, model.train] if is_reused else [data])
    require_format(output, len(users) * min(k, len(items)), [users.text, items.text])

    if not is_reused:
        _progress("Training")
        model.fit(data)
    if model_file:
        model.save(model_file)
        print(f"Saved the model to {options.save_model}.")
    _progress("Making the lists")
    lists = model.recommend(k=k, history=data if is_reused else None, **serving)
    if lists.empty:
        raise DataError("No user has an item left to recommend, so nothing was written. See --allow-seen.")
    if is_reused:
        lists = typed_like(data, lists)
    write_lists(lists, output)
    for line in _cost(model, options) + _shortfalls(lists, len(users), k):
        print(line)
    print(f"Wrote {counted(len(lists), 'row')} for {counted(lists['user_id'].nunique(), 'user')} to {options.output}.")


def _progress(step: str) -> None:
    print(f"{step} ...", file=sys.stderr)


def _read(options: argparse.Namespace, trained_on: Interactions | None) -> Interactions:
    """Read the export. For a saved model, a like must mean what it meant in training."""
    reading = given(options, READING)
    if trained_on is not None and options.rating is not False:
        reading.setdefault("min_rating", trained_on.min_rating)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The summary says the same.
        data = read_interactions(options.file, **reading)
    if trained_on is not None and not trained_on.positive.all() and data.rating is None and options.rating is None:
        raise DataError(
            f"Not every row was a like when the model was trained, but {options.file} has no column of ratings. "
            "Name it with --rating, or pass --no-rating if every row is a like."
        )
    return data


def _serving(options: argparse.Namespace, items: Ids) -> dict[str, Any]:
    """The arguments of ``recommend`` that say whom to serve, and with what."""
    serving: dict[str, Any] = {"allow_seen": options.allow_seen}
    reading = given(options, READING)
    if options.users is not None:
        serving |= {"users": read_ids(options.users, "user", **reading)["user_id"], "fallback": True}
        if serving["users"].empty:
            raise DataError(f"{options.users} names no user.")
    for name in given(options, ["allow", "block"]):
        path = getattr(options, name)
        serving[name] = rows = read_ids(path, "item", **reading)
        known = np.count_nonzero(items.find(rows["item_id"]) != UNKNOWN)
        if name == "allow" and not known:
            raise DataError(
                f"{path} allows no item that is in the training data, whose ids are like {items.text[0]!r}."
            )
        what = counted(known, "pair") + " of user and item" if "user_id" in rows else counted(known, "item")
        print(f"{name.capitalize()}ed: {what}.")
    return serving


def _warn_of_unknown(users: Ids, sources: list[Interactions]) -> None:
    """Ids that lost their leading zeros would otherwise pass for users who have liked nothing."""
    unknown = np.all([data.users.find(users.values) == UNKNOWN for data in sources], axis=0)
    if unknown.any():
        warnings.warn(
            f"The data has no row for {counted(unknown.sum(), 'user')} in --users: "
            f"{first_few(users.text[unknown].tolist())}. Its ids are like {sources[0].users.text[0]!r}.",
            DataWarning,
            stacklevel=2,
        )


def _cost(model: Any, options: argparse.Namespace) -> list[str]:
    if not isinstance(model, ppnw.NovelRecommender):
        return []
    lines = [model.summary()]
    if options.model or options.allow or options.block or options.allow_seen:
        lines.append(f"These figures are from training, for unrestricted lists of {model.k} unseen items.")
    return lines


def _shortfalls(lists: pd.DataFrame, n_users: int, k: int) -> list[str]:
    lines = []
    if short := n_users - np.count_nonzero(lists["rank"] == k):
        lines.append(f"Too few eligible items left {counted(short, 'user')} with fewer than {k}.")
    if "source" in lists and (cold := lists.loc[lists["source"] == "most popular", "user_id"].nunique()):
        lines.append(
            f"Gave the most popular items to {counted(cold, 'user')} with no liked item; see the source column."
        )
    return lines
