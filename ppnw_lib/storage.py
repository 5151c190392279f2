"""Model files: a NumPy archive of plain arrays and one JSON description. Nothing is pickled.

The description names the library's classes but not their modules, so classes may move. Format 2 added times, parts that
are not public classes, and more fields of ``Interactions``. A class converts its older files in ``Settings._restore``.
"""

import dataclasses
import datetime
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import ppnw_lib
from ppnw_lib.data.ids import Ids
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.errors import DataError
from ppnw_lib.files import PathLike, atomic_path
from ppnw_lib.settings import LIBRARY_CLASSES, Settings

FORMAT_VERSION = 2


def write(value: Any, path: PathLike) -> None:
    """Store a value. Of a model and its parts, that is the settings and the attributes ending in ``_``."""
    packer = _Packer()
    root = packer.pack(value)
    description = json.dumps({"format": FORMAT_VERSION, "root": root, "objects": packer.objects})
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, description=np.frombuffer(description.encode(), np.uint8), **packer.arrays)


def read(path: PathLike) -> Any:
    """The value that ``write`` stored, in this format or an earlier one."""
    with Path(path).open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            description = json.loads(archive["description"].tobytes())
            if description["format"] <= FORMAT_VERSION:
                return _unpack_all(description, archive)
        except ImportError:  # A missing extra is no fault of the file.
            raise
        except Exception as error:  # Damage can trip the zip, array or JSON reader in any number of ways.
            raise DataError(f"{path} is damaged or is not a PPNW model file ({error}).") from error
    raise DataError(
        f"{path} has model format {description['format']}, and this version reads up to {FORMAT_VERSION}. "
        "Upgrade PPNW to open it."
    )


class _Packer:
    """Turns values into JSON. An object is listed once, after its parts, however often it is referred to."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self.objects: list[dict[str, Any]] = []
        # The object is kept beside its number so that its id cannot be reused.
        self._listed: dict[int, tuple[int, Any]] = {}

    def pack(self, value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, np.generic) and value.dtype.kind not in "mM":
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.pack(member) for member in value]
        if id(value) not in self._listed:
            kind, parts = self._describe(value)
            self.objects.append({"kind": kind, "parts": {name: self.pack(part) for name, part in parts.items()}})
            self._listed[id(value)] = len(self.objects) - 1, value
        return {"object": self._listed[id(value)][0]}

    def _describe(self, value: Any) -> tuple[str, dict[str, Any]]:
        match value:
            case np.ndarray() if value.dtype == object:
                return "objects", {"values": value.tolist()}
            case np.ndarray():
                name = f"array_{len(self.arrays)}"
                self.arrays[name] = value
                return "array", {"name": name}
            case np.datetime64() | np.timedelta64():
                return "scalar", {"array": np.array(value)}
            case datetime.date():
                return "timestamp", {"text": value.isoformat()}
            case datetime.timedelta():
                return "timedelta", {"value": pd.Timedelta(value).to_timedelta64()}
            case tuple():
                return "tuple", {"values": list(value)}
            case dict():
                return "dict", {"keys": list(value), "values": list(value.values())}
            case csr_array():
                return "sparse", {"arrays": (value.data, value.indices, value.indptr), "shape": value.shape}
            case pd.DataFrame():
                return "frame", {name: column.to_numpy() for name, column in value.items()}
            case Ids():
                return "ids", {"values": value.values, "kind": value.kind}
            case Interactions():
                return "interactions", {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            case Settings() if value.is_built_in():
                return "public", {
                    "type": type(value).__name__,
                    "settings": value.settings(),
                    "learned": value.learned(),
                }
            case Settings():
                raise TypeError(
                    f"Cannot save a {type(value).__name__} that is, or holds, a class from outside the library: "
                    "a model file holds no code."
                )
        raise TypeError(f"Cannot save a value of type {type(value).__name__} in a model file.")


def _unpack_all(description: dict[str, Any], archive: Any) -> Any:
    objects: list[Any] = []

    def unpack(value: Any) -> Any:
        if isinstance(value, list):
            return [unpack(member) for member in value]
        return objects[value["object"]] if isinstance(value, dict) else value

    # Importing the public classes also imports their private parts.
    for entry in description["objects"]:
        if entry["kind"] == "public" and entry["parts"]["type"] in ppnw_lib.__all__:
            getattr(ppnw_lib, entry["parts"]["type"])
    for entry in description["objects"]:
        parts = {name: unpack(part) for name, part in entry["parts"].items()}
        objects.append(_build(entry["kind"], parts, archive, description["format"]))
    return unpack(description["root"])


def _build(kind: str, parts: dict[str, Any], archive: Any, version: int) -> Any:
    match kind:
        case "objects":
            return np.fromiter(parts["values"], object)
        case "array":
            return archive[parts["name"]]
        case "scalar":
            return parts["array"][()]
        case "timestamp":
            return pd.Timestamp(parts["text"])
        case "timedelta":
            return pd.Timedelta(parts["value"])
        case "tuple":
            return tuple(parts["values"])
        case "dict":
            return dict(zip(parts["keys"], parts["values"], strict=True))
        case "sparse":
            matrix = csr_array(parts["arrays"], shape=parts["shape"])
            matrix.check_format()
            return matrix
        case "frame":
            return pd.DataFrame(parts)
        case "ids":
            return Ids(**parts)
        case "interactions":
            return Interactions(**parts)
        case "public":
            learned = {name: value for name, value in parts["learned"].items() if name.endswith("_")}
            return _library_class(parts["type"])._restore(parts["settings"], learned, version)
    raise ValueError(f"unknown kind of object {kind!r}")


def _library_class(name: str) -> type[Settings]:
    """Find a class by name, importing more of the library only while it is still unknown."""
    for public_name in ppnw_lib.__all__:
        if name in LIBRARY_CLASSES:
            break
        getattr(ppnw_lib, public_name)
    if name not in LIBRARY_CLASSES:
        raise ValueError(f"unknown class {name!r}")
    return LIBRARY_CLASSES[name]
