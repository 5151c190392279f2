"""One call of an experiment's function, and the record that it leaves."""

import inspect
import math
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ppnw_lib.data.datasets import LOADERS
from ppnw_lib.errors import DataError
from ppnw_lib.experiments.cache import Cache, device_of
from ppnw_lib.experiments.datasets import load
from ppnw_lib.experiments.keys import Reach, module_of
from ppnw_lib.experiments.library_code import library_digest
from ppnw_lib.settings import Settings
from ppnw_lib.training.devices import one_thread

RECORD_FORMAT = 1
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Call:
    #: A plain function, or a class such as ``Run`` whose instances have ``compute``.
    function: Callable[..., Any]
    arguments: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.arguments.get("dataset") not in LOADERS:
            raise DataError(f"Unknown dataset {self.arguments.get('dataset')!r}. Choose from {', '.join(LOADERS)}.")

    def __str__(self) -> str:
        return f"{self.spec['type']}({', '.join(f'{name}={value!r}' for name, value in self.arguments.items())})"

    @property
    def dataset(self) -> str:
        return str(self.arguments["dataset"])

    @cached_property
    def spec(self) -> dict[str, Any]:
        """What was asked for, as JSON values: the function's name and its arguments."""
        return {"type": getattr(self.function, "__name__", "function"), **_spec(self.arguments)}

    @cached_property
    def key(self) -> str:
        """Changes with anything that can change the result, but for the data."""
        return Reach(self._subject).key

    def compute(self, cache: Cache) -> Record:
        """Make the call on one thread, so that it repeats exactly."""
        data, started, cpu_started = load(self.dataset), time.perf_counter(), time.process_time()
        passed = {"cache": cache} if "cache" in inspect.signature(self.function).parameters else {}
        with one_thread(), threadpool_limits(1):
            result = self.function(**self.arguments, **passed)
            if isinstance(self.function, type):
                result = result.compute(cache)
        if not isinstance(result, dict | pd.DataFrame):
            raise ValueError(f"{self.spec['type']} must return a dict or a frame; got a {type(result).__name__}.")
        return {
            "format": RECORD_FORMAT,
            "spec": self.spec,
            "result": _plain(result),
            "data_fingerprint": data.fingerprint,
            "data_note": data.note,
            "code_version": library_digest(),
            "device": device_of(dict(self.arguments)),
            "seconds": round(time.perf_counter() - started, 1),
            "cpu_seconds": round(time.process_time() - cpu_started, 1),
        }

    def packed(self) -> bytes:
        """This call with the user's own code, for a worker that cannot import that."""
        for name in {module_of(definition) for definition in Reach(self._subject).definitions} & sys.modules.keys():
            cloudpickle.register_pickle_by_value(sys.modules[name])
        return bytes(cloudpickle.dumps(self._subject))

    @staticmethod
    def unpacked(packed: bytes) -> "Call":
        cls, function, arguments, loader = cloudpickle.loads(packed)
        LOADERS[arguments["dataset"]] = loader
        call: Call = cls(function, arguments)
        return call

    @property
    def _subject(self) -> list[Any]:
        return [Call, self.function, dict(sorted(self.arguments.items())), LOADERS[self.dataset]]


def _spec(value: Any) -> Any:
    if isinstance(value, Settings):
        return {"type": type(value).__name__, **_spec(value.settings())}
    if isinstance(value, Mapping):
        return {str(name): _spec(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_spec(member) for member in value]
    if isinstance(value, np.generic):
        return _spec(value.item())
    return value if isinstance(value, str | int | float | None) else f"digest {Reach(value).description}"


def _plain(value: Any) -> Any:
    """As strict JSON: a frame becomes its columns, NaN becomes null, and floats keep six digits."""
    if isinstance(value, dict | pd.DataFrame):
        return {str(name): _plain(member) for name, member in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    if value is None or value is pd.NA:
        return None
    if not isinstance(value, str | int):
        raise ValueError(f"A result holds numbers, text, lists, arrays and frames; got a {type(value).__name__}.")
    return value
