import pandas as pd
import pytest
from helpers import frame_of, interactions_of, pairs_of
from hypothesis import given
from hypothesis import strategies as st

import ppnw_lib as ppnw

SPLITTERS = {
    "random": lambda data, seed: ppnw.leave_one_out(data, seed=seed),
    "last": lambda data, seed: ppnw.leave_one_out(data, seed=seed, pick="last"),
    "holdout": lambda data, seed: ppnw.holdout(data, seed=seed),
    "time": lambda data, seed: ppnw.split_by_time(data),
    "fold": lambda data, seed: ppnw.k_fold(data, seed=seed)[0],
}


def timed(histories):
    frame = frame_of(histories)
    return frame.assign(timestamp=range(len(frame)))


@given(
    st.dictionaries(st.integers(1, 8), st.text("abcdefgh", min_size=1, max_size=9)),
    st.sampled_from(list(SPLITTERS)),
    st.integers(0, 9),
)
def test_a_split_divides_the_pairs_whatever_the_row_order(histories, name, seed):
    frame = timed(histories | {0: "abcdefgh"})
    split, again = (SPLITTERS[name](ppnw.Interactions.from_frame(rows), seed) for rows in (frame, frame[::-1]))
    train, test = pairs_of(split.train.to_frame()), pairs_of(split.test.to_frame())
    assert train | test == pairs_of(frame)
    assert not train & test
    assert pairs_of(again.test.to_frame()) == test
    assert set(split.train.items.values) == {item for _, item in train}


def test_leave_one_out_takes_the_last_positive_and_spares_single_item_users():
    frame = timed({1: "cab", 2: "a", 3: "bca"}).assign(rating=[1, 1, 1, 1, 1, 1, 0])
    split = ppnw.leave_one_out(ppnw.Interactions.from_frame(frame), pick="last")
    assert pairs_of(split.test.to_frame()) == {(1, "b"), (3, "c")}


def test_the_seed_decides_a_random_split(sample):
    first, again, other = (ppnw.leave_one_out(sample, seed=seed).test for seed in (0, 0, 1))
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert len(first) == first.n_users == 671


def test_holdout_takes_a_fifth_of_each_user():
    test = ppnw.holdout(interactions_of({1: "abcdefghij", 2: "abcde", 3: "a"})).test.to_frame()
    assert test.groupby("user_id").size().to_dict() == {1: 2, 2: 1}


def test_split_by_time_has_one_cutoff_for_all_users(sample):
    split = ppnw.split_by_time(sample)
    assert split.train.timestamp.max() < split.test.timestamp.min()
    assert len(split.test) / len(sample) == pytest.approx(0.2, abs=0.001)
    assert pd.Timestamp(ppnw.split_by_time(sample, cutoff="2015-01-01").test.timestamp.min()).year == 2015


def test_every_row_is_in_exactly_one_test_fold(sample):
    folds = ppnw.k_fold(sample)
    assert {len(fold.test) for fold in folds} == {20_000, 20_001}
    assert len(set().union(*(pairs_of(fold.test.to_frame()) for fold in folds))) == len(sample)


def test_impossible_splits_say_why():
    with pytest.raises(ppnw.DataError, match="needs timestamps"):
        ppnw.leave_one_out(interactions_of({1: "ab"}), pick="last")
    with pytest.raises(ppnw.DataError, match="no test rows"):
        ppnw.leave_one_out(interactions_of({1: "a", 2: "b"}))
    with pytest.raises(ppnw.DataError, match=r"share these .* \('1', 'b'\)"):
        ppnw.Split.from_frames(frame_of({1: "ab"}), frame_of({"1": "bc"}))
