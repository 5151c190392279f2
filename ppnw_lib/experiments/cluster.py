"""Running jobs on a Dask cluster whose workers share no disk with this process."""

import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, Worker, WorkerPlugin, get_worker
from joblib import Parallel, ParallelBackendBase, delayed

from ppnw_lib.experiments.cache import Cache, code_version
from ppnw_lib.experiments.inputs import load_inputs
from ppnw_lib.experiments.jobs import Job, Record, dataset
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
        for worker, fault in client.run(_check_worker, code_version(), on_error="return").items():
            if isinstance(fault, ClusterError):
                raise fault
            if fault and not isinstance(fault, OSError):  # One that has just died is only left out.
                raise ClusterError(f"Worker {worker} cannot load this version of PPNW ({fault}). Install it there.")
        yield client


def cluster_records(address: str, jobs: dict[int, Job], cache: Cache) -> Iterator[tuple[int, Record]]:
    """Yield each job's number and record as it finishes, having kept the record in ``cache``."""
    with connect(address) as client:
        fingerprints = {name: dataset(name).fingerprint for name in {job.dataset for job in jobs.values()}}
        for name in fingerprints:
            _send_raw_files(client, name)
        # Every job is handed over at once, so that workers which join later find work.
        parallel = Parallel(-1, _Backend(client), batch_size=1, pre_dispatch="all", return_as="generator_unordered")
        calls = (delayed(_run)(number, job, code_version(), fingerprints[job.dataset]) for number, job in jobs.items())
        for number, record in parallel(calls):
            jobs[number].keep(record, cache)
            yield number, record


class _Backend(ParallelBackendBase):
    """joblib's own Dask back end hangs when Dask gives up on a job, and with one worker it runs the jobs here."""

    supports_retrieve_callback = True

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # The scheduler decides how many run at once; any number but 1 makes joblib ask it.

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        future = self._client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> Any:
        try:
            return future.result()
        except KilledWorker:
            raise ClusterError("One job killed each worker that tried it, perhaps for lack of memory.") from None
        except CancelledError:
            raise ClusterError("The scheduler went away. Finished runs are kept.") from None
        finally:
            future.release()  # Or Dask would compute it again when its worker leaves.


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
    if code_version() != version:
        raise ClusterError(
            f"Worker {dask_worker.address} runs PPNW's code version {code_version()}, and this run has {version}. "
            "Install the same code there, and restart the worker."
        )
    # torch's seed and the thread limits belong to the process, so two jobs in one would not repeat.
    if dask_worker.state.nthreads != 1:
        raise ClusterError(
            f"Worker {dask_worker.address} has {dask_worker.state.nthreads} threads, and seeds hold only with one. "
            "Start workers with --nthreads 1, and use --nworkers for more cores."
        )


def _run(number: int, job: Job, version: str, fingerprint: str) -> tuple[int, Record]:
    worker = get_worker()
    _check_worker(version, worker)  # It may have joined since the run began.
    if dataset(job.dataset).fingerprint != fingerprint:
        raise ClusterError(f"Worker {worker.address} has loaded another copy of {job.dataset}. Restart the worker.")
    return number, job.record(Cache(Path(worker.local_directory, "cache")))
