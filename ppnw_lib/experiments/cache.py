"""The resume cache: fitted models and records, each computed once across processes."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
from filelock import FileLock

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.experiments.keys import Reach
from ppnw_lib.files import atomic_path
from ppnw_lib.models.warm import WarmStarted
from ppnw_lib.recommender import Model, Recommender
from ppnw_lib.rerankers import FiveD
from ppnw_lib.settings import Settings
from ppnw_lib.training.devices import resolve_device

Value = TypeVar("Value")


@dataclass(frozen=True)
class Cache:
    folder: Path
    #: Whether models show a bar while they train.
    progress: bool = False

    def fit(self, model: Model, train: Interactions) -> Model:
        """A fitted copy of ``model``. It trains once, as does each model that it builds on."""
        fitted = self.once("model", model, train, lambda: self._train(model, train))
        if hasattr(model, "device"):
            vars(fitted)["device"] = model.device
        return fitted

    def path(self, purpose: str, subject: Any, data: Interactions) -> Path:
        return self.folder / f"{purpose}-{Reach([subject, data, device_of(subject), Cache]).key}"

    def once(self, purpose: str, subject: Any, data: Interactions, compute: Callable[[], Value]) -> Value:
        """What ``compute`` gives for this subject, its code and the data. A process that needs it meanwhile waits."""
        path = self.path(purpose, subject, data)
        # Whoever reads the file has these already. Unpickling a class from a cell would overwrite the live one.
        given = [data, *Reach(subject).definitions]
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            with suppress(Exception), path.open("rb") as file:  # It is missing, or damaged in any way.
                stored: Value = _Reader(file, given).load()
                return stored
            value = compute()
            with atomic_path(path) as scratch, scratch.open("wb") as new_file:
                _Writer(new_file, given).dump(value)
            return value

    def _train(self, model: Model, train: Interactions) -> Model:
        if isinstance(model, FiveD) and model.variant != "pop":
            # Both variants learn the same statistics, which take minutes on a large catalogue.
            return self.fit(model.but(variant="pop"), train).with_variant(model.variant)
        parts = model.settings() | ({"start": model.start_settings()} if isinstance(model, WarmStarted) else {})
        changes: dict[str, Any] = {
            name: self.fit(part, train) for name, part in parts.items() if isinstance(part, Recommender)
        }
        if hasattr(model, "progress"):
            changes["progress"] = self.progress
        return model.but(**changes).fit(train)


class _Writer(cloudpickle.Pickler):
    def __init__(self, file: Any, given: list[Any]) -> None:
        super().__init__(file)
        self.positions = {id(value): position for position, value in enumerate(given)}

    def persistent_id(self, value: Any) -> int | None:
        return self.positions.get(id(value))


class _Reader(pickle.Unpickler):
    def __init__(self, file: Any, given: list[Any]) -> None:
        super().__init__(file)
        self.given = given

    def persistent_load(self, position: int) -> Any:
        return self.given[position]


def device_of(subject: Any) -> str:
    """The kind of device that ``subject`` trains on or, if it names none, that its parts do."""
    if isinstance(subject, Settings):
        return resolve_device(str(subject.device)).type if hasattr(subject, "device") else device_of(subject.parts())
    parts = subject.values() if isinstance(subject, dict) else subject if isinstance(subject, list | tuple) else ()
    return "cuda" if "cuda" in map(device_of, parts) else "cpu"
