"""The files behind ``--users``, ``--allow`` and ``--block``."""

import pytest

import ppnw_lib as ppnw
from ppnw_lib.data.reading import read_ids


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("007\n\n7\n b\n", {"item_id": ["007", "7", " b"]}),
        ("SKU\n007\na;b\n", {"item_id": ["007", "a;b"]}),
        ("reason;artikel\nsold out;007\n", {"item_id": ["007"]}),
        ("item_id,user_id\na,1\n", {"user_id": ["1"], "item_id": ["a"]}),
        ("", {"item_id": []}),
    ],
)
def test_lists_of_ids(tmp_path, content, expected):
    (tmp_path / "ids.txt").write_text(content)
    assert read_ids(tmp_path / "ids.txt", "item", item="artikel").to_dict("list") == expected


def test_a_list_of_users_is_not_taken_for_items(tmp_path):
    (tmp_path / "ids.txt").write_text("user_id\n1\n")
    with pytest.raises(ppnw.DataError, match="one item id a line"):
        read_ids(tmp_path / "ids.txt", "item")


def test_a_pair_with_a_blank_user_is_refused(tmp_path):
    (tmp_path / "block.csv").write_text("user_id,item_id\n1,5\n,296\n")
    with pytest.raises(ppnw.DataError, match="blank in row 3"):
        read_ids(tmp_path / "block.csv", "item")
