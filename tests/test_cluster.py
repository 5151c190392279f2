"""A real Dask scheduler on loopback, and worker processes that see neither the client's data nor its cache."""

import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from distributed import LocalCluster
from helpers import frame_of

import ppnw_lib as ppnw
from ppnw_lib.data import datasets
from ppnw_lib.data.sources import Source
from ppnw_lib.experiments import cluster
from ppnw_lib.experiments.cluster import ClusterError
from ppnw_lib.experiments.folders import Folders
from ppnw_lib.experiments.records import read_records
from ppnw_lib.experiments.runner.plan import RunError, check_cluster
from ppnw_lib.experiments.runs import Run
from ppnw_lib.experiments.study import Study

SAMPLE = "movielens-small"
BASE = ppnw.GMF(epochs=2)
MODELS = [BASE, BASE.but(seed=1), BASE.but(weighting=ppnw.PPNW()), ppnw.PRA(BASE)]
RUNS = [Run(dataset=SAMPLE, model=model, baseline=BASE, max_users=100) for model in MODELS]
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "processes": False}
WORKER = "--host 127.0.0.1 --nthreads 1 --memory-limit 0 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0"


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("PPNW_JOBS", "1")
    return Folders(tmp_path, tmp_path / "output", tmp_path / "cache", regenerating=True)


@pytest.fixture
def scheduler(monkeypatch):
    # A busy machine must not pass for a missing scheduler or worker.
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 60)
    monkeypatch.setattr(cluster, "FIRST_WORKER_SECONDS", 300)
    with LocalCluster(n_workers=0, **LOOPBACK) as local:
        monkeypatch.setenv("PPNW_SCHEDULER", local.scheduler_address)
        yield local


@pytest.fixture
def start_worker(scheduler, tmp_path):
    started = []

    def start():
        home = tmp_path / f"worker-{len(started)}"
        home.mkdir()
        command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address, *WORKER.split()]
        own = {"PPNW_DATA": str(home / "none"), "PYTHONPATH": str(Path(ppnw.__file__).parents[1])}
        started.append(subprocess.Popen([*command, "--local-directory", home], cwd=home, env=os.environ | own))
        return started[-1]

    yield start
    for worker in started:
        worker.kill()
        worker.wait()


@pytest.fixture
def raw_file(tmp_path, monkeypatch):
    """Makes the sample need a raw file, which only this process has."""
    monkeypatch.setenv("PPNW_DATA", str(tmp_path / "raw"))
    source, load = Source(f"{SAMPLE}/needed.dat", url="", checksum=""), datasets.LOADERS[SAMPLE]
    source.path.parent.mkdir(parents=True)
    source.path.write_text("rows")
    source.path.with_name("private.txt").write_text("not part of the dataset")
    monkeypatch.setitem(datasets.LOADERS, SAMPLE, lambda: source.read(lambda path: load()))
    monkeypatch.setattr(cluster, "_raw_files", cluster.load_inputs)
    return source


def records(study, runs):
    study.results(dict(enumerate(runs)))
    return read_records(study.folder / "records.jsonl")


def without_times(records):
    return [{name: value for name, value in record.items() if "seconds" not in name} for record in records]


def test_a_cluster_gives_the_records_of_a_local_run_though_a_worker_is_killed(
    folders, scheduler, start_worker, tmp_path, monkeypatch
):
    class KillsItsFirstWorker(Run):
        def compute(self, cache):
            result = super().compute(cache)
            if not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), 9)
            return result

    workers = [start_worker(), start_worker()]
    with monkeypatch.context() as patched:
        patched.delenv("PPNW_SCHEDULER")
        local = records(Study("local", replace(folders, cache=tmp_path / "local")), RUNS)
    scheduler.wait_for_workers(2, timeout=120)
    *remote, retried = records(Study("remote", folders), [*RUNS, KillsItsFirstWorker(**RUNS[2].settings())])
    assert without_times(remote) == without_times(local)
    assert retried["result"] == local[2]["result"]
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
    assert all(any(home.rglob("model-*")) for home in tmp_path.glob("worker-*"))
    assert {path.name.partition("-")[0] for path in folders.cache.iterdir()} == {"record"}

    # The records came back into the resume cache, so neither the cluster nor training is needed again.
    monkeypatch.setattr(cluster, "cluster_records", None)
    assert records(Study("resumed", folders), RUNS) == remote


def test_a_late_worker_gets_the_raw_files_and_its_faults_end_the_run(
    folders, scheduler, start_worker, raw_file, monkeypatch
):
    def looks(dataset):
        return {"pid": os.getpid(), "files": {path.name: path.read_text() for path in raw_file.path.parent.iterdir()}}

    def fails(dataset):
        raise ppnw.DataError("no good")

    def kills_every_worker(dataset):
        os.kill(os.getpid(), 9)

    grid = {0: {"dataset": SAMPLE}}
    with scheduler.get_client() as client:
        cluster._send_raw_files(client, SAMPLE)
    monkeypatch.setattr(cluster, "_RawFiles", None)  # Sending them again would now fail.
    worker, study = start_worker(), Study("a", folders)
    assert study.map(looks, grid)[0] == {"pid": worker.pid, "files": {"needed.dat": "rows"}, "data": "bundled sample"}

    with pytest.raises(ppnw.DataError, match="no good"):
        study.map(fails, grid)
    with monkeypatch.context() as patched:
        patched.setattr(cluster, "library_digest", lambda: "edited")
        with pytest.raises(ClusterError, match=r"tcp://127\.0\.0\.1:\d+ runs .* this run has edited"):
            records(study, RUNS)
    with monkeypatch.context() as patched:
        # pytest puts the helpers on the client's path alone, so they stand for a package that the worker lacks.
        patched.setattr(cluster, "_check_worker", frame_of)
        with pytest.raises(ClusterError, match=r"cannot load this version of PPNW .*No module named"):
            records(study, RUNS)
    with monkeypatch.context() as patched:
        patched.setattr(cluster, "load", lambda name: ppnw.leave_one_out(ppnw.load_dataset(name)).train)
        with pytest.raises(ClusterError, match="another copy of movielens-small"):
            records(study, RUNS[:1])
    scheduler.scheduler.allowed_failures = 0
    with pytest.raises(ClusterError, match="killed each worker"):
        study.map(kills_every_worker, grid)
    assert len(list(folders.cache.iterdir())) == 1


def test_a_worker_with_several_threads_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 60)
    threaded = LocalCluster(n_workers=1, threads_per_worker=2, memory_limit=0, **LOOPBACK)
    with threaded, pytest.raises(RunError, match="--nthreads 1"):
        check_cluster(threaded.scheduler_address)


def test_a_cluster_without_workers_is_refused(scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_SECONDS", 0.1)
    with pytest.raises(RunError, match="No worker joined"):
        check_cluster(scheduler.scheduler_address)


@pytest.mark.parametrize("form", ["tcp://127.0.0.1:{}", "127.0.0.1:port", "smoke://127.0.0.1:{}"])
def test_an_address_without_a_scheduler_is_refused(form, monkeypatch):
    clients, start = [], cluster._Client.start
    monkeypatch.setattr(cluster._Client, "start", lambda client, **kw: (clients.append(client), start(client, **kw)))
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = form.format(unanswered.getsockname()[1])
        with pytest.raises(RunError, match=f"No Dask scheduler answers at {address}"):
            check_cluster(address)
    assert [client.status for client in clients] == ["closed"]
