"""Whatever form a table is saved in, the same interactions come back."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppnw_lib as ppnw
from ppnw_lib.data.reading.formats.text import TextFile

AWKWARD_IDS = ["007", "7", "7.0", "NA", "null", "None", "9007199254740993", "9007199254740992", "1234567890123456789"]
AWKWARD_IDS += ["=1+1", "<b>", "$x_1$", "a,b", "a;b", "a\tb", 'say "hi"', "two\nlines", "é€", "2024-01-31", "1e5", "a "]
# The 31st shows whether the day or the month comes first.
FIRST_ROW = ("first", "row", 4.5, datetime(2024, 1, 31))


def rows_with(ids):
    ratings = st.sampled_from([-2.0, 0.5, 1.0, 3.5, 5.0])
    times = st.datetimes(datetime(1995, 1, 1), datetime(2025, 1, 1)).map(lambda time: time.replace(microsecond=0))
    return st.lists(st.tuples(ids, ids, ratings, times), max_size=12).map(lambda rows: [FIRST_ROW, *rows])


WESTERN_ROWS = rows_with(st.sampled_from(AWKWARD_IDS))
ANY_ROWS = rows_with(
    st.sampled_from(AWKWARD_IDS) | st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=4)
)
HEADERS = st.sampled_from(
    [
        ["user_id", "item_id", "rating", "timestamp"],
        ["userId", "movieId", "Rating", "Date"],
        ["Customer ID ", "SKU ", "STARS ", "Order Date "],
    ]
)
TIME_SPELLINGS = st.sampled_from(
    [
        *(
            lambda time, form=form: time.strftime(form)
            for form in (
                *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S", "%Y%m%d%H%M%S"),
                *("%d/%m/%Y %H:%M:%S", "%d.%m.%y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"),
                *("%d %b %Y %H:%M:%S", "%B %d, %Y %H:%M:%S", "%Y-%m-%d %H:%M:%S UTC"),
            )
        ),
        lambda time: time.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=time.month - 6.5))).isoformat(),
        lambda time: str(int(time.replace(tzinfo=UTC).timestamp())),
        lambda time: str(int(time.replace(tzinfo=UTC).timestamp()) * 10**3),
        lambda time: str(int(time.replace(tzinfo=UTC).timestamp()) * 10**9),
        lambda time: f"{time.replace(tzinfo=UTC).timestamp():,.1f}",
        lambda time: str((time - datetime(1899, 12, 30)) / timedelta(days=1)),
    ]
)


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("export.csv", content)
    return packed.getvalue()


PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".zip": zipped}
PACKERS |= {
    ".xz": lambda content: lzma.compress(content, preset=0),
    ".zst": lambda content: pa.compress(content, "zstd"),
}


def assert_holds(data, rows):
    """Against the rules written out in plain Python: the latest row of each pair, liked if rated above 0."""
    latest = {(user, item): (rating, time, rating > 0) for user, item, rating, time in sorted(rows, key=lambda r: r[3])}
    found = data.to_frame().assign(liked=data.positive).itertuples(index=False, name=None)
    assert len(data) == len(latest)
    assert {row[:2]: row[2:] for row in found} == latest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forms")


@pytest.mark.filterwarnings("ignore:The file is not all UTF-8")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@settings(max_examples=20)
@given(choose=st.data())
def test_any_form_of_csv_reads_back(folder, encoding, choose):
    draw = choose.draw
    rows, spell = draw(WESTERN_ROWS if encoding == "cp1252" else ANY_ROWS), draw(TIME_SPELLINGS)
    mark, order = draw(st.sampled_from(".,")), draw(st.permutations(range(5)))
    table = [[*draw(HEADERS), "channel"]]
    table += [[user, item, str(rating).replace(".", mark), spell(time), "web"] for user, item, rating, time in rows]
    table = [[row[place] for place in order] for row in table]
    table.insert(draw(st.integers(1, len(table))), draw(st.sampled_from([[], [""] * 5, ["  "]])))
    title = draw(st.sampled_from([[], [["Sales, January; all shops"], []], [["Exported", "2024"]]]))
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=draw(st.sampled_from(",;\t|")),
        lineterminator=draw(st.sampled_from(["\n", "\r\n"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    ).writerows(title + table)
    packing = draw(st.sampled_from(list(PACKERS)))
    path = folder / f"export.csv{packing}"
    path.write_bytes(PACKERS[packing](text.getvalue().encode(encoding)))
    assert_holds(ppnw.read_interactions(path), rows)


@given(rows=ANY_ROWS, header=HEADERS, form=st.sampled_from(["frame", "parquet", "jsonl", "json", "xlsx"]))
def test_every_other_format_reads_back(folder, rows, header, form):
    frame, path = pd.DataFrame(rows, columns=header), folder / f"export.{form}"
    if form == "parquet":
        frame.to_parquet(path)
    elif form == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Notes"])
        sheet = book.create_sheet("Data")
        for row in [["Sales"], [], header, *rows]:
            sheet.append([None, *row])
        for cell in (cell for row in sheet for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
        book.save(path)
    elif form != "frame":
        frame.to_json(path, orient="records", lines=form == "jsonl", date_format="iso")
    assert_holds(ppnw.read_interactions(frame if form == "frame" else path), rows)


@settings(max_examples=150)
@given(
    ids=st.lists(st.text("aZ0=<$é€üñ道бأت😀", min_size=1, max_size=4), min_size=1, max_size=5),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_the_encoding_is_found_from_ids_that_look_like_no_language(folder, ids, encoding):
    content = "".join(f"{id_},1\n" for id_ in ids).encode(encoding, errors="replace")
    (folder / "ids.csv").write_bytes(content)
    with TextFile.survey(folder / "ids.csv", None).text() as text:
        assert text.read() == content.decode(encoding)


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('user,item,rating\na,"x\ny","4,5"\n', ["a", "x\ny", 4.5]),
        ('user,rating,item\n"a\nb",4,"x\ny"\n', ["a\nb", "x\ny", 4]),
    ],
)
def test_line_breaks_in_ids_do_not_pass_for_stray_quotes(folder, text, row):
    (folder / "breaks.csv").write_text(text)
    assert ppnw.read_interactions(folder / "breaks.csv").to_frame().values.tolist() == [row]
