"""Reading exports. These functions are the only door: nothing else imports the modules beside this one."""

from collections.abc import Sequence
from typing import Any

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.reading.options import Column, Decimal, Options
from ppnw_lib.data.reading.rows import read_rows
from ppnw_lib.data.reading.side_files import read_attributes, read_ids

__all__ = ["read_alike", "read_attributes", "read_ids", "read_interactions", "read_newer"]


def read_interactions(
    source: Any,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: Column = None,
    timestamp: Column = None,
    title: Column = None,
    like: str | Sequence[str] | None = None,
    min_rating: float | None = None,
    day_first: bool | None = None,
    decimal: Decimal = None,
    header: Sequence[str] | None = None,
    sep: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Interactions:
    """Read CSV, JSON Lines, Excel or Parquet, a folder of parts, or a pandas, polars or Arrow table.

    Ids stay exactly as given. The result's ``summary()`` says what was read, merged and dropped. Where the
    file leaves a doubt, a ``DataError`` names the option that settles it.

    Parameters
    ----------
    user, item, rating, timestamp, title
        Column names, needed only if they are unusual or several fit. False ignores times or titles;
        ``rating=False`` takes every row as a like.
    like
        The kinds of event that are likes, such as ``["purchase", "cart"]``.
    min_rating
        Rows rated lower count as seen, but not as liked.
    day_first, decimal
        Whether 01/02/2024 is in February, and the decimal mark. Needed only if no cell shows it.
    header, sep
        The column names of a file that has none, and the separator if it is unusual.
    sheet, encoding
        Needed only if several sheets fit, or the text is not UTF-8, UTF-16 or Windows-1252.

    Examples
    --------
    >>> import pandas as pd
    >>> export = pd.DataFrame({"Customer ID": ["007", "7", "7"], "sku": ["a", "a", "b"], "clicked": [1, 1, 0]})
    >>> read_interactions(export)
    Interactions(users=2, items=2, rows=3, positives=2)
    """
    options = {name: value for name, value in locals().items() if name != "source"}
    return read_rows(source, Options(**options))


def read_alike(source: Any, train: Interactions, **options: Any) -> Interactions:
    """``read_interactions``, in which a like means what it meant in ``train`` unless the options say otherwise."""
    return read_rows(source, Options(**options), train)


def read_newer(source: Any, train: Interactions, **options: Any) -> Interactions:
    """A later export for a trained model: read alike, and refused if its ids or columns do not fit the model's."""
    data = read_rows(source, Options(**options), train, needs_feedback=options.get("rating") is None)
    train.items.require_match(data.items.values, str(source))
    train.users.require_match(data.users.values, str(source), may_all_be_new=True)
    return data
