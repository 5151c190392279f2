"""The resume cache: fitted models, lists and records, each computed once across processes."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from ppnw_lib import storage
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.errors import DataError
from ppnw_lib.experiments.folders import remove_partial_files
from ppnw_lib.recommender import Model
from ppnw_lib.settings import Settings
from ppnw_lib.training.devices import resolve_device

Value = TypeVar("Value")
_PACKAGE = Path(__file__).parents[1]
# These only present results, so editing them should not force a retraining.
_PRESENTATION = ("tables", "plots", "cli", "runner")


@cache
def code_version() -> str:
    """A hash of the library's source that can change a result."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        if not path.relative_to(_PACKAGE).as_posix().startswith(_PRESENTATION):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def device_of(subject: Settings) -> str:
    """The kind of device that ``subject`` trains on or, if it names none, that its parts do."""
    if hasattr(subject, "device"):
        return resolve_device(str(subject.device)).type
    return "cuda" if "cuda" in map(device_of, subject.parts()) else "cpu"


@dataclass(frozen=True)
class Cache:
    folder: Path

    def path(self, purpose: str, subject: Settings, data: Interactions) -> Path:
        key = json.dumps([subject.spec(), data.fingerprint, device_of(subject)], sort_keys=True)
        return self.folder / code_version() / f"{purpose}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"

    def once(self, purpose: str, subject: Settings, data: Interactions, compute: Callable[[], Value]) -> Value:
        """What ``compute`` gives for this subject and data. A process that needs it meanwhile waits.

        Code from outside the library is never cached, because its spec does not say what it does.
        """
        if not subject.is_built_in():
            return compute()
        path = self.path(purpose, subject, data)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            with suppress(FileNotFoundError, DataError):
                stored: Value = storage.read(path, given=data)
                return stored
            remove_partial_files(path.parent, path.name)
            value = compute()
            storage.write(value, path, given=data)
            return value

    def fit(self, model: Model, train: Interactions) -> Model:
        """A fitted copy of ``model``."""
        quiet: dict[str, Any] = {"progress": False} if hasattr(model, "progress") else {}
        fitted = self.once("model", model, train, lambda: model.but(**quiet).fit(train))
        if hasattr(model, "device"):
            vars(fitted)["device"] = model.device
        return fitted
