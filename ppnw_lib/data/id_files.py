"""Reading a file that lists users, items, or pairs of them."""

from typing import Any, Literal

import pandas as pd

from ppnw_lib.data.columns import Columns
from ppnw_lib.data.formats.opening import naming_errors, open_table
from ppnw_lib.data.formats.table import EmptyFileError, Table
from ppnw_lib.data.ids import blank_cells
from ppnw_lib.data.wording import at_rows
from ppnw_lib.errors import DataError, first_few
from ppnw_lib.files import PathLike


def read_ids(path: PathLike, role: Literal["user", "item"], **options: Any) -> pd.DataFrame:
    """A file of ids, one a line or in a named column, as ``user_id`` or ``item_id``. Items may come with users.

    Column names among ``read_interactions``'s options are tried before the usual ones.
    """
    given = Columns(options.get("user"), options.get("item"))
    with naming_errors(path):
        try:
            table, places = _id_columns(path, role, given, options.get("encoding"))
        except EmptyFileError:
            return pd.DataFrame({f"{role}_id": []})
        loaded = table.load(sorted(places.values()))
        cells = pd.DataFrame({f"{kind}_id": loaded[place] for kind, place in places.items()})
        blank = blank_cells(cells)
        if half_filled := cells.index[blank.any(axis=1) & ~blank.all(axis=1)].tolist():
            raise DataError(
                f"A user or an item is blank in {at_rows(half_filled)}. For items that hold for everyone, "
                "give a file without a user column."
            )
    return cells[~blank.any(axis=1)]


def _id_columns(path: PathLike, role: str, given: Columns, encoding: str | None) -> tuple[Table, dict[str, int]]:
    """The file's table, and in it the place of the role's column and of any user column."""
    usual = Columns()
    table = open_table(path, given, encoding=encoding)
    if not given.has(role, table.names):
        table = open_table(path, usual, encoding=encoding)
    places = {}
    for kind in ("user", role):
        columns = given if given.has(kind, table.names) else usual
        if columns.has(kind, table.names):
            places[kind] = columns.id_column(kind, table.names)
    if role in places:
        return table, places
    if places or len(table.names) > 1:
        raise DataError(f"Expected one {role} id a line, or a column {role}_id; got {first_few(table.names)}.")
    return open_table(path, usual, header=[role], encoding=encoding), {role: 0}
