"""The files that come with an export: lists of users or items, and tables that describe the items."""

from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from ppnw_lib.data.ids import Ids, blank_cells
from ppnw_lib.data.reading.columns import Columns, listed
from ppnw_lib.data.reading.formats.opening import naming_errors, open_table
from ppnw_lib.data.reading.formats.table import EmptyFileError, Table
from ppnw_lib.data.reading.names import USUAL, candidates, matching, named
from ppnw_lib.data.reading.options import Options
from ppnw_lib.data.reading.rows import report_guessed_encoding
from ppnw_lib.data.wording import at_rows
from ppnw_lib.errors import DataError


def read_ids(path: Any, role: Literal["user", "item"], **options: Any) -> pd.DataFrame:
    """A file of ids, one a line or in a named column, as ``user_id`` or ``item_id``. Items may come with users.

    Takes the options that the export was read with, whose column names are tried before the usual ones.
    """
    with naming_errors(path):
        try:
            table, groups = _open(path, role, options)
        except EmptyFileError:
            return pd.DataFrame({f"{role}_id": []})
        if role not in groups:
            if groups or len(table.names) > 1:
                raise DataError(f"Expected one {role} id a line, or a column {role}_id; got {listed(table.names)}.")
            table, groups = open_table(path, Options(header=(role,), encoding=options.get("encoding"))), {role: [[0]]}
        ids = _ids(table, groups)[0]
        blank = blank_cells(ids)
        if half_filled := ids.index[blank.any(axis=1) & ~blank.all(axis=1)].tolist():
            raise DataError(
                f"A user or an item is blank in {at_rows(half_filled)}. For items that hold for everyone, "
                "give a file without a user column."
            )
    return ids[~blank.any(axis=1)]


def read_attributes(path: Any, **options: Any) -> pd.DataFrame:
    """A table that describes items, as ``item_id``, ``title`` if it has one, and its other columns.

    Takes the options that the export was read with, whose column names are tried before the usual ones.
    """
    with naming_errors(path):
        table, groups = _open(path, "item", options)
        names = table.names
        if not named(options.get("item") or "", names) and not matching(USUAL["item"][0], names):
            groups["item"] = [named("id", names)] if named("id", names) else groups.get("item", [])
        if not groups["item"]:
            raise DataError(f"Expected a column item_id, or one named as in the export; got {listed(names)}.")
        ids, columns = _ids(table, {"item": groups["item"]})
    others = [place for place, name in enumerate(names) if name and [place] != columns.used["item"]]
    usual = (matching(pattern, names) for pattern in (*USUAL["title"][:2], "name", USUAL["title"][2]))
    titles = [
        place for group in (named(options.get("title") or "", names), *usual) for place in group if place in others
    ]
    renamed = {place: names[place] for place in others if names[place] not in ("item_id", "title")}
    if titles and options.get("title") is not False:
        renamed[titles[0]] = "title"
    return ids.assign(**{name: columns.cells[place].array for place, name in renamed.items()})[
        ~blank_cells(ids)["item_id"]
    ]


def _open(path: Any, role: str, options: dict[str, Any]) -> tuple[Table, dict[str, list[list[int]]]]:
    """The file's table, and in it the candidates for the role and for users, as far as there are any."""
    usual = Options(encoding=options.get("encoding"))
    given = Options(options.get("user"), options.get("item"), encoding=usual.encoding)
    table = open_table(path, given)
    if not candidates(role, table.names, given):
        table = open_table(path, usual)
    if len(table.names) == 1 and options.get("sep"):
        table = open_table(path, replace(given, sep=options["sep"]))
    groups = {
        kind: candidates(kind, table.names, given) or candidates(kind, table.names, usual) for kind in ("user", role)
    }
    return table, {kind: found for kind, found in groups.items() if found}


def _ids(table: Table, groups: dict[str, list[list[int]]]) -> tuple[pd.DataFrame, Columns]:
    columns = Columns(table.names, table.load(list(range(len(table.names)))), {})
    ids = pd.DataFrame({f"{role}_id": columns.choose(role, found) for role, found in groups.items()})
    report_guessed_encoding(table, *(Ids.encode(column, "")[0] for _, column in ids.items() if table.guessed_encoding))
    return ids, columns
