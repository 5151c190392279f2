"""The runner, on small notebooks in a checkout of their own."""

import os
import subprocess
import sys
import time

import nbformat
import psutil
import pytest
from filelock import FileLock
from nbformat.v4 import new_code_cell, new_notebook

from ppnw_lib.data import datasets
from ppnw_lib.experiments.runner import main as runner

WRITES_A_TABLE = """
import os, pathlib
folder = pathlib.Path(os.environ["PPNW_OUTPUT"], "{name}", "figures")
folder.mkdir()
(folder / "{name}.csv").write_text(repr((datasets, seeds)))
"""
TRAINS = """
import ppnw_lib as ppnw
from ppnw_lib.experiments.runs import Run
from ppnw_lib.experiments.study import Study
study = Study("01_trains")
runs = {n: Run(dataset="movielens-small", model=ppnw.GMF(epochs=8 + n), max_users=100) for n in range(6)}
study.save_table("table", study.table(runs, ["n"]), caption="")
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "run_all.sh").touch()
    monkeypatch.chdir(tmp_path)
    # The runner sets these for its kernels; recording them here puts them back afterwards.
    for name in ("PPNW_OUTPUT", "PPNW_CACHE", "PPNW_RECHECK", "PPNW_JOBS", "PPNW_SCHEDULER", "TQDM_DISABLE"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    return tmp_path


def add_notebook(checkout, name, *cells, dataset="movielens-small"):
    parameters = new_code_cell(f"datasets = [{dataset!r}]\nseeds = [0]", metadata={"tags": ["parameters"]})
    notebook = new_notebook(cells=[parameters, *map(new_code_cell, cells or [WRITES_A_TABLE.format(name=name)])])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(notebook, checkout / "notebooks" / f"{name}.ipynb")


def committed(checkout):
    files = (path for path in checkout.rglob("*") if path.is_file() and "output" not in path.parts)
    return {path.relative_to(checkout).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("raise ValueError('long\\n' * 900)", "ValueError: long long"),
        ("import sys; sys.exit(0)", "before its last cell"),
    ],
)
def test_a_notebook_is_published_only_once_it_has_succeeded(checkout, capsys, failure, cause):
    add_notebook(checkout, "01_good")
    add_notebook(checkout, "02_bad", WRITES_A_TABLE.format(name="02_bad"), failure, "pass")
    before = committed(checkout)
    assert runner.main([]) == 1
    after = committed(checkout)
    assert {name for name in after if after[name] != before.get(name)} == {
        "notebooks/01_good.ipynb",
        "figures/01_good.csv",
    }
    assert b"papermill" not in after["notebooks/01_good.ipynb"]
    message, (kept,) = capsys.readouterr().err, checkout.glob("output/full/*/unfinished.ipynb")
    assert cause in message
    assert str(kept) in message
    assert len(message.splitlines()) <= 2
    assert len(message) < 800
    outputs = [output for cell in nbformat.read(kept, as_version=4).cells for output in cell.get("outputs", [])]
    assert "error" in [output.output_type for output in outputs]


@pytest.mark.parametrize(
    ("arguments", "mode", "given"),
    [
        (["--quick"], "quick", (["movielens-small"], [0])),
        (["--dataset", "movielens-small", "--seeds", "3", "4"], "partial", (["movielens-small"], [3, 4])),
    ],
)
def test_quick_and_partial_runs_pass_parameters_and_replace_nothing(checkout, arguments, mode, given):
    add_notebook(checkout, "01_first", dataset="citeulike-a")
    add_notebook(checkout, "02_unasked", "1 / 0")
    before = committed(checkout)
    assert runner.main([*arguments, "--notebook", "1"]) == 0
    assert (checkout / "output" / mode / "01_first/figures/01_first.csv").read_text() == repr(given)
    assert committed(checkout) == before


def test_a_bad_dataset_stops_the_run_before_any_notebook(checkout, monkeypatch, capsys):
    monkeypatch.setenv("PPNW_DATA", str(checkout / "raw"))
    datasets.CITEULIKE.path.parent.mkdir(parents=True)
    datasets.CITEULIKE.path.write_text("1 5\n")
    add_notebook(checkout, "01_first")
    add_notebook(checkout, "02_second", dataset="citeulike-a")
    assert runner.main([]) == 1
    message = capsys.readouterr().err
    assert all(part in message for part in (str(datasets.CITEULIKE.path), datasets.CITEULIKE.url, "--quick"))
    assert not (checkout / "output").exists()


def test_missing_attributes_stop_the_run_before_any_notebook(checkout, monkeypatch, capsys, sample):
    def offline(source):
        raise ConnectionError

    monkeypatch.setenv("PPNW_DATA", str(checkout / "raw"))
    monkeypatch.setitem(datasets.LOADERS, "yelp", lambda: sample)
    monkeypatch.setattr(datasets.Source, "_download", offline)
    add_notebook(checkout, "01_first", dataset="yelp")
    assert runner.main([]) == 1
    assert "business_category.dat is missing" in capsys.readouterr().err
    assert not (checkout / "output").exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--jobs", "0"], "--jobs: expected a whole number of 1"),
        (["--seeds", "1", "-1"], "--seeds: expected a whole number of 0"),
        (["--seeds", "1", "1"], "--seeds names a seed twice"),
        (["--scheduler", ""], "--scheduler takes an address"),
        (["--scheduler", "ADDRESS", "--data", "a.csv"], "does not go with --data"),
        (["--scheduler", "ADDRESS", "--jobs", "2"], "not allowed with argument --scheduler"),
    ],
)
def test_bad_options_are_refused_by_name(checkout, capsys, arguments, named):
    with pytest.raises(SystemExit):
        runner.main(arguments)
    assert named in capsys.readouterr().err


def test_an_unknown_notebook_and_a_second_run_are_refused(checkout, capsys):
    add_notebook(checkout, "01_first")
    assert runner.main(["--notebook", "7"]) == 1
    assert "no notebook 07" in capsys.readouterr().err
    with FileLock(checkout / "output" / "full.lock"):
        assert runner.main([]) == 1
    assert "Another full run" in capsys.readouterr().err


def test_ctrl_c_stops_a_running_cell_with_one_line(checkout, capfd):
    add_notebook(
        checkout, "01_slow", f"import os, signal, time; os.kill({os.getpid()}, signal.SIGINT); time.sleep(600)"
    )
    before = set(psutil.Process().children())
    assert runner.main([]) == 130
    assert capfd.readouterr().err == "Interrupted. Finished work is kept; run the same command to go on.\n"
    assert set(psutil.Process().children()) <= before


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name != "posix", reason="orphans are detected by their parent's id")
def test_a_killed_run_leaves_no_worker_and_resumes_without_repeating_a_run(checkout, monkeypatch):
    # However late the kill comes, the run must still be going.
    add_notebook(checkout, "01_trains", TRAINS, "import os, time\nwhile os.path.exists('hold'): time.sleep(0.1)")
    (checkout / "notebooks" / "hold").touch()
    process = subprocess.Popen([sys.executable, "-m", "ppnw_lib.experiments.runner.main", "--jobs", "2"])
    wait_until(lambda: any(checkout.glob("output/cache/record-*")) or process.poll() is not None)
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    assert len(descendants) >= 3
    wait_until(lambda: all(map(is_gone, descendants)))
    finished = {path: path.stat().st_mtime_ns for path in checkout.glob("output/cache/record-*")}
    assert finished
    assert not (checkout / "figures").exists()

    (checkout / "notebooks" / "hold").unlink()
    half_published = checkout / "notebooks" / ".partial-0-01_trains.ipynb"
    half_published.touch()
    assert runner.main(["--jobs", "1"]) == 0
    assert not any(checkout.rglob(".partial-*"))
    assert {path: path.stat().st_mtime_ns for path in finished} == finished

    monkeypatch.setenv("PPNW_OUTPUT", str(checkout / "unbroken"))
    monkeypatch.setenv("PPNW_CACHE", str(checkout / "unbroken"))
    exec(TRAINS, {})
    assert (checkout / "figures/table.csv").read_text() == (
        checkout / "unbroken/01_trains/figures/table.csv"
    ).read_text()
