"""Running jobs on a Dask cluster whose workers share no disk with this process."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, Worker, WorkerPlugin, as_completed, get_worker

from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.calls import Call, Record
from ppnw_lib.experiments.datasets import load
from ppnw_lib.experiments.inputs import load_inputs
from ppnw_lib.experiments.library_code import library_digest
from ppnw_lib.files import atomic_path

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS = 60


class ClusterError(RuntimeError):
    """The cluster cannot run the jobs, for a reason that the message gives in full."""


class _Client(Client):
    def start(self, **options: Any) -> None:
        """Close at once on failure. Left to the garbage collector, closing can deadlock the next client's start."""
        try:
            super().start(**options)
        except BaseException:
            self.close(timeout=None)
            raise


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler at ``address``, whose workers are fit to run this process's jobs."""
    try:
        client = _Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` prints."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise ClusterError(f"No worker joined the scheduler at {address} in {FIRST_WORKER_SECONDS} s.") from None
        for worker, fault in client.run(_check_worker, library_digest(), on_error="return").items():
            if isinstance(fault, ClusterError):
                raise fault
            if fault and not isinstance(fault, OSError):  # One that has just died is only left out.
                raise ClusterError(f"Worker {worker} cannot load this version of PPNW ({fault}). Install it there.")
        yield client


def cluster_records(address: str, calls: Sequence[Call]) -> Iterator[tuple[Call, Record]]:
    """Yield each call with its record as it finishes."""
    with connect(address) as client:
        for name in {call.dataset for call in calls}:
            _send_raw_files(client, name)
        # Every call is handed over at once, so that workers which join later find work.
        waiting = {
            client.submit(_run, call.packed(), library_digest(), load(call.dataset).fingerprint, pure=False): call
            for call in calls
        }
        try:
            for future, record in as_completed(waiting, loop=client.loop, with_results=True):
                future.release()  # Or Dask would compute it again when its worker leaves.
                yield waiting[future], record
        except KilledWorker:
            raise ClusterError("One job killed each worker that tried it, perhaps for lack of memory.") from None
        except CancelledError:
            raise ClusterError("The scheduler went away. Finished runs are kept.") from None


@dataclass
class _RawFiles(WorkerPlugin):
    """The scheduler keeps a plugin and gives it to every worker, also to those that join later."""

    contents: dict[str, bytes]

    def setup(self, worker: Worker) -> None:
        folder = Path(worker.local_directory, "raw")
        for name, content in self.contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(folder / name) as scratch:
                scratch.write_bytes(content)
        os.environ["PPNW_DATA"] = str(folder)


_raw_files = cache(load_inputs)


def _send_raw_files(client: Client, name: str) -> None:
    contents = {file: path.read_bytes() for file, path in sorted(_raw_files(name).items())}
    key, digest = f"ppnw-{name}", hashlib.sha256(b"".join(contents.values())).hexdigest()
    if client.get_metadata(key, None) != digest:
        client.register_plugin(_RawFiles(contents), name=key)
        client.set_metadata(key, digest)


def _check_worker(version: str, dask_worker: Worker) -> None:
    if library_digest() != version:
        raise ClusterError(
            f"Worker {dask_worker.address} runs PPNW's code version {library_digest()}, and this run has {version}. "
            "Install the same code there, and restart the worker."
        )
    # torch's seed and the thread limits belong to the process, so two jobs in one would not repeat.
    if dask_worker.state.nthreads != 1:
        raise ClusterError(
            f"Worker {dask_worker.address} has {dask_worker.state.nthreads} threads, and seeds hold only with one. "
            "Start workers with --nthreads 1, and use --nworkers for more cores."
        )


def _run(packed: bytes, version: str, fingerprint: str) -> Record:
    worker = get_worker()
    _check_worker(version, worker)  # It may have joined since the run began.
    call = Call.unpacked(packed)
    if load(call.dataset).fingerprint != fingerprint:
        raise ClusterError(f"Worker {worker.address} has loaded another copy of {call.dataset}. Restart the worker.")
    return call.compute(Cache(Path(worker.local_directory, "cache")))
