"""The largest data that the library takes on."""

from ppnw_lib.errors import DataError
from ppnw_lib.memory import available_bytes

LIMITS = {"row": 50_000_000, "user": 5_000_000, "item": 2_000_000}
# The least that reading takes: two columns of short ids. Ratings, times and long ids take up to three times this.
_BYTES_PER_ROW = 80


def require_within_limit(kind: str, count: int) -> None:
    if count > LIMITS[kind]:
        raise DataError(
            f"The data has more than {LIMITS[kind]:,} {kind}s, which is the limit. "
            f"Export a shorter period, or only the more active {'items' if kind == 'item' else 'users'}."
        )


def require_room(n_rows: int) -> None:
    """Refuse a file that is past the limit, or cannot fit."""
    require_within_limit("row", n_rows)
    require_memory(f"Reading {n_rows:,} rows", n_rows * _BYTES_PER_ROW)


def require_memory(work: str, least_bytes: int) -> None:
    """Refuse work that cannot fit: the system would kill the process without a word."""
    if least_bytes > (free := available_bytes()):
        raise DataError(
            f"{work} takes at least {least_bytes / 2**30:.1f} GB of memory, "
            f"and {free / 2**30:.1f} GB is free. Export a shorter period, or use a larger machine."
        )
