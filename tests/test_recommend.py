import numpy as np
import pytest
import torch
from helpers import Fixed, frame_of, interactions_of
from hypothesis import given
from hypothesis import strategies as st

import ppnw_lib as ppnw
from ppnw_lib.ranking import EMPTY, Block


@pytest.fixture
def model():
    train = interactions_of({"007": "ab", "7": "c", "42": "abcde"})
    return Fixed(scores={"a": -1, "b": -2, "c": -3, "d": -4, "e": -4}).fit(train)


def lists_of(frame):
    return frame.groupby("user_id", sort=False)["item_id"].sum().to_dict()


def test_lists_hide_seen_items_and_are_never_padded(model):
    assert lists_of(model.recommend()) == {"7": "abde", "007": "cde"}
    assert model.recommend([7], k=2).to_numpy().tolist() == [["7", "a", -1, 1], ["7", "b", -2, 2]]


def test_rows_that_are_not_positive_still_count_as_seen():
    train = ppnw.Interactions.from_frame(frame_of({1: "ab", 2: "c"}).assign(rating=[5, 0, 5]))
    assert lists_of(Fixed(scores={}).fit(train).recommend([1])) == {1: "c"}


def test_candidates_limit_each_user(model):
    assert lists_of(model.recommend(candidates=frame_of({"007": "eace", "7": "b"}))) == {"7": "b", "007": "ce"}
    with pytest.warns(ppnw.DataWarning, match="'z'"):
        assert lists_of(model.recommend(candidates=frame_of({"7": "zd"}))) == {"7": "d"}


def test_score_is_pair_by_pair(model):
    assert model.score([42, "007", 42], ["c", "a", "e"]).tolist() == [-3, -1, -4]


def test_ids_may_come_as_a_tensor(model):
    assert model.score(torch.tensor([42, 7]), ["c", "a"]).tolist() == [-3, -1]


def test_bad_requests_are_named(model):
    with pytest.raises(ppnw.DataError, match=r"Unknown user ids.*'07'"):
        model.recommend(["07"])
    with pytest.raises(ppnw.DataError, match=r"Unknown item ids.*'z'"):
        model.score([7], ["z"])
    with pytest.raises(ValueError, match="k must be a whole number of 1 or more; got 0"):
        model.recommend(k=0)
    with pytest.raises(TypeError, match="from_frame"):
        model.fit(frame_of({1: "a"}))
    with pytest.raises(ValueError, match=r"GMF's factors must be a whole number of 1 or more; got 2\.5"):
        ppnw.GMF(factors=2.5)


@given(st.integers(0, 10**6), st.integers(1, 200), st.integers(1, 12), st.sampled_from([2, 1000]))
def test_the_top_k_is_the_head_of_a_full_sort(seed, width, k, levels):
    rng = np.random.default_rng(seed)
    scores = rng.integers(-levels, levels, (5, width)).astype(np.float32)
    eligible, held_out = rng.random((2, 5, width)) < np.array([0.8, 0.3])[:, None, None]
    top = Block(np.arange(5), None, eligible, held_out).top(scores, k)
    for row in range(5):
        order = sorted(np.flatnonzero(eligible[row]), key=lambda c, row=row: (-scores[row, c], held_out[row, c], c))
        assert top[row].tolist() == (order + [EMPTY] * k)[:k]
