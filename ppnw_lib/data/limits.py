"""The largest data that the library takes on."""

from ppnw_lib.errors import DataError

LIMITS = {"row": 200_000_000, "user": 20_000_000, "item": 10_000_000}


def require_within_limit(kind: str, count: int) -> None:
    if count > LIMITS[kind]:
        raise DataError(
            f"The data has more than {LIMITS[kind]:,} {kind}s, which is the limit. "
            f"Export a shorter period, or only the more active {'items' if kind == 'item' else 'users'}."
        )
