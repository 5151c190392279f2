"""Spreading calls over processes, here or on a cluster."""

import copyreg
import os
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from joblib import Parallel, delayed, parallel_config

from ppnw_lib.experiments.cache import Cache, device_of
from ppnw_lib.experiments.calls import Call, Record

# A class from a notebook travels whole, and before Python 3.12 a cached property holds a lock, which cannot.
copyreg.pickle(cached_property, lambda prop: (cached_property, (prop.func,), {"attrname": prop.attrname}))


def compute_records(calls: Sequence[Call], cache: Cache) -> Iterator[tuple[Call, Record]]:
    """Yield each call with its record as it finishes.

    They run on the cluster at ``PPNW_SCHEDULER``, or else on ``PPNW_JOBS`` processes, or else on every core
    (two processes, if they share a GPU).
    """
    # Short specs go first: the longer ones build on their models, and would only wait for them.
    calls = sorted(calls, key=lambda call: len(str(call.spec)))
    if address := os.environ.get("PPNW_SCHEDULER"):
        from ppnw_lib.experiments.cluster import cluster_records  # Dask is an extra.

        yield from cluster_records(address, calls)
        return
    # Every process on a GPU takes its own share of the card's memory.
    default = 2 if any(device_of(dict(call.arguments)) == "cuda" for call in calls) else -1
    processes = int(os.environ.get("PPNW_JOBS") or default)
    if processes == 1 or len(calls) == 1:
        yield from ((call, call.compute(replace(cache, progress=len(calls) == 1))) for call in calls)
        return
    with parallel_config("loky", initializer=exit_with_parent, initargs=(os.getpid(),)), warnings.catch_warnings():
        # joblib replaces an idle worker whose memory has grown. That loses no job, so notebooks need no notice.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given", UserWarning)
        parallel = Parallel(processes, batch_size=1, return_as="generator_unordered")
        for number, record in parallel(delayed(_run)(n, call.packed(), cache) for n, call in enumerate(calls)):
            yield calls[number], record


def exit_with_parent(parent: int) -> None:
    """A killed parent cannot stop its workers, so each one watches for that itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run(number: int, packed: bytes, cache: Cache) -> tuple[int, Record]:
    return number, Call.unpacked(packed).compute(cache)
