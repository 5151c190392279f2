"""Hyperparameters declared once, as annotated fields. Checks, ``repr``, specs and saving derive from them."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from functools import cache
from numbers import Integral, Real
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    Self,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)


@dataclasses.dataclass(frozen=True)
class Bound:
    """The values a number may take, and how to say so in an error."""

    holds: Callable[[Any], bool]
    wording: str


Count = Annotated[int, Bound(lambda value: value >= 1, "a whole number of 1 or more")]
Whole = Annotated[int, Bound(lambda value: value >= 0, "a whole number of 0 or more")]
Positive = Annotated[float, Bound(lambda value: value > 0, "a number above 0")]
NonNegative = Annotated[float, Bound(lambda value: value >= 0, "a number of 0 or more")]
Share = Annotated[float, Bound(lambda value: 0 <= value <= 1, "a number from 0 to 1")]

# These say where and how visibly something runs, not what it is, so specs and saved files leave them out.
RUNTIME_FIELDS = ("device", "progress")
#: The library's subclasses of ``Settings`` that have been imported, by name: all that a saved file may refer to.
LIBRARY_CLASSES: dict[str, type["Settings"]] = {}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Settings:
    """Base of everything configured by keywords. A subclass is a dataclass whose fields are checked.

    What ``fit`` learns goes in attributes that end in an underscore; those are saved with the fields.
    """

    #: The keywords that the caller passed, which tell a chosen value from an equal default.
    _named: tuple[str, ...]

    def __init_subclass__(cls) -> None:
        inherited: tuple[Any, ...] = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        for field in inherited:
            # Without an annotation, a dataclass would silently keep the inherited default.
            if field.name in vars(cls) and field.name not in inspect.get_annotations(cls):
                raise TypeError(f"{cls.__name__}'s default for {field.name} needs a type: `{field.name}: type = ...`.")
        dataclasses.dataclass(cls, kw_only=True, eq=False)
        if _is_from_library(cls):
            LIBRARY_CLASSES[cls.__name__] = cls

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        instance = super().__new__(cls)
        instance._named = tuple(keywords)
        return instance

    def __post_init__(self) -> None:
        for name, hint in self._hints().items():
            setattr(self, name, checked(f"{type(self).__name__}'s {name}", getattr(self, name), hint))

    def settings(self) -> dict[str, Any]:
        """The fields that decide the result."""
        return {name: getattr(self, name) for name in self._hints() if name not in RUNTIME_FIELDS}

    def chosen(self) -> list[str]:
        """The fields that the caller named, or that differ from their defaults."""
        fields: tuple[Any, ...] = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        return [
            field.name
            for field in fields
            if field.name in self._named or spec_of(getattr(self, field.name)) != spec_of(_default(field))
        ]

    def learned(self) -> dict[str, Any]:
        """What ``fit`` has learned."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def but(self, **changes: Any) -> Self:
        """An unfitted copy, with the given fields changed."""
        twin = type(self)(**{name: getattr(self, name) for name in self._hints()} | changes)
        twin._named = self._named
        return twin

    def spec(self) -> dict[str, Any]:
        """The class name and every setting, defaults included, with parts as specs of their own."""
        return {"type": type(self).__name__} | {name: spec_of(value) for name, value in self.settings().items()}

    def is_built_in(self) -> bool:
        """Whether this and all its parts come from the library, so that the spec says what they do."""
        return _is_from_library(type(self)) and all(part.is_built_in() for part in self.parts())

    def parts(self) -> list["Settings"]:
        """The fields that are settings themselves, alone or in a tuple."""
        groups = (value if isinstance(value, tuple) else (value,) for value in self.settings().values())
        return [value for group in groups for value in group if isinstance(value, Settings)]

    @classmethod
    def _restore(cls, settings: dict[str, Any], learned: dict[str, Any], version: int) -> Self:
        """Rebuild from a saved file. A class whose fields or attributes changed since format ``version`` converts them.

        Parts are restored before their owner, and a setting that the file lacks takes its default.
        """
        restored = cls(**settings)
        vars(restored).update(learned, _named=())
        return restored

    @classmethod
    @cache
    def _hints(cls: Any) -> dict[str, Any]:
        hints = get_type_hints(cls, include_extras=True)
        return {field.name: hints[field.name] for field in dataclasses.fields(cls)}

    def _forget(self) -> None:
        """Drop all that was learned or cached."""
        for name in vars(self).keys() - self._hints().keys() - {"_named"}:
            delattr(self, name)


def checked(name: str, value: Any, hint: Any) -> Any:
    """Return ``value`` as the plain type that ``hint`` names, or raise a ``ValueError`` about ``name``.

    >>> checked("k", 0, Count)
    Traceback (most recent call last):
    ValueError: k must be a whole number of 1 or more; got 0.
    """
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    for option in options:
        kind, bound = get_args(option) if get_origin(option) is Annotated else (option, None)
        if get_origin(kind) is tuple and isinstance(value, tuple | list):
            return tuple(checked(f"each of {name}", member, get_args(kind)[0]) for member in value)
        if _is_kind(value, kind) and (bound is None or bound.holds(value)):
            return kind(value) if kind in (int, float) else value
    raise ValueError(f"{name} must be {' or '.join(map(_wording, options))}; got {value!r}.")


def _is_kind(value: Any, kind: Any) -> bool:
    if get_origin(kind) is Literal:
        return any(isinstance(value, type(option)) and value == option for option in get_args(kind))
    if kind in (int, float):
        is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
        return is_number and math.isfinite(value)
    return kind is Any or isinstance(value, get_origin(kind) or kind)


def _wording(option: Any) -> str:
    if get_origin(option) is Annotated:
        return str(get_args(option)[1].wording)
    if get_origin(option) is Literal:
        return " or ".join(map(repr, get_args(option)))
    return "None" if option is type(None) else f"of type {option.__name__}"


def spec_of(value: Any) -> Any:
    """A setting as it appears in a spec."""
    if isinstance(value, tuple):
        return [spec_of(member) for member in value]
    return value.spec() if isinstance(value, Settings) else value


def _default(field: dataclasses.Field) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def _is_from_library(kind: type) -> bool:
    return kind.__module__.startswith(f"{__package__}.")
