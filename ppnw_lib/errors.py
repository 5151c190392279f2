"""The project's own exception and warning types."""

from collections.abc import Sequence


class DataError(ValueError):
    """The data, or a file that should hold it, cannot be used as given."""


class DataWarning(UserWarning):
    """The data was usable, but part of it was left out."""


class NotFittedError(RuntimeError):
    """A model or weighting was used before ``fit``."""


def first_few(values: Sequence[object], most: int = 5) -> str:
    """Name the first few offenders in a message.

    >>> first_few(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    named = ", ".join(repr(value) for value in values[:most])
    return named if len(values) <= most else f"{named} and {len(values) - most:,} more"
