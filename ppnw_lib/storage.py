"""Model files: a NumPy archive of plain arrays and one JSON description. Nothing is pickled."""

import dataclasses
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
from ppnw_lib.settings import Settings

FORMAT_VERSION = 1


def write(value: Any, path: PathLike, *, given: Any = None) -> None:
    """Store a value. Of a model and its parts, that is the settings and the attributes ending in ``_``.

    ``given`` is an object to leave out, because whoever reads the file has it already.
    """
    packer = _Packer(given)
    root = packer.pack(value)
    description = json.dumps({"format": FORMAT_VERSION, "root": root, "objects": packer.objects})
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            allow_pickle=False,
            description=np.frombuffer(description.encode(), np.uint8),
            **packer.arrays,
        )


def read(path: PathLike, *, given: Any = None) -> Any:
    with Path(path).open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            description = json.loads(archive["description"].tobytes())
            if description["format"] <= FORMAT_VERSION:
                return _unpack_all(description, archive, given)
        except Exception as error:  # Damage can trip the zip, array or JSON reader in any number of ways.
            raise DataError(f"{path} is damaged or is not a PPNW model file ({error}).") from error
    raise DataError(
        f"{path} has model format {description['format']}, and this version reads up to {FORMAT_VERSION}. "
        "Upgrade PPNW to open it."
    )


class _Packer:
    """Turns values into JSON. An object is listed once, after its parts, however often it is referred to."""

    def __init__(self, given: Any) -> None:
        self.arrays: dict[str, Any] = {}
        self.objects: list[dict[str, Any]] = []
        # The object is kept beside its number so that its id cannot be reused.
        self._listed: dict[int, tuple[int | str, Any]] = {id(given): ("given", given)}

    def pack(self, value: Any) -> Any:
        if isinstance(value, np.generic):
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
            case Settings() if value.is_built_in() and type(value).__name__ in ppnw_lib.__all__:
                return "public", {
                    "type": type(value).__name__,
                    "settings": value.settings(),
                    "learned": value.learned(),
                }
        raise TypeError(
            f"Cannot save a {type(value).__name__} that is, or holds, a class from outside the library: "
            "a model file holds no code."
        )


def _unpack_all(description: dict[str, Any], archive: Any, given: Any) -> Any:
    objects: dict[int | str, Any] = {"given": given}

    def unpack(value: Any) -> Any:
        if isinstance(value, list):
            return [unpack(member) for member in value]
        return objects[value["object"]] if isinstance(value, dict) else value

    for number, entry in enumerate(description["objects"]):
        parts = {name: unpack(part) for name, part in entry["parts"].items()}
        objects[number] = _build(entry["kind"], parts, archive)
    return unpack(description["root"])


def _build(kind: str, parts: dict[str, Any], archive: Any) -> Any:
    match kind:
        case "objects":
            return np.array(parts["values"], dtype=object)
        case "array":
            return archive[parts["name"]]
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
        case "public" if parts["type"] in ppnw_lib.__all__ and issubclass(getattr(ppnw_lib, parts["type"]), Settings):
            built = getattr(ppnw_lib, parts["type"])(**parts["settings"])
            vars(built).update({name: value for name, value in parts["learned"].items() if name.endswith("_")})
            return built
    raise ValueError(f"unknown kind of object {parts.get('type', kind)!r}")
