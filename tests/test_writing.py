import errno
import signal
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib.data.writing import require_format, write_lists
from ppnw_lib.files import atomic_path, exit_on_termination, write_text

IDS = ["007", "7", "NA", "=1+1", "#N/A", "<b>", "$x_1$", "1234567890123456789", "a,b", 'a"b', "a\tb", "a\nb", " 道 "]


def lists_of(ids):
    return pd.DataFrame({"user_id": ids, "item_id": ids[::-1], "score": 0.5, "rank": 1})


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet", "a.XLSX"])
def test_ids_join_back_exactly(tmp_path, name):
    ids = IDS if name.endswith("XLSX") else [*IDS, "a\rb"]
    ids = [text for text in ids if text != "=1+1" or not name.endswith("sv")]
    write_lists(lists_of(ids), tmp_path / name)
    found = ppnw.read_interactions(tmp_path / name).to_frame()
    assert dict(zip(found["user_id"], found["item_id"], strict=True)) == dict(zip(ids, ids[::-1], strict=True))


@pytest.mark.parametrize("ids", [IDS, [9007199254740993, 7]])
def test_excel_cells_hold_ids_as_text(tmp_path, ids):
    write_lists(lists_of(ids), tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(str(value), "s") for value in ids]


def test_what_excel_cannot_hold_is_refused(tmp_path):
    with pytest.raises(ppnw.DataError, match="1,048,575 rows"):
        require_format("a.xlsx", 1_048_576)
    with pytest.raises(ppnw.DataError, match="would alter"):
        write_lists(lists_of(["a\x1b"]), tmp_path / "a.xlsx")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_, path, **options):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fail)
    with pytest.raises(OSError, match=r"No space.*/a\.csv"):
        write_lists(lists_of(IDS), tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_only_ids_that_a_spreadsheet_would_run_get_an_apostrophe(tmp_path, name, separator):
    formulas, harmless = ["=1+1", "+SUM(A1)", "-2+cmd|x", "@a\n!b"], ["-17", "@name", "+49 30 1", "a=(1)"]
    notes = write_lists(lists_of(formulas + harmless).assign(item_id="=a"), tmp_path / name)
    written = pd.read_csv(tmp_path / name, sep=separator, dtype=str)
    assert written["user_id"].tolist() == [f"'{text}" for text in formulas] + harmless
    assert set(written["item_id"]) == {"'=a"}
    assert "before 5 ids" in notes[0]
    assert write_lists(lists_of(harmless), tmp_path / name) == []


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400])
def test_a_private_file_stays_private(tmp_path, mode):
    (tmp_path / "a.txt").touch(mode=mode)
    with atomic_path(tmp_path / "a.txt") as scratch:
        scratch.write_text("new")
        assert scratch.stat().st_mode & 0o077 == 0
    assert (tmp_path / "a.txt").stat().st_mode & 0o777 == mode


def test_a_terminated_run_removes_its_partial_file(tmp_path):
    with pytest.raises(SystemExit, match="143"), exit_on_termination(), atomic_path(tmp_path / "a.txt") as scratch:
        scratch.write_text("half")
        signal.raise_signal(signal.SIGTERM)
    assert list(tmp_path.iterdir()) == []


def test_the_next_write_removes_what_a_killed_run_left_but_not_what_is_in_use(tmp_path):
    code = "import os, sys; from ppnw_lib.files import atomic_path\n"
    code += "with atomic_path(sys.argv[1]) as scratch: scratch.write_text('half'); os._exit(1)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.txt"])
    assert len(list(tmp_path.iterdir())) == 1
    with atomic_path(tmp_path / "a.txt") as scratch:
        scratch.write_text("whole")
        write_text(tmp_path / "b.txt", "other")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "b.txt"]
