"""The runner, on small notebooks in a checkout of their own."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import nbformat
import psutil
import pytest
from filelock import FileLock
from nbformat.v4 import new_code_cell, new_notebook

from ppnw_lib.data import datasets
from ppnw_lib.experiments.runner import main as runner
from ppnw_lib.experiments.runner import schedule
from ppnw_lib.experiments.runner.options import parse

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
DOWNLOADS = """
import pandas as pd
import ppnw_lib as ppnw
from ppnw_lib.data.datasets import LOADERS
from ppnw_lib.data.sources import Source
from ppnw_lib.experiments.datasets import load
from ppnw_lib.experiments.study import Study
SHOP = Source("shop/rows.csv", "{address}", "{checksum}")
LOADERS["shop"] = lambda: SHOP.read(ppnw.read_interactions)
def count(dataset):
    return dict(rows=len(load(dataset)))
study = Study("01_shop")
study.save_table("rows", pd.DataFrame(study.map(count, dict(a=dict(dataset="shop"))).values()), caption="")
"""


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    """The address and checksum of a small export, served on loopback."""
    folder, content = tmp_path_factory.mktemp("served"), b"user_id,item_id\nann,tea\nann,jam\nbob,tea\n"
    (folder / "rows.csv").write_bytes(content)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with HTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}/rows.csv", f"sha256:{hashlib.sha256(content).hexdigest()}"
        http.shutdown()


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "run_all.sh").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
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


def test_edited_parameters_make_a_partial_run_unless_it_is_told_to_publish(checkout, capsys):
    add_notebook(checkout, "01_first")
    assert runner.main([]) == 0
    path = checkout / "notebooks/01_first.ipynb"
    path.write_text(path.read_text().replace(r"datasets = ['movielens-small']", "datasets = []"))
    before = committed(checkout)
    assert runner.main([]) == 0
    assert "The parameters of 01_first were edited" in capsys.readouterr().out
    assert committed(checkout) == before
    assert (checkout / "output/partial/01_first/figures/01_first.csv").read_text() == "([], [0])"
    assert runner.main(["--publish"]) == 0
    assert (checkout / "figures/01_first.csv").read_text() == "([], [0])"


def test_a_notebook_downloads_an_added_dataset_and_a_recheck_tells_a_changed_result(
    checkout, monkeypatch, capsys, server
):
    address, checksum = server
    monkeypatch.setenv("PPNW_DATA", str(checkout / "raw"))
    add_notebook(checkout, "01_shop", DOWNLOADS.format(address=address, checksum=checksum))
    path, records = checkout / "notebooks/01_shop.ipynb", checkout / "data/results/01_shop.jsonl"
    assert runner.main([]) == 0
    assert (checkout / "figures/rows.csv").read_text() == "rows,data\n3,full\n"
    assert "**rows** ([table](rows.md)" in (checkout / "figures/README.md").read_text()
    assert "stderr" not in path.read_text()

    path.write_text(path.read_text().replace("len(load(dataset))", "len(load(dataset)) * 1"))
    assert runner.main(["--recheck"]) == 0
    assert json.loads(records.read_text())["recheck"] == "retrained"
    assert (checkout / "figures/README.md").read_text().count("## [01_shop]") == 1
    path.write_text(path.read_text().replace(")) * 1", ")) * 2"))
    before = committed(checkout)
    assert runner.main(["--recheck"]) == 1
    assert capsys.readouterr().err.startswith("A result has changed: rows was 3 and is now 6")
    assert committed(checkout) == before


def test_a_dataset_added_beside_the_notebooks_can_be_chosen_and_a_wrong_name_is_refused(checkout, monkeypatch, capsys):
    monkeypatch.setitem(datasets.LOADERS, "shop", None)
    del datasets.LOADERS["shop"]
    settings = (
        "from ppnw_lib.data.datasets import LOADERS\nLOADERS['shop'] = LOADERS['movielens-small']\nADDED = ['shop']"
    )
    (checkout / "notebooks/shop_settings.py").write_text(settings)
    add_notebook(checkout, "01_first")
    path = checkout / "notebooks/01_first.ipynb"
    path.write_text(
        path.read_text().replace("datasets = [", "import shop_settings; datasets = [*shop_settings.ADDED, ")
    )
    assert runner.main(["--dataset", "shoop"]) == 1
    assert "There is no dataset 'shoop'. Choose from" in capsys.readouterr().err
    assert runner.main(["--dataset", "shop"]) == 0
    assert (checkout / "output/partial/01_first/figures/01_first.csv").read_text() == "(['shop'], [0])"


def test_a_mistake_in_a_cell_is_shown_without_a_traceback(checkout):
    add_notebook(checkout, "01_trains", TRAINS.replace("movielens-small", "movielens"))
    assert runner.main([]) == 1
    notebook = nbformat.read(checkout / "output/full/01_trains/unfinished.ipynb", as_version=4)
    _, line = notebook.cells[-1].outputs[-1].traceback
    assert "Unknown dataset 'movielens'. Choose from" in line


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
        (["--recheck", "--seeds", "1"], "--recheck checks the committed records"),
        (["--publish", "--quick"], "--publish does not go with"),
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


def test_ctrl_c_stops_a_running_cell_with_one_line(checkout, capfd, request):
    # A shell's background job starts with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    add_notebook(
        checkout, "01_slow", f"import os, signal, time; os.kill({os.getpid()}, signal.SIGINT); time.sleep(600)"
    )
    before = set(psutil.Process().children())
    assert runner.main([]) == 130
    assert capfd.readouterr().err == "Interrupted. Finished work is kept; run the same command to go on.\n"
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("arguments", "cores", "gigabytes", "share"),
    [
        ([], 2, 16, (2, None)),
        ([], 2, 8, (1, None)),
        ([], 1, 16, (1, None)),
        (["--jobs", "2"], 2, 16, (1, 2)),
        (["--quick"], 8, 8, (2, 4)),
    ],
)
def test_two_notebooks_share_the_cores_only_where_there_is_room(monkeypatch, arguments, cores, gigabytes, share):
    monkeypatch.setattr(schedule, "cpu_count", lambda: cores)
    monkeypatch.setattr(schedule, "available_bytes", lambda: gigabytes * 2**30)
    assert schedule.share_of_cores(parse(arguments)) == share


def test_notebooks_overlap_but_the_papers_stay_in_order_and_a_failure_stops_all(checkout, monkeypatch, capsys):
    monkeypatch.setattr(runner, "share_of_cores", lambda options: schedule.Share(2, 1))
    opening = "import time, pathlib\n"
    wait_for = "for _ in range(3000):\n    if pathlib.Path({!r}).exists(): break\n    time.sleep(0.1)\nelse: 1 / 0\n"
    touch = "pathlib.Path({!r}).touch()\n"
    add_notebook(checkout, "01_first", opening + wait_for.format("nine") + touch.format("one"))
    endless = "assert pathlib.Path('one').exists()\n" + touch.format("eight") + wait_for.format("never")
    add_notebook(checkout, "08_endless", opening + endless)
    add_notebook(checkout, "09_bad", opening + touch.format("nine") + wait_for.format("eight") + "raise KeyError")
    add_notebook(checkout, "10_later")
    before = set(psutil.Process().children())
    assert runner.main([]) == 1
    printed = capsys.readouterr()
    assert "09_bad failed" in printed.err
    assert "08_endless" not in printed.err
    assert "01_first: finished" in printed.out
    assert "10_later" not in printed.out
    assert set(psutil.Process().children()) <= before


def test_a_notebook_is_told_once_nothing_else_is_left_to_run():
    told = {}
    notebooks = [Path(name) for name in ("01_a", "08_b", "09_c", "10_d")]
    schedule.run_notebooks(notebooks, told.__setitem__, schedule.Kernels(), 1)
    assert told == dict(zip(notebooks, [False, False, False, True], strict=True))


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
    assert runner.main(["--jobs", "1"]) == 0
    assert not any(checkout.rglob(".partial-*"))
    assert {path: path.stat().st_mtime_ns for path in finished} == finished

    monkeypatch.setenv("PPNW_OUTPUT", str(checkout / "unbroken"))
    monkeypatch.setenv("PPNW_CACHE", str(checkout / "unbroken"))
    monkeypatch.setenv("PPNW_JOBS", "1")
    exec(TRAINS, {})
    assert (checkout / "figures/table.csv").read_text() == (
        checkout / "unbroken/01_trains/figures/table.csv"
    ).read_text()
