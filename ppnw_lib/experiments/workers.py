"""Spreading jobs over processes, here or on a cluster."""

import os
import threading
import time
import warnings
from collections.abc import Iterator, Sequence

from joblib import Parallel, delayed, parallel_config

from ppnw_lib.experiments.cache import Cache, device_of
from ppnw_lib.experiments.jobs import Job, Record
from ppnw_lib.settings import Settings


def compute_records(jobs: Sequence[Job], cache: Cache) -> Iterator[tuple[int, Record]]:
    """Yield each job's position and record as it finishes.

    They run on the cluster at ``PPNW_SCHEDULER``, or else on ``PPNW_JOBS`` processes, or else on every core
    (two processes, if they share a GPU).
    """
    # Jobs with fewer parts go first: the others build on their models, and would only wait for them.
    order = sorted(range(len(jobs)), key=lambda position: _count_parts(jobs[position]))
    if address := os.environ.get("PPNW_SCHEDULER"):
        from ppnw_lib.experiments.cluster import cluster_records  # Dask is an extra.

        yield from cluster_records(address, {position: jobs[position] for position in order}, cache)
        return
    # Every process on a GPU takes its own share of the card's memory.
    default = 2 if any(device_of(job) == "cuda" for job in jobs) else -1
    processes = int(os.environ.get("PPNW_JOBS") or default) if len(jobs) > 1 else 1
    with parallel_config("loky", initializer=exit_with_parent, initargs=(os.getpid(),)), warnings.catch_warnings():
        # joblib replaces an idle worker whose memory has grown. That loses no job, so notebooks need no notice.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given", UserWarning)
        parallel = Parallel(processes, batch_size=1, return_as="generator_unordered")
        yield from parallel(delayed(_numbered)(position, jobs[position], cache) for position in order)


def exit_with_parent(parent: int) -> None:
    """A killed parent cannot stop its workers, so each one watches for that itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _numbered(position: int, job: Job, cache: Cache) -> tuple[int, Record]:
    return position, job.record(cache)


def _count_parts(subject: Settings) -> int:
    return 1 + sum(map(_count_parts, subject.parts()))
