"""Jobs, the small declarative specs behind every stored result, and the records they yield."""

import json
import math
import time
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ppnw_lib.data.datasets import load_dataset
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.experiments.cache import Cache, code_version, device_of
from ppnw_lib.recommender import part_fitter
from ppnw_lib.settings import Settings
from ppnw_lib.training.devices import one_thread

RECORD_FORMAT = 1
Record = dict[str, Any]

dataset = lru_cache(maxsize=4)(load_dataset)


class Job(Settings):
    """A result that notebooks can show without the raw data. A subclass adds fields and ``compute``."""

    dataset: str

    def compute(self, cache: Cache) -> dict[str, Any]:
        """A small result made of numbers, text, lists, arrays and frames. Fit models through ``cache``."""
        raise NotImplementedError

    def record(self, cache: Cache) -> Record:
        """The result with its provenance, from the cache if it is there."""
        data = dataset(self.dataset)
        return dict(json.loads(cache.once("record", self, data, lambda: self._new_record(cache, data))))

    def keep(self, record: Record, cache: Cache) -> None:
        """Put a record that was computed elsewhere where ``record`` will find it."""
        cache.once("record", self, dataset(self.dataset), lambda: json.dumps(record))

    def reseeded(self, seed: int) -> Self:
        """This job with ``seed`` set on itself and on every part that has one."""
        reseeded: Self = _reseeded(self, seed)
        return reseeded

    def _new_record(self, cache: Cache, data: Interactions) -> str:
        started, cpu_started = time.perf_counter(), time.process_time()
        token = part_fitter.set(cache.fit)
        try:
            with one_thread(), threadpool_limits(1):
                result = self.compute(cache)
        finally:
            part_fitter.reset(token)
        provenance = {
            "data_fingerprint": data.fingerprint,
            "data_note": data.note,
            "code_version": code_version(),
            "device": device_of(self),
            "seconds": round(time.perf_counter() - started, 1),
            "cpu_seconds": round(time.process_time() - cpu_started, 1),
        }
        return json.dumps({"format": RECORD_FORMAT, "spec": self.spec(), "result": _plain(result)} | provenance)


def _reseeded(value: Any, seed: int) -> Any:
    if isinstance(value, tuple):
        return tuple(_reseeded(member, seed) for member in value)
    if not isinstance(value, Settings):
        return value
    return value.but(
        **{name: seed if name == "seed" else _reseeded(part, seed) for name, part in value.settings().items()}
    )


def _plain(value: Any) -> Any:
    """As strict JSON: a frame becomes its columns, NaN becomes null, and floats keep six digits."""
    if isinstance(value, dict | pd.DataFrame):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return None if value is pd.NA else value
