"""Untidy, doubtful and faulty exports give the right interactions or a clear error."""

import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib.data import limits

EMPTY_ZIP = b"PK\x05\x06" + bytes(18)


@pytest.fixture
def read(tmp_path):
    def read(content, name="export.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return ppnw.read_interactions(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "user,item\r1,a\r2,b\r",
        "sep=;\nuser;item\n1;a\n2;b",
        'user, item, title\n1, "a", "x, y"\n2, b, z\n',
        "user,item\n1,a,\n2,b,\n",
        "user,item,remark\n1,a\n2,b,fine\n",
        "user,item\n1,a\nuser,item\n\ufeffuser,item\n2,b\n",
        "user,item,order,gender,failures\n1,a,0,F,0\n2,b,2,F,0\n",
        "user,item,price\n1,a,5\n2,b,6\nTotal,2,11\n",
        "Product ID,Product,user,User name\na,Apple,1,Ann\nb,Bean,2,Bob\n",
        "user,item,rating,date\n1,a,,\n2,b,,\n",
        "user,item\n----,----\n1,a\n2,b\n",
        "user_pseudo_id,Lineitem sku\n1,a\n2,b\n",
        "user_id:token\titem_id:token\n1\ta\n2\tb\n",
        "user,item,Time (s)\n1,a,30\n2,b,12\n",
        "user,item,quantity,is_mobile\n1,a,2,0\n2,b,1,1\n",
    ],
)
def test_untidy_files_read_as_the_clean_one(read, content):
    assert read(content).to_frame().to_dict("list") == {"user_id": ["1", "2"], "item_id": ["a", "b"]}


def test_an_encoding_that_shows_only_late_in_a_large_file(read):
    with pytest.warns(ppnw.DataWarning, match="Windows-1252.*'é'.*--encoding"):
        assert "é" in read(("user,item\n" + "1,aaaaaaaaaaaaaaaaaaaa\n" * 50_000 + "2,é").encode("cp1252")).items.values


def test_quotes_in_a_tsv_that_does_not_use_quoting_are_text(read):
    items = ['"Heat', '"Heat"', '12" single', '"Weird Al" Yankovic']
    assert list(read("user\titem\n" + "".join(f"1\t{item}\n" for item in items)).items.values) == items


def test_the_summary_accounts_for_every_row(read):
    content = "Report\nuser,item,rating,date,shop\n1,a,5,2024-01-02,x\n,b,3,,x\n\n1,a,0,2024-01-01,x\n2, ,oops,,x\n"
    content += "2,a,0,2024-01-03,x\n2,b,n/a,,x\n"
    with pytest.warns(ppnw.DataWarning, match="blank (user|item) id"):
        assert read(content).summary().splitlines() == [
            "Columns: user 'user', item 'item', rating 'rating', timestamp 'date'. Not used: 'shop'.",
            "Read 7 rows.",
            "Skipped 1 empty row.",
            "Dropped 1 row with a blank user id (row 4).",
            "Dropped 1 row with a blank item id (row 7).",
            "Merged 1 row into a later one of the same user and item.",
            "Kept 1 pair as seen but not liked: rated 0 or less.",
            "Kept 1 pair with a blank rating as liked.",
            "Gave the earliest time to 1 row with a blank timestamp.",
            "Times run from 2024-01-01 to 2024-01-03.",
            "Result: 2 users, 2 items and 3 pairs, 2 of them liked.",
        ]


@pytest.mark.parametrize("name", ["clicked", "Is Purchased", "label", "rating", "Liked?", "Rating (0-5)"])
@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("TRUE", "FALSE"), ("yes", "no"), ("1", ""), ("Like", "Dislike")])
def test_a_flags_zeros_are_seen_but_not_liked(read, name, yes, no):
    data = read(f"user,item,{name}\n1,a,{yes}\n1,b,{no}\n2,a,{no}\n2,b,{yes}\n")
    assert data.positives.toarray().tolist() == [[1, 0], [0, 1]]
    assert data.seen.nnz == 4


def test_a_flag_counts_in_a_frame_too():
    frame = pd.DataFrame({"user_id": [1, 1], "item_id": ["a", "b"], "clicked": [True, False]})
    assert ppnw.Interactions.from_frame(frame).positive.tolist() == [True, False]


@pytest.mark.parametrize("name", ["adult", "likes"])
def test_a_property_of_the_user_says_nothing_of_liking(read, name):
    assert read(f"user,item,{name}\n1,a,0\n1,b,0\n1,c,0\n2,a,1\n2,b,1\n").positive.all()


def test_returns_are_not_likes(read):
    data = read("CustomerID,StockCode,Quantity\n1,a,2\n1,b,1\n1,b,-1\n")
    assert data.positive.tolist() == [True, False]


def test_blank_ratings(read):
    content = "user,item,rating\n1,a,0\n1,a,\n1,b,\n1,c,3\n1,d,4\n"
    assert read(content).positive.tolist() == [False, True, True, True]
    assert read(content, min_rating=4).positive.tolist() == [False, False, False, True]


def test_undated_rows_are_never_the_latest(read):
    data = read(
        "user,item,rating,date\n1,a,5,2024-01-01\n1,a,2,\n1,b,3,2024-02-01\n1,c,3,NULL\n1,c,1,0000-00-00 00:00:00"
    )
    assert data.rating.tolist() == [5, 3, 1]
    assert ppnw.leave_one_out(data, pick="last").test.items.values.tolist() == ["b"]


@pytest.mark.parametrize(
    ("columns", "cells", "times"),
    [
        ("date,time", ["31/01/2024,10:30", "01/02/2024,"], ["2024-01-31 10:30", "2024-02-01"]),
        ("time", ["2024-01-31T10:00+05:00", "2024-01-31T10:00"], ["2024-01-31 05:00", "2024-01-31 10:00"]),
        ("time", ["1706659200", "1706659201000"], ["2024-01-31", "2024-01-31 00:00:01"]),
        ("time", ["2024-01-31 10:00 UTC+2", "2024-01-31 10:00 GMT-03:30"], ["2024-01-31 08:00", "2024-01-31 13:30"]),
        ("Date (local)", ["Wed Jan 31 2024 10:00:00 GMT+0100 (CET)", "2024-02-01"], ["2024-01-31 09:00", "2024-02-01"]),
        ("time", ["202401311030", "202402010000"], ["2024-01-31 10:30", "2024-02-01"]),
        ("date", ["31012024", "1022024"], ["2024-01-31", "2024-02-01"]),
        ("date", ["01312024", "02012024"], ["2024-01-31", "2024-02-01"]),
        ("date", ["31-Jan-24", "45323"], ["2024-01-31", "2024-02-01"]),
        ("date", ["20240131", "20240201"], ["2024-01-31", "2024-02-01"]),
    ],
)
def test_times(read, columns, cells, times):
    data = read(f"user,item,{columns}\n1,a,{cells[0]}\n1,b,{cells[1]}\n")
    assert list(data.timestamp) == [pd.Timestamp(time) for time in times]


@pytest.mark.parametrize(
    ("content", "message", "options", "column", "value"),
    [
        (
            "user,item,date\n1,a,01/02/2024",
            "Row 2 .*01/02/2024.*--day-first",
            {"day_first": True},
            "timestamp",
            pd.Timestamp("2024-02-01"),
        ),
        (
            "user,item,date\n1,a,01/02/2024",
            "--month-first",
            {"day_first": False},
            "timestamp",
            pd.Timestamp("2024-01-02"),
        ),
        ("user;item;rating\n1;a;1,250", "Row 2 .*1,250.*--decimal", {"decimal": ","}, "rating", 1.25),
        ("user;item;rating\n1;a;1,250", "--decimal", {"decimal": "."}, "rating", 1250),
        (
            "user_id,customer_id,item\n1,2,a",
            "'user_id', 'customer_id'.*--user",
            {"user": "Customer ID"},
            "user_id",
            "2",
        ),
        ("kunde;artikel\n1;a", "'kunde', 'artikel'.*--user", {"user": "kunde", "item": "artikel"}, "item_id", "a"),
        ("1\ta\n", "--header", {"header": ["user", "item"]}, "item_id", "a"),
        ("user,item,gekauft\n1,a,0\n1,b,1", "'gekauft'.*--rating.*--no-rating", {"rating": "gekauft"}, "rating", 0),
        ("user,item,clicked,bought\n1,a,1,0\n1,b,0,0", "'clicked', 'bought'", {"rating": "clicked"}, "rating", 1),
        ("user,item,rating\n1,a,good", "Row 2 has 'good'.*--no-rating", {"rating": False}, "item_id", "a"),
        ("user,item,date\n1,a,soon", "Row 2 has 'soon'.*--no-timestamp", {"timestamp": False}, "item_id", "a"),
        ("user,item\n1,a".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, "item_id", "a"),
        ("user,item\n1,、".encode("shift-jis"), "--encoding", {"encoding": "shift-jis"}, "item_id", "、"),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, content, message, options, column, value):
    with pytest.raises(ppnw.DataError, match=message):
        read(content)
    assert read(content, **options).to_frame()[column][0] == value


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "\n \n", "empty"),
        ("a.xlsx", "", "empty"),
        ("a.csv", "user,item\n", "no interactions"),
        ("a.dat", "1::1193::5\n", "only one column, '1::1193::5'.*one row for each pair.*--sep.*--header"),
        ("a.csv", "user,item,item\n1,a,b\n", "2 columns are named 'item'"),
        ("a.csv", "user,title,item\n1,Hello, world,a\n", "Row 2 has 4 cells"),
        ("a.csv", "user,item,rating\n1,100,5\n1,10", "Row 3 has 2 cells.*cut short"),
        ("a.csv", 'user,item\n1,"a\n2,b\n3,c\n', "Row 2 .* quote"),
        ("a.csv", 'user,item\n1,a\n2,"b\n', "Row 3 .* quote"),
        ("a.csv", "user,item,is_keen\n1,a,1\n1,b,-1\n", "'is_keen' is a yes-or-no flag"),
        ("a.csv", "user,item,date\n1,a,24/01/15\n1,b,24/02/13\n", "year could come first"),
        ("a.jsonl", '{"user": 1, "item": [2, 3]}', "'item' holds a list"),
        ("a.csv", "who,what,role,kind\n1,a,member,video\n2,b,member,book\n3,c,guest,video\n", "'who', 'what'"),
        ("a.csv", "user,item,rating\n1,a,inf\n", "Row 2 has 'inf'"),
        ("a.csv", "user,item,date\n1,a,13/01/2024\n1,b,14/01/2024\n1,c,01/13/2024\n", "Row 4 .*day first"),
        ("a.csv", "user,item,date\n1,a,2024-01-01\n1,b,2024-02-30\n", "Row 3 has '2024-02-30'"),
        ("a.csv", "user,item,date\n1,a,2024-01-01\n1,b,10:30\n1,c,2024-01-01\n", "Row 3 has '10:30'"),
        ("a.csv.gz", gzip.compress(b"user,item\n1,a\n")[:-6], "damaged"),
        ("a.xlsx", "user,item\n1,a\n", "not what its ending says"),
        ("a.xlsx", EMPTY_ZIP, "not an Excel workbook"),
        ("a.jsonl", '{"user": 1, "item": 2}\n' * 1000 + '{"user": 1, "item": [2]}', "record 1001, 'item' holds a list"),
        ("a.parquet", "user,item\n1,a\n", "not what its ending says"),
        ("a.xls", "old", "Save it as .xlsx"),
        ("a.jsonl", '{"user": 1, "item": 2}\n{"user": 1, "it', "Line 2 is not JSON"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_faulty_file_is_refused_by_name(read, name, content, message):
    with pytest.raises(ppnw.DataError, match=f"{name}: .*{message}"):
        read(content, name)


@pytest.mark.filterwarnings("ignore::ppnw_lib.errors.DataWarning")
def test_long_integers_survive_a_blank(read, tmp_path):
    users = [9007199254740992, 9007199254740993]
    frame = pd.DataFrame({"user": pd.array([*users, None], "Int64"), "item": "a"})
    frame.to_parquet(tmp_path / "a.parquet")
    assert ppnw.read_interactions(frame).users.values.tolist() == users
    assert ppnw.read_interactions(tmp_path / "a.parquet").users.values.tolist() == users
    for odd in (None, 1.0, "x", 2**70):
        lines = "\n".join(json.dumps({"user": user, "item": "a"}) for user in [*users, odd])
        assert set(map(str, users)) <= set(read(lines, "a.jsonl").users.values)


def test_ids_that_were_rounded_are_refused(tmp_path):
    for kind, user in ((np.float64, 2**53), (np.float32, 2**24)):
        with pytest.raises(ppnw.DataError, match="may have merged"):
            ppnw.read_interactions(pd.DataFrame({"user": np.array([user], kind), "item": "a"}))
    pd.DataFrame({"user": [1234567890123450], "item": "a"}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(ppnw.DataError, match=r"Cell A2.*may have merged"):
        ppnw.read_interactions(tmp_path / "a.xlsx")


def test_excel_ids_are_as_the_sheet_shows_them_and_sheets_can_be_chosen(tmp_path):
    book = openpyxl.Workbook()
    for row in (["user", "item"], [7, 1.0], [7, 2]):
        book.active.append(row)
    book.active["A3"].number_format = "000"
    book.copy_worksheet(book.active).title = "Copy"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ppnw.DataError, match=r"'Sheet', 'Copy'.*--sheet"):
        ppnw.read_interactions(tmp_path / "a.xlsx")
    data = ppnw.read_interactions(tmp_path / "a.xlsx", sheet="Copy")
    assert data.to_frame().to_dict("list") == {"user_id": ["7", "007"], "item_id": ["1", "2"]}


@pytest.mark.filterwarnings("ignore::ppnw_lib.errors.DataWarning")
def test_the_callers_frame_is_not_modified():
    frame = pd.DataFrame({"user": [2, 1, 1], "item": ["a", "b", "b"], "stars": [1.5, 2, 3], "date": ["2024-01-31"] * 3})
    frame = pd.concat([frame, frame.assign(item=None, stars=np.nan, date=None)])  # Its row labels repeat.
    before = frame.copy(deep=True)
    data = ppnw.read_interactions(frame)
    data.rating[:] = 0
    pd.testing.assert_frame_equal(frame, before)
    assert ppnw.read_interactions(frame.set_index("user")).users.values.tolist() == [1, 2]


@pytest.mark.parametrize("kind", ["row", "user", "item"])
def test_data_past_a_limit_is_refused(read, monkeypatch, kind):
    monkeypatch.setitem(limits.LIMITS, kind, 2)
    assert len(read("user,item\n1,a\n2,b\n")) == 2
    with pytest.raises(ppnw.DataError, match=f"more than 2 {kind}s"):
        read("user,item\n1,a\n2,b\n3,c\n")


def test_a_file_that_cannot_fit_in_memory_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "available_bytes", lambda: 100)
    with pytest.raises(ppnw.DataError, match="2 rows takes at least"):
        read("user,item\n1,a\n2,b\n")


@pytest.mark.parametrize("name", ["parts.parquet", "day=1/../day=2/parts.parquet.gzip"])
def test_ids_in_the_names_of_parquet_folders_stay_as_given(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day=1").mkdir()
    frame = pd.DataFrame({"user_id": ["7", "007"], "item_id": [1, 2], "rating": [0, 4]})
    frame.to_parquet(name, partition_cols=["user_id", "rating"])
    assert ppnw.read_interactions(name).to_frame().to_dict("list") == frame.to_dict("list")


def test_a_databases_null_is_kept_as_an_id_and_pointed_out(read):
    assert "1 user id that may stand for a missing value, such as 'NULL'" in read("user,item\nNULL,a\n1,a").summary()


def test_a_source_must_be_a_path_or_a_frame():
    with pytest.raises(TypeError, match="path or a pandas, polars or Arrow table, got list"):
        ppnw.read_interactions([(1, "a")])


@pytest.mark.filterwarnings("ignore::ppnw_lib.errors.DataWarning")
def test_titles():
    frame = pd.DataFrame({"user": 1, "sku": [7, 7, 8], "Product name": ["Tea", "Tea", None]})
    assert ppnw.read_interactions(frame).titles.tolist() == ["Tea", ""]
    assert ppnw.read_interactions(frame[["user", "Product name"]]).titles is None


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("closed_in", [3, 40])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path, separator, closed_in):
    titles = {2: '"Heroes (remastered', closed_in: 'Blue Monday 12"'}
    rows = [["user", "item", "title"], *([f"u{n}", f"i{n}", titles.get(n, "x")] for n in range(50))]
    (tmp_path / "a.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
    with pytest.raises(ppnw.DataError, match=f"Row 4 .* next {closed_in - 2} lines"):
        ppnw.read_interactions(tmp_path / "a.csv")


def test_prose_with_line_breaks_and_commas_is_one_cell(tmp_path):
    (tmp_path / "a.csv").write_text('user,item,review\n1,a,"Good.\nLong, dark, odd."\n2,b,fine\n')
    assert len(ppnw.read_interactions(tmp_path / "a.csv")) == 2


def test_a_flag_in_another_language_is_read_or_refused():
    export = pd.DataFrame({"user": [1, 1, 2], "item": list("aba"), "liked": ["WAHR", "FALSCH", "FALSCH"]})
    assert ppnw.read_interactions(export).positive.tolist() == [True, False, False]
    with pytest.raises(ppnw.DataError, match="'liked' holds 'ja', 'nein'"):
        ppnw.read_interactions(export.assign(liked=["ja", "nein", "nein"]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["31012024", "01022024", "NULL", "00000000"], ["2024-01-31", "2024-02-01", "2024-01-31", "2024-01-31"]),
        (["2024-01-31 10.11.12", "2024-02-01 09.00.00"], ["2024-01-31 10:11:12", "2024-02-01 09:00:00"]),
        (["31.01.2024 10.11.12", "01.02.2024 9.00.00"], ["2024-01-31 10:11:12", "2024-02-01 09:00:00"]),
        (["10:30 31.01.24", "09:00 01.02.24"], ["2024-01-31 10:30", "2024-02-01 09:00"]),
        (["31-01-24", "01-02-24"], ["2024-01-31", "2024-02-01"]),
    ],
)
def test_blank_markers_and_dotted_clocks_leave_dates_right(cells, expected):
    frame = pd.DataFrame({"user": "a", "item": range(len(cells)), "date": cells})
    assert ppnw.read_interactions(frame).to_frame()["timestamp"].tolist() == list(map(pd.Timestamp, expected))


def test_dashed_dates_that_may_begin_with_a_short_year_are_refused():
    frame = pd.DataFrame({"user": "a", "item": [1, 2, 3], "date": ["15-01-01", "16-02-01", "24-12-01"]})
    with pytest.raises(ppnw.DataError, match="year could come first"):
        ppnw.read_interactions(frame)


def test_a_blank_quantity_is_not_a_dislike():
    frame = pd.DataFrame({"user": "a", "item": [1, 2, 3], "quantity": [1, None, 1]})
    assert ppnw.read_interactions(frame).positive.all()


def test_negative_numbers_under_an_unusual_name_are_pointed_out():
    export = pd.DataFrame({"user": [1, 1, 2, 2], "item": list("abab"), "Menge": [2, 1, -1, 3], "hash": [-7, 5, -3, 9]})
    assert "some are negative in 'Menge'. " in ppnw.read_interactions(export).summary()
    assert ppnw.read_interactions(export, rating="Menge").positive.tolist() == [True, True, False, True]
