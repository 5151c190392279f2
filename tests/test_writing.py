import openpyxl
import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib.data.writing import require_format, write_lists

IDS = ["007", "7", "NA", "=1+1", "#N/A", "<b>", "$x_1$", "1234567890123456789", "a,b", 'a"b', "a\tb", "a\nb", " 道 "]


def lists_of(ids):
    return pd.DataFrame({"user_id": ids, "item_id": ids[::-1], "score": 0.5, "rank": 1})


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet", "a.XLSX"])
def test_ids_join_back_exactly(tmp_path, name):
    ids = IDS if name.endswith("XLSX") else [*IDS, "a\rb"]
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
        raise OSError("No space left on device")

    (tmp_path / "a.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fail)
    with pytest.raises(OSError, match="No space"):
        write_lists(lists_of(IDS), tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
