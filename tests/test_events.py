"""A log keeps its events, and any part of it is what reading that part would give."""

import numpy as np
import pandas as pd
import pytest

from ppnw_lib import DataError, Interactions, split_by_time, storage
from ppnw_lib.data.events import stable_order


def log_of(rows, columns="user_id item_id timestamp", **options):
    return Interactions.from_frame(pd.DataFrame(rows, columns=columns.split()), **options)


def random_frame(seed, n_rows=60):
    """Few users, items and days, so that repeats, ties and blanks are common. Sorted by time, blanks first."""
    rng = np.random.default_rng(seed)
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, n_rows), "D"))
    frame = pd.DataFrame(
        {
            "user_id": rng.integers(0, 5, n_rows),
            "item_id": rng.choice(list("abcdef"), n_rows),
            "timestamp": days.mask(rng.random(n_rows) < 0.1 * (seed % 2)),
            "rating": rng.choice([np.nan, 0, 1, 1, 1, 1, 1, 1, 4], n_rows),
            "quantity": rng.choice([np.nan, -2, 1, 2, 3], n_rows),
            "title": rng.choice(["", "", "Tea", "Mug", "Pot"], n_rows),
        }
    )
    frame = frame.drop(columns=[name for name in ("rating", "quantity", "title") if rng.random() < 0.3])
    return frame.sort_values("timestamp", kind="stable", na_position="first")


def read(frame):
    return Interactions.from_frame(frame, title="title" if "title" in frame else None)


def assert_same(ours, expected):
    assert ours.fingerprint == expected.fingerprint
    pd.testing.assert_frame_equal(ours.to_frame(), expected.to_frame())
    np.testing.assert_equal(vars(ours.events), vars(expected.events))


def test_events_are_sorted_by_time_and_then_by_position():
    rows = [("u", "c", 2, 24), ("u", "b", 1, 3), ("u", "a", 2, None), ("u", "c", 5, -1), ("u", "b", 4, -3)]
    events = log_of(rows, "user_id item_id timestamp quantity").events
    assert events.item_idx.tolist() == [1, 2, 0, 1, 2]
    assert events.timestamp.tolist() == [1, 2, 2, 4, 5]
    assert events.amount.tolist() == [3, 24, 1, -3, -1]
    assert events.positive.tolist() == [False, True, True, False, False]
    assert (events.user_idx.dtype, events.amount.dtype) == (np.int32, np.float32)


@pytest.mark.parametrize("seed", range(20))
def test_taking_events_equals_reading_only_those_rows(seed):
    frame = random_frame(seed)
    mask = np.random.default_rng(seed).random(len(frame)) < (0.1, 0.6)[seed % 3 > 0]
    taken, expected = read(frame).take_events(mask), read(frame[mask])
    assert_same(taken, expected)
    assert set(() if taken.title_texts is None else taken.title_texts) <= set(frame[mask].get("title", ()))


@pytest.mark.parametrize("seed", range(6))
def test_taking_pairs_keeps_their_events(seed):
    frame = random_frame(2 * seed).drop(columns="rating", errors="ignore")
    data = read(frame)
    assert_same(data.take(data.user_idx % 2 == 0), read(frame[frame["user_id"] % 2 == 0]))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("first_new_day", ["2023-01-01", "2024-01-04", "2024-01-06"], ids=["all", "overlap", "new"])
def test_an_update_counts_each_event_once(seed, first_new_day):
    frame = random_frame(2 * seed)
    older, newer = frame[frame["timestamp"] < "2024-01-06"], frame[frame["timestamp"] >= first_new_day]
    assert_same(read(older).updated(read(newer)), read(frame))


def test_an_update_matches_ids_by_text_and_can_take_back_a_like():
    older = log_of([(1, "a", 2), (1, "b", 2)], "user_id item_id quantity")
    both = older.updated(log_of([("1", "a", -2), ("2", "a", 1)], "user_id item_id quantity"))
    assert both.users.values.tolist() == ["1", "2"]
    assert both.positive.tolist() == [False, True, True]


def test_undated_new_rows_are_the_latest():
    older = log_of([("u", "a", 1), ("u", "b", 5)])
    both = older.updated(log_of([("u", "a"), ("u", "c")], "user_id item_id"))
    assert both.events.timestamp.tolist() == [1, 5, 5]
    with pytest.raises(DataError, match="dates and the other has plain numbers"):
        older.updated(log_of([("u", "a", "2024-01-01")]))


def test_a_split_by_time_leaves_an_earlier_purchase_in_training():
    rows = [("u", "a", "2024-01-05"), ("u", "a", "2024-03-05"), ("u", "b", "2024-03-06"), ("v", "b", "2024-01-09")]
    split = split_by_time(log_of(rows), cutoff="2024-02-01")
    assert_same(split.train, log_of([rows[0], rows[3]]))
    assert_same(split.test, log_of([rows[2]]))


def test_a_title_is_that_of_the_earliest_row_that_has_one():
    rows = [("u", "a", 3, "Late"), ("u", "a", 1, " "), ("v", "a", 2, "Early"), ("v", "b", 2, None)]
    columns = "user_id item_id timestamp Description"
    assert log_of(rows, columns).titles.tolist() == ["Early", ""]
    assert log_of(rows, columns, title=False).titles is None


def test_the_fingerprint_covers_times_repeats_and_the_order_in_a_basket():
    rows = [("u", "a", 1), ("u", "b", 1), ("v", "a", 1), ("v", "b", 2)]
    others = [[*rows[:3], ("v", "b", 3)], [*rows, rows[0]], [rows[1], rows[0], *rows[2:]]]
    logs = [log_of(each) for each in (rows, *others)]
    assert len({data.fingerprint for data in logs}) == 4
    assert len({data.pairs_fingerprint for data in logs}) == 1
    assert log_of([rows[3], rows[0], rows[2], rows[1]]).fingerprint == logs[0].fingerprint
    undated = log_of([row[:2] for row in rows[::-1]], "user_id item_id")
    assert undated.fingerprint == logs[0].pairs_fingerprint


def test_pairs_without_a_log_have_one_event_each():
    data = log_of([("u", "a", 3, 1), ("u", "b", 1, 0)], "user_id item_id timestamp rating")
    bare = Interactions(data.users, data.items, data.user_idx, data.item_idx, data.positive, None, data.timestamp)
    assert bare.events.item_idx.tolist() == [1, 0]
    assert bare.updated(log_of([("u", "c", 4)])).positive.tolist() == [True, False, True]


def test_events_survive_saving(tmp_path):
    data = read(random_frame(1))
    storage.write(data, tmp_path / "data.npz")
    assert_same(storage.read(tmp_path / "data.npz"), data)


@pytest.mark.parametrize("scale", [1, 10**6, 10**15, 10**15 + 1])
def test_the_fast_sort_is_stable(scale):
    keys = np.random.default_rng(0).integers(-900, 900, 5000) * scale
    np.testing.assert_array_equal(stable_order(keys), np.argsort(keys, kind="stable"))


def test_unliked_pairs_lose_their_likes_in_the_events_too():
    frame = pd.DataFrame({"user_id": [1, 2, 1, 1], "item_id": list("aaba"), "timestamp": [4, 3, 2, 1]})
    data = Interactions.from_frame(frame)
    less = data.unliked(np.array([True, False, False]))
    assert less.events.positive.tolist() == [False, True, True, False]
    assert less.positives.toarray().tolist() == [[0, 1], [1, 0]]
    assert less.seen.nnz == data.positives.nnz == 3
