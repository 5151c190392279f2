"""``ppnw recommend``: an export in, lists out. Whatever can fail early is checked before training."""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd

import ppnw_lib as ppnw
from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.reading import read_ids
from ppnw_lib.data.wording import counted
from ppnw_lib.data.writing import require_format, write_lists
from ppnw_lib.discovery.cli.arguments import READING, given
from ppnw_lib.discovery.cli.inputs import input_files, new_model, progress, read_export, read_items
from ppnw_lib.discovery.cli.paths import checked_output
from ppnw_lib.discovery.cli.reuse import brought_up_to_date, typed_like
from ppnw_lib.discovery.report.delivered import contents
from ppnw_lib.discovery.report.page import as_report
from ppnw_lib.errors import DataError, DataWarning, first_few
from ppnw_lib.files import write_text
from ppnw_lib.settings import Count, checked


def run(options: argparse.Namespace) -> None:
    inputs = input_files(options, "users", "allow", "block")
    models = {"the model": options.model, "the saved model": options.save_model}
    output = checked_output(options.output, inputs | models)
    require_format(output)
    # A weekly job may save over the model that it reads.
    model_file = None if options.save_model is None else checked_output(options.save_model, inputs)
    others = inputs | models | {"the lists": options.output}
    report = None if options.report is None else checked_output(options.report, others, [".html", ".htm"])

    is_reused = options.model is not None
    model: Any = ppnw.load(options.model) if is_reused else new_model(options)
    k = checked("--k", getattr(model, "k", 10) if options.k is None else options.k, Count)
    if (options.most_accurate or report) and not isinstance(model, ppnw.NovelRecommender):
        asked = "--report" if report else "--most-accurate"
        raise ValueError(f"{asked} needs a model with a budget, which {type(model).__name__} has not.")
    data = read_export(options, model.train if is_reused else None)
    history = None
    if is_reused:
        model, history = brought_up_to_date(model, data, options)
    else:
        model = model.but(attributes=read_items(options, data))
    items = model.train.items if is_reused else data.items
    serving = _serving(options, items)
    users = Ids.encode(serving["users"], "user")[0] if "users" in serving else data.users
    serving.setdefault("users", users.values)
    _warn_of_unknown(users, [data, model.train] if is_reused else [data])
    require_format(output, len(users) * min(k, len(items)), [users.text, items.text])

    if not is_reused:
        progress("Training")
        model.fit(data)
    progress("Making the lists")
    served: Any = model.most_accurate() if options.most_accurate else model
    if model_file:
        model.save(model_file)
        print(f"Saved the model to {options.save_model}.")
    lists = served.recommend(k=k, history=history, **serving)
    if lists.empty:
        raise DataError("No user has an item left to recommend, so nothing was written. See --allow-seen.")
    if is_reused:
        lists = typed_like(data, lists)
    escaped = write_lists(lists, output)
    for line in [*_cost(model, options), _contents(model, lists), *_shortfalls(lists, len(users), k), *escaped]:
        print(line)
    print(f"Wrote {counted(len(lists), 'row')} for {counted(lists['user_id'].nunique(), 'user')} to {options.output}.")
    if report:
        progress("Making the report")
        serving |= {"k": k, "history": history, "is_control": options.most_accurate}
        write_text(report, as_report(model, lists, data, options.file, **serving))
        print(f"Wrote the report to {options.report}.")


def _serving(options: argparse.Namespace, items: Ids) -> dict[str, Any]:
    """The arguments of ``recommend`` that say whom to serve, and with what."""
    serving: dict[str, Any] = {"allow_seen": options.allow_seen or None}
    reading = given(options, READING)
    if options.users is not None:
        serving |= {"users": read_ids(options.users, "user", **reading)["user_id"], "fallback": True}
        if serving["users"].empty:
            raise DataError(f"{options.users} names no user.")
    for name in given(options, ["allow", "block"]):
        path = getattr(options, name)
        serving[name] = rows = read_ids(path, "item", **reading)
        items.require_match(rows["item_id"], path, may_all_be_new=True)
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
    if options.model or options.allow or options.block:
        items = "items, repeats included" if model.allow_seen else "unseen items"
        lines.append(f"Those figures are from training, for unrestricted lists of {model.k} {items}.")
    if options.most_accurate:
        lines.append("The lists written are the most accurate ones: no budget was spent.")
    return lines


def _contents(model: Any, lists: pd.DataFrame) -> str:
    found = contents(model, lists)
    return (
        f"The lists written hold {counted(int(found['different']), 'different item')} of {model.train.n_items:,}, "
        f"with a little-known one in {found['little_known']:.1%} of their places."
    )


def _shortfalls(lists: pd.DataFrame, n_users: int, k: int) -> list[str]:
    lines = []
    if short := n_users - np.count_nonzero(lists["rank"] == k):
        lines.append(f"Too few eligible items left {counted(short, 'user')} with fewer than {k}.")
    if "source" in lists and (cold := lists.loc[lists["source"] == "most popular", "user_id"].nunique()):
        lines.append(
            f"Gave the most popular items to {counted(cold, 'user')} for want of evidence; see the source column."
        )
    return lines
