"""From an export's cells to ``Interactions``, with a sentence for everything that was left out or changed."""

import re
import warnings
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ppnw_lib.data.events import Log
from ppnw_lib.data.ids import UNKNOWN, Ids, blank_cells
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.reading.columns import (
    Columns,
    clock_columns,
    holds_dates,
    listed,
    may_hold_dates,
    plain_columns,
    required,
)
from ppnw_lib.data.reading.formats.opening import naming_errors, open_table
from ppnw_lib.data.reading.formats.table import Table
from ppnw_lib.data.reading.kinds import kind_candidates, read_kinds, require_liked_kinds
from ppnw_lib.data.reading.likes import number_candidates, read_numbers, refuse_unrated_marks, require_feedback
from ppnw_lib.data.reading.names import ID_ROLES, name_key
from ppnw_lib.data.reading.options import Options
from ppnw_lib.data.reading.times import parse_times
from ppnw_lib.data.wording import at_rows, counted, option, without
from ppnw_lib.errors import DataError, DataWarning, first_few

_TOTALS = ("total", "totals", "grand total", "sum")


def read_rows(
    source: Any, options: Options, train: Interactions | None = None, *, needs_feedback: bool = False
) -> Interactions:
    """Read an export. With ``train``, likes are chosen as they were there, unless the options say otherwise.

    ``needs_feedback`` refuses an export that lacks the column by which they were chosen.
    """
    asked = options
    if train is not None and options.rating is not False:
        min_rating = train.min_rating if options.min_rating is None else options.min_rating
        options = replace(options, min_rating=min_rating, like=options.like or train.like)
    with naming_errors(source):
        table = open_table(source, options)
        found = _candidates(table, options)
        columns = Columns(table.names, table.load(sorted(set(chain(*chain(*found.values()))))), {})
        users, items, user_idx, item_idx, account = _read_ids(columns, found)
        account += report_guessed_encoding(table, users, items)

        kinds, kinds_counted = read_kinds(columns, found["kinds"][0], options.like)
        require_liked_kinds(columns, asked.like or ())
        log = read_numbers(columns, found["numbers"][0], options, kinds)
        if "rating" not in log and asked.min_rating is not None:
            raise DataError(
                f"Only ratings of {asked.min_rating:g} or more are to count as likes, but the data has no ratings. "
                f"Name them with {option('rating')} or, if every row is a like, pass {without('rating')} without a "
                "minimum."
            )
        if "rating" in log and options.min_rating is None and (train is None or train.rating is None):
            refuse_unrated_marks(log["rating"])
        if train is not None and needs_feedback:
            require_feedback(train, log, table.names, found["kinds"][0])

        log |= _read_times(columns, found, options)
        title_texts = _add_titles(log, columns, found["title"][0], options)
        account = _columns_used(table, columns.used, options) + account + kinds_counted
    del columns  # Frees the text, which takes several times the room of what was made of it.
    pa.default_memory_pool().release_unused()
    min_rating = options.min_rating if "rating" in log else None
    details = {"min_rating": min_rating, "like": options.like, "title_texts": title_texts}
    data = Interactions.from_rows(users, items, user_idx, item_idx, log, **details)
    return replace(data, account=(*account, *data.account))


def _candidates(table: Table, options: Options) -> dict[str, list[list[int]]]:
    """The columns that may play each role, by their names and first rows. Only those are loaded."""
    found = {role: required(role, table.names, options) for role in (*ID_ROLES, "timestamp")}
    rated = required("rating", table.names, options) if options.rating else []
    taken, plain = set(chain(*chain(*found.values()), *rated)), plain_columns(table)
    others = [place for place in plain if place not in taken]
    return found | {
        "title": [[place for place in chain(*required("title", table.names, options)) if place in plain]],
        "kinds": [kind_candidates(table, others, options)],
        "numbers": [number_candidates(table, others, options)],
        "dates": [[place for place in others if options.timestamp is None and holds_dates(table.head[place])]],
        "clocks": [clock_columns(table)],
    }


def report_guessed_encoding(table: Table, *ids: Ids) -> list[str]:
    """Nearly any bytes pass for the last encoding tried, so only a person can tell that the ids came out right."""
    unsure = [text for each in ids for text in each.text[~each.text.str.isascii()]] if table.guessed_encoding else []
    if not unsure:
        return []
    message = (
        f"The file is not all UTF-8, so it was read as {table.guessed_encoding}, which gives ids such as "
        f"{first_few(unsure, most=3)}. If those are garbled, name the encoding with {option('encoding')}."
    )
    warnings.warn(message, DataWarning, stacklevel=4)
    return [message]


def _read_ids(
    columns: Columns, groups: dict[str, list[list[int]]]
) -> tuple[Ids, Ids, np.ndarray, np.ndarray, list[str]]:
    """The ids and each row's indices. Rows that are remarks, or that lack an id, are dropped from the cells."""
    for role in ID_ROLES:
        columns.choose(role, groups[role])
    (user,), (item,) = columns.used["user"], columns.used["item"]
    if user == item:
        raise DataError(f"The column {columns.names[user]!r} cannot hold both the user and the item.")
    cells, account = _without_remarks(columns.cells, columns.names, [user, item])
    (users, user_idx), (items, item_idx) = Ids.encode(cells[user], "user"), Ids.encode(cells[item], "item")
    complete = (user_idx != UNKNOWN) & (item_idx != UNKNOWN)
    if not complete.any():
        raise DataError("There are no interactions: no row has both a user id and an item id.")
    account.append(f"Read {counted(len(cells), 'row')}.")
    if not complete.all():
        blank = blank_cells(cells[~complete])
        is_empty = blank.all(axis=1).to_numpy()
        account += [f"Skipped {counted(is_empty.sum(), 'empty row')}."] if is_empty.any() else []
        for role, lacks in (("user", blank[user].to_numpy() & ~is_empty), ("item", ~blank[user].to_numpy())):
            if labels := blank.index[lacks].tolist():
                account.append(f"Dropped {counted(len(labels), 'row')} with a blank {role} id ({at_rows(labels)}).")
                warnings.warn(account[-1], DataWarning, stacklevel=4)
        cells, user_idx, item_idx = cells[complete], user_idx[complete], item_idx[complete]
    columns.cells = cells
    return users, items, user_idx, item_idx, account


def _without_remarks(cells: pd.DataFrame, names: list[str], ids: list[int]) -> tuple[pd.DataFrame, list[str]]:
    """Drop the header where joined exports repeat it, a database's dashes under it, and a closing row of totals."""
    account = []
    if all(pd.api.types.is_string_dtype(cells[place].dtype) for place in ids):
        is_header = np.logical_and.reduce(
            [cells[place].isin([names[place], f"\ufeff{names[place]}"]).to_numpy() for place in ids]
        )
        if is_header.any():
            rows = cells.index[is_header].tolist()
            account.append(f"Left out {counted(len(rows), 'repeat')} of the header ({at_rows(rows)}).")
            cells = cells[~is_header]
        if len(cells) and all(re.fullmatch(r"\s*-{3,}\s*", str(cells[place].iloc[0])) for place in ids):
            account.append(f"Left out the dashes under the header, in row {cells.index[0]}.")
            cells = cells.iloc[1:]
    if 0 in ids and len(cells) > 1:
        label = cells[0].iloc[-1]
        if str(label).strip(" :").lower() in _TOTALS and (cells[0] == label).sum() == 1:
            account.append(f"Left out the totals in row {cells.index[-1]}.")
            cells = cells.iloc[:-1]
    return cells, account


def _read_times(columns: Columns, found: dict[str, list[list[int]]], options: Options) -> Log:
    """Dates under an unusual name are the last resort, unless they are a user's or an item's, such as a birthday."""
    groups, clocks = found["timestamp"], found["clocks"][0]
    if options.timestamp is None:
        groups = [[place for place in group if place not in clocks] for group in groups]
        groups.append([place for place in found["dates"][0] if not columns.describes(place)])
    if (cells := columns.choose("timestamp", groups)) is None:
        return {}
    date = columns.used["timestamp"][0]
    its_clock = name_key(columns.names[date]).replace("date", "time")
    for clock in [place for place in clocks if place != date and name_key(columns.names[place]) == its_clock][:1]:
        columns.used["timestamp"].append(clock)
        cells = cells.astype("str") + " " + columns.cells[clock].astype("str").fillna("")
    return {"timestamp": parse_times(cells, options.day_first, options.decimal)}


def _add_titles(log: Log, columns: Columns, places: list[int], options: Options) -> np.ndarray | None:
    """Return the distinct titles, and add to the log each row's position among them."""
    for place in places:
        if [place] == columns.used["item"] or not columns.filled(place):
            continue
        # Beside ratings, a title that differs from one row of an item to the next is that of a review.
        if options.title or "rating" not in columns.used or columns.agreement(place, "item")[0] >= 0.5:
            columns.used["title"] = [place]
            codes, distinct = pd.factorize(columns.cells[place])
            stripped = pd.Series(distinct).astype("str").str.strip()
            merged, texts = pd.factorize(stripped.where(stripped != ""))
            log["title"] = np.append(merged, -1).astype(np.int32)[codes]
            return np.asarray(texts, dtype=object)
    return None


def _columns_used(table: Table, used: dict[str, list[int]], options: Options) -> list[str]:
    names = table.names
    roles = ", ".join(f"{role} {' + '.join(repr(names[place]) for place in places)}" for role, places in used.items())
    unused = [place for place, name in enumerate(names) if name and place not in chain(*used.values())]
    lines = [f"Columns: {roles}."]
    if unused:
        lines[0] += f" Not used: {first_few([names[place] for place in unused], most=8)}."
    may_be_dates = plain_columns(table) if options.timestamp is None else []
    heads = {names[place]: table.head[place] for place in unused if place in may_be_dates}
    if dates := [name for name, head in heads.items() if holds_dates(head) or may_hold_dates(name, head)]:
        lines.append(f"The dates in {listed(dates)} were not used. If they date the rows, pass {option('timestamp')}.")
    may_be_signed = plain_columns(table) if options.rating is None and not used.keys() & {"rating", "quantity"} else []
    if signed := [names[place] for place in unused if place in may_be_signed and _has_few_negatives(table.head[place])]:
        lines.append(
            f"Rows count as likes although some are negative in {listed(signed)}. If those are returns or dislikes, "
            f"pass {option('rating')}."
        )
    return lines


def _has_few_negatives(cells: pd.Series) -> bool:
    """Returns are a minority, whereas half of all hashed ids are negative."""
    return 0 < cells.astype("str").str.fullmatch(r"\s*-[\d.,]{1,9}\s*").mean() < 0.4
