"""A log is read as its owner means it: what a row says, which column says it, and whether ids match."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import ppnw_lib as ppnw
from ppnw_lib.data.ids import Ids
from ppnw_lib.data.reading import read_attributes, read_ids, read_newer


@pytest.fixture
def write(tmp_path):
    def write(content, name="export.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, **options: ppnw.read_interactions(write(content), **options)


def liked(data):
    return "".join(data.items.values[data.item_idx[data.positive]])


def history(*events, column="event_type"):
    return pd.DataFrame({"user_id": "u", "item_id": "a", column: events})


@pytest.mark.parametrize(
    ("events", "is_liked"),
    [
        (["view"], True),
        (["impression"], False),
        (["click", "impression"], True),
        (["add_to_cart", "remove_from_cart"], False),
        (["AddToCart", "RemoveFromCart", "AddToCart"], True),
        (["cart", "purchase", "remove_from_cart"], True),
        (["view", "purchase", "Returned"], False),
        (["like", "dislike"], False),
        (["FOLLOW", "UNFOLLOW"], False),
        (["returning visit"], True),
        (["not returned"], True),
        (["purchase", "ｒｅｔｕｒｎ"], False),
    ],
)
def test_kinds_of_event(events, is_liked):
    assert ppnw.Interactions.from_frame(history(*events)).positive.tolist() == [is_liked]


def test_the_summary_counts_each_kind_and_like_chooses(read):
    content = "user,item,action\n1,a,view\n1,b,view\n1,b,Purchase\n1,c,purchase\n1,c,refund\n1,d,view\n"
    assert liked(read(content)) == "abd"
    data = read(content, like="purchase")
    assert liked(data) == "b"
    assert "Events: 3 'view' (seen only), 1 'refund' (takes back a like or purchase), 1 'purchase' (a" in data.summary()
    assert data.events.positive.tolist() == [False, False, True, False, False, False]
    assert liked(read(content, rating=False)) == "abcd"
    with pytest.raises(ppnw.DataError, match=r"kind 'buy'.*--like.*'view'"):
        read(content, like=["buy"])


def test_like_finds_its_column_under_any_name(read):
    assert liked(read("user,item,Vorgang\n1,a,Kauf\n1,b,Ansicht\n", like="kauf")) == "a"
    assert liked(read("user,item,behavior_type\n1,a,1\n1,b,4\n", like="4")) == "b"
    assert liked(read("user,item,liked\n1,a,ja\n1,b,nein\n", like="ja")) == "a"


@pytest.mark.parametrize(
    ("name", "kept", "undone"),
    [
        ("Financial Status", "paid", "voided"),
        ("order_type", "Sale", "Return"),
        ("what", "view", "dislike"),
        ("Is returned?", "", "Y"),
        ("cancelled", "0", "1"),
    ],
)
def test_what_was_undone_is_found_by_usual_values_or_a_flag(read, write, name, kept, undone):
    data = read(f"user,item,{name}\n" + f"1,a,{kept}\n" * 1000 + f"1,b,{undone}\n2,b,{kept}\n")
    assert data.positive.tolist() == [True, False, True]
    assert liked(read_newer(write(f"user,item,{name}\n2,a,{kept}\n"), data)) == "a"


def test_a_usual_kind_is_no_event_if_none_is_negative_or_it_follows_the_user(read):
    assert "Not used: 'medium'" in read("user,item,medium\n1,a,paid\n1,b,organic\n").summary()
    rows = "".join(f"1,{item},paid\n2,{item},cancelled\n" for item in "abc")
    assert read(f"user,item,subscription\n{rows}").positive.all()


def test_a_cancelled_order_is_void_and_a_products_type_is_no_event(read):
    assert liked(read("user,item,status\n1,a,paid\n1,a,cancelled\n1,b,cancelled\n")) == "a"
    tickets = "".join(f"{user},a,Return\n{user},b,Single\n" for user in range(3))
    assert read(f"user,item,type\n{tickets}").positive.all()


def test_quantities_net_out(read):
    data = read("user,item,Qty\n1,a,24\n1,a,-1\n1,b,2\n1,b,-2\n1,c,0.1\n1,c,0.2\n1,c,-0.3\n1,d,\n1,e,0\n")
    assert liked(data) == "ad"
    assert data.events.amount[:2].tolist() == [24, -1]


def test_quantities_are_read_with_any_decimal_mark_or_refused(read):
    assert liked(read("user;item;quantity\n1;a;1,5\n1;a;-1,5\n1;b;2,5\n")) == "b"
    with pytest.raises(ppnw.DataError, match=r"Row 3 has '\(2\)'"):
        read("user,item,quantity\n1,a,2\n1,a,(2)\n1,b,2\n")


def test_an_arrow_table_may_have_columns_of_any_type():
    tags = pa.array([["x"], []], pa.list_(pa.string_view()))
    table = pa.table({"user": [1, 2], "item": pa.array(["a", "b"], pa.string_view()), "description": tags})
    assert liked(ppnw.read_interactions(table)) == "ab"


def test_returns_with_a_positive_quantity_net_out_against_purchases_only(read):
    rows = "1,a,purchase,5\n1,a,return,1\n1,b,cart,1\n1,b,purchase,1\n1,b,return,1\n1,c,view,0\n"
    assert liked(read(f"user,item,event,quantity\n{rows}")) == "ac"


def test_a_click_without_a_purchase_is_still_a_like(read):
    assert liked(read("user,item,clicked,quantity\n1,a,1,0\n1,b,0,0\n1,c,1,2\n")) == "ac"


@pytest.mark.parametrize("mark", [0, -1])
def test_a_mark_that_may_mean_unrated_is_asked_about(mark):
    frame = pd.DataFrame({"user_id": 1, "item_id": list("abcde"), "rating": [mark, mark, mark, 7, 9]})
    with pytest.raises(ppnw.DataError, match=rf"3 rows of 5 are rated {mark}.*--min-rating"):
        ppnw.read_interactions(frame)
    assert liked(ppnw.read_interactions(frame, min_rating=mark)) == "abcde"
    assert liked(ppnw.read_interactions(frame, min_rating=1)) == "de"


@pytest.mark.parametrize("scale", [range(6), range(-2, 3), [0, 1], [-1, 1]])
def test_the_bottom_of_an_ordinary_scale_is_a_dislike(scale):
    ratings = np.tile(scale, 5)
    frame = pd.DataFrame({"user_id": 1, "item_id": range(len(ratings)), "rating": ratings})
    assert ppnw.read_interactions(frame).positive.tolist() == (ratings > 0).tolist()


@pytest.mark.parametrize(
    "column",
    [{"Rating": [5, 0]}, {"quantity": [2, -1]}, {"event": ["buy", "dislike"]}, {"clicked": [True, False]}],
    ids=lambda column: next(iter(column)),
)
def test_every_way_in_reads_a_frame_alike(column):
    frame = pd.DataFrame({"user_id": 1, "item_id": ["a", "b"], "timestamp": [1706659200, 1706659300], **column})
    data = ppnw.read_interactions(frame)
    assert liked(data) == "a"
    for other in (ppnw.Interactions.from_frame(frame), data.read_alike(frame), ppnw.read_interactions(pa.table(frame))):
        assert other.fingerprint == data.fingerprint


def test_a_history_is_read_with_the_training_datas_minimum_and_likes():
    rows = pd.DataFrame({"user_id": 1, "item_id": list("abc"), "rating": [5, 3, 5], "event": ["buy", "buy", "view"]})
    train = ppnw.Interactions.from_frame(rows, min_rating=4, like="buy")
    assert liked(train.read_alike(rows)) == "a"
    assert liked(train.read_alike(rows[2:])) == ""
    plain = train.read_alike(rows[["user_id", "item_id"]][1:])
    assert liked(plain) == "bc"
    assert liked(train.updated(plain)) == "abc"


def test_a_blank_column_never_beats_a_full_one(read):
    data = read("Device ID,Email,item,timestamp,date,rating,liked\n,x,a,,2024-01-02,,1\n,y,b,,2024-01-03,,0\n")
    assert data.account[0].startswith("Columns: user 'Email', item 'item', rating 'liked', timestamp 'date'.")
    with pytest.raises(ppnw.DataError, match=r"'user_id', 'cookie_id'\. 'user_id' is mostly blank.*--user"):
        read("user_id,cookie_id,item\n7,x,a\n,y,a\nNULL,z,b\n")


def test_a_parents_id_is_a_rival(read):
    with pytest.raises(ppnw.DataError, match=r"'sku', 'parent_sku'.*--item"):
        read("user,sku,parent_sku\n1,a-red,a\n")


def test_a_column_of_dates_is_used_or_pointed_out(read):
    assert str(read("user,item,Datum\n1,a,31.01.2024\n").timestamp[0]).startswith("2024-01-31")
    with pytest.raises(ppnw.DataError, match=r"'sent', 'paid'.*--timestamp"):
        read("user,item,sent,paid\n1,a,2024-01-02,2024-01-03\n")
    births = read("user,item,born\n1,a,1990-01-02\n1,b,1990-01-02\n1,c,1990-01-02\n")
    epochs = read("user,item,t\n1,a,1706659200\n1,b,1707659200\n")
    serials = read("user,item,Datum\n1,a,45322\n1,b,45330\n")
    compact = read("user,item,t\n1,a,31012024\n1,b,01022024\n")
    for data, name in ((births, "born"), (epochs, "t"), (serials, "Datum"), (compact, "t")):
        assert data.timestamp is None
        assert f"The dates in '{name}' were not used" in data.summary()
    assert read("user,item,version\n1,a,1.2.10\n1,b,10.11.12\n").timestamp is None


def test_titles_are_found_or_named_and_a_reviews_title_is_none(read):
    assert read("user,item,Description\n1,a,Mug\n").titles.tolist() == ["Mug"]
    assert read("user,item,Name\n1,a,Mug\n", title="name").titles.tolist() == ["Mug"]
    assert read("user,item,title,rating\n1,a,Great,5\n2,a,Awful,1\n").titles is None
    assert read("user,item,title\n1,a\n2,b,Pot\n").titles.tolist() == ["", "Pot"]
    with pytest.raises(ppnw.DataError, match=r"No column is named 'name'.*--title"):
        read("user,item\n1,a\n", title="name")


@pytest.mark.parametrize(
    ("dates", "options"),
    [
        ([31012024, 1022024], {}),
        ([31012024.0, 1022024.0], {}),
        (["310124", "010224"], {}),
        ([310124, 10224], {}),
        (["013124", "020124"], {}),
        ([240131, 240201], {"day_first": False}),
    ],
)
def test_compact_dates_are_ordered_as_dates(dates, options):
    frame = pd.DataFrame({"user": 1, "item": ["a", "b"], "date": dates})
    if options:
        with pytest.raises(ppnw.DataError, match="year could come first"):
            ppnw.read_interactions(frame)
    times = ppnw.read_interactions(frame, **options).timestamp
    assert np.datetime_as_string(times, "D").tolist() == ["2024-01-31", "2024-02-01"]


@pytest.mark.parametrize("months", [[202312, 202401], [201012, 201101]])
def test_months_in_six_digits_give_an_order(read, months):
    assert read("user,item,date\n1,a,{}\n1,b,{}\n".format(*months)).timestamp.tolist() == months


def test_an_epoch_cutoff_splits_epoch_times():
    frame = pd.DataFrame({"user_id": 1, "item_id": ["a", "b"], "timestamp": [1706659200, 1706659300]})
    assert liked(ppnw.split_by_time(ppnw.Interactions.from_frame(frame), cutoff=1706659250).test) == "b"


def test_a_guessed_encoding_shows_the_ids_as_read(read):
    content = "user,item\nЯ,a\n".encode("cp1251")
    with pytest.warns(ppnw.DataWarning, match=r"Windows-1252.*'ß'.*--encoding"):
        assert "Windows-1252" in read(content).summary()
    assert read(content, encoding="cp1251").users.values.tolist() == ["Я"]
    assert "Windows-1252" not in read("user,item,note\n1,a,é\n".encode("cp1252")).summary()


@pytest.mark.parametrize(
    ("content", "options", "items"),
    [
        ("1::a::5\n2::b::3\n", {"header": ["user", "item", "rating"]}, ["a", "b"]),
        ('user::item\n1::"a::b"\n', {}, ["a::b"]),
        ("1 a  5\n2 b 3 \n", {"header": ["user", "item", "rating"]}, ["a", "b"]),
        ("user~item\n1~a,b\n", {"sep": "~"}, ["a,b"]),
        ("user§item\n1§a\n", {"sep": "§"}, ["a"]),
        ("user\titem\n1\ta\n", {"sep": "\\t"}, ["a"]),
        ('user,item\n1,"12\\", tin"\n2,"a \\"b\\" c"\n', {}, ['12", tin', 'a "b" c']),
        ('user,item,note\n1,"C:\\",x\n', {}, ["C:\\"]),
    ],
)
def test_other_separators_and_backslashed_quotes(read, content, options, items):
    assert sorted(read(content, **options).items.values) == items


def test_a_folder_of_csv_parts(write):
    write("user,item\n1,a\n", "sales/date=2024-01-02/part-0.csv")
    write("user,item\n2,b\n", "sales/date=2024-01-03/part-1.csv")
    write("", "sales/_SUCCESS")
    folder = write(b"crc\0", "sales/.part-0.csv.crc").parent
    found = ppnw.read_interactions(folder).to_frame().astype("str")
    assert found.to_numpy().tolist() == [["1", "a", "2024-01-02"], ["2", "b", "2024-01-03"]]
    write("item,user\nc,3\n", "sales/date=2024-01-04/part-2.csv")
    with pytest.raises(ppnw.DataError, match=r"part-2\.csv' differ"):
        ppnw.read_interactions(folder)


def test_what_is_not_a_row_for_each_pair_says_so(read):
    with pytest.raises(TypeError, match=r"got csr_array.*nonzero"):
        ppnw.read_interactions(csr_array(np.eye(2)))
    for options in ({}, {"header": ["user", "item"]}):
        with pytest.raises(ppnw.DataError, match="one row for each pair"):
            read("0 5 6 7\n1 5 8\n", **options)


def test_placeholders_and_dominant_users_are_pointed_out():
    def summary(users, items):
        return ppnw.read_interactions(pd.DataFrame({"user": users, "item": items})).summary()

    assert "such as '(not set)'" in summary([1, 2], ["a", "(not set)"])
    assert "User '0' has 60% of the rows, and may be a placeholder" in summary([0, 0, 0, 1, 2], list("abcab"))
    assert "User '9' has 83% of the rows, 20 times" in summary([9] * 20 + [1, 2, 3, 4], [*range(20), 1, 1, 1, 1])
    assert "No two users share an item" in summary([1, 2] * 10, range(20))
    assert len(summary([0, 0, 1, 1, 2], list("ababa")).splitlines()) == 3


@pytest.mark.parametrize(
    ("known", "given", "message"),
    [
        (["0011", "0012", "7000"], [11, 7000], "'11' there is '0011'"),
        (["10001.0", "10002.0"], ["10001"], r"'10001' there is '10001\.0'"),
        (["ann@x", "bob@x"], ["Ann@x"], "'Ann@x' there is 'ann@x'"),
        (["a", "b"], ["x", "y"], "none is known.*'x'.*'a'"),
    ],
)
def test_a_wholesale_mismatch_shows_an_id_of_each_side(known, given, message):
    with pytest.raises(ppnw.DataError, match=message):
        Ids.encode(known, "item")[0].require_match(given, "the lists")


def test_new_ids_are_no_mismatch():
    ids = Ids.encode(["007", "a", "b"], "user")[0]
    assert ids.require_match(["a", "new"], "the lists") is None
    assert ids.require_match(["007", "7"], "the lists") is None
    assert ids.require_match(["new"], "the history", may_all_be_new=True) is None


@pytest.mark.parametrize("few", [[7, "007", "x", 8], ("7",), np.array([7, 9]), np.array(["007"]), [], [7.0], [True]])
def test_a_few_ids_are_found_as_many_are(few):
    ids = Ids.encode(["7", "007", "x"], "user")[0]
    assert ids.find(few).tolist() == ids.find(pd.Series(list(few), dtype=object)).tolist()


def test_test_rows_and_newer_exports_must_match_the_training_ids(write):
    train = pd.DataFrame({"user_id": ["1.0", "2.0"], "item_id": ["011", "012"], "rating": [5, 0]})
    with pytest.raises(ppnw.DataError, match="test rows"):
        ppnw.Split.from_frames(train, pd.DataFrame({"user_id": ["1.0"], "item_id": [12]}))
    data = ppnw.Interactions.from_frame(train)
    with pytest.raises(ppnw.DataError, match=r"user ids in .*export\.csv.*'1' there is '1\.0'"):
        read_newer(write("user,item,rating\n1,012,4\n"), data)
    with pytest.raises(ppnw.DataError, match="Not every row was a like"):
        read_newer(write("user,item\nnew,012\n"), data)
    assert len(read_newer(write("user,item\nnew,012\n"), data, rating=False)) == 1


def test_a_week_without_a_cancellation_is_read_but_a_lost_minimum_is_not(write, read):
    orders = read("user,item,status\n1,a,paid\n1,b,cancelled\n")
    assert liked(orders.updated(read_newer(write("user,item,status\n1,b,paid\n"), orders))) == "ab"
    plays = read("user,item,plays\n1,a,5\n1,b,1\n", rating="plays", min_rating=3)
    with pytest.raises(ppnw.DataError, match="--rating"):
        read_newer(write("user,item,plays\n2,a,1\n"), plays)
    assert liked(read_newer(write("user,item,plays\n2,a,1\n"), plays, rating="plays")) == ""


def test_a_list_of_ids_with_spaces_is_not_split(write):
    assert read_ids(write("Blue mug\nstd::map\n"), "item")["item_id"].tolist() == ["Blue mug", "std::map"]


@pytest.mark.parametrize(
    ("header", "options"),
    [("sku;Product name;brand", {}), ("id;title;brand", {}), ("nr;text;brand", {"item": "nr", "title": "text"})],
)
def test_attributes(write, header, options):
    frame = read_attributes(write(f"{header}\n007;Mug;Acme\n;;\n8;Pot;\n"), rating="stars", **options)
    assert frame.fillna("").to_dict("list") == {"item_id": ["007", "8"], "title": ["Mug", "Pot"], "brand": ["Acme", ""]}


def test_attributes_need_an_item_column(write):
    with pytest.raises(ppnw.DataError, match=r"export\.csv: Expected a column item_id.*'colour', 'size'"):
        read_attributes(write("colour,size\nred,4\n"))
