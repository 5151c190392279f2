"""The options of ``read_interactions``, checked once and passed around together."""

from dataclasses import dataclass, fields
from typing import Literal

from ppnw_lib.settings import checked

#: A column's name. None looks for the usual names, and False asks for no such column.
Column = str | Literal[False] | None
Decimal = Literal[".", ","] | None


@dataclass
class Options:
    user: str | None = None
    item: str | None = None
    rating: Column = None
    timestamp: Column = None
    title: Column = None
    like: tuple[str, ...] | None = None
    min_rating: float | None = None
    day_first: bool | None = None
    decimal: Decimal = None
    header: tuple[str, ...] | None = None
    sep: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.like, str):
            self.like = (self.like,)
        for field in fields(self):
            if (value := getattr(self, field.name)) is not None:
                setattr(self, field.name, checked(field.name, value, field.type))
