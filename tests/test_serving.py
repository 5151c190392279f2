"""Allow and block lists, supplied histories, the fallback, and evaluating served lists."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import Fixed, frame_of, interactions_of
from hypothesis import given
from hypothesis import strategies as st

import ppnw_lib as ppnw
from ppnw_lib.ranking import Block

COLUMNS = ["user_id", "item_id", "score", "rank"]
HISTORIES = {1: "a", 2: "ef", 3: "bcdef", 4: "f"}
SCORES = dict(zip("abcdef", [6, 5, 4, 3, 2, 1], strict=True))


@pytest.fixture(scope="module")
def model():
    return Fixed(scores=SCORES).fit(interactions_of(HISTORIES))


def spelled(lists):
    return lists.groupby("user_id", sort=False)["item_id"].agg("".join).to_dict()


letters = st.sets(st.sampled_from("abcdef")).map(sorted)
by_user = st.fixed_dictionaries(dict.fromkeys(HISTORIES, letters))


@given(st.none() | letters | by_user, st.none() | letters | by_user, st.none() | by_user, st.booleans())
def test_every_limit_applies_before_the_cut(model, allow, block, candidates, allow_seen):
    def argument(limit):
        return frame_of(limit) if isinstance(limit, dict) else limit

    def items(limit, user, otherwise):
        return otherwise if limit is None else limit[user] if isinstance(limit, dict) else limit

    lists = model.recommend(
        list(HISTORIES), 2, argument(candidates), allow=argument(allow), block=argument(block), allow_seen=allow_seen
    )
    assert list(lists.columns) == COLUMNS
    for user, seen in HISTORIES.items():
        eligible = set(items(allow, user, SCORES)) & set(items(candidates, user, SCORES))
        eligible -= set(items(block, user, "")) | set("" if allow_seen else seen)
        assert spelled(lists).get(user, "") == "".join(sorted(eligible)[:2])


def test_a_model_that_is_set_up_for_repeats_serves_them_by_default():
    class Repeating(Fixed):
        allow_seen: bool = True

    model = Repeating(scores=SCORES).fit(interactions_of(HISTORIES))
    assert [spelled(model.recommend([1], 2, allow_seen=choice))[1] for choice in (None, False)] == ["ab", "bc"]


def test_limits_that_name_unknown_items_or_columns_are_reported(model):
    with pytest.warns(ppnw.DataWarning, match="blocked items.*'z'"):
        assert spelled(model.recommend([1], 2, block=["z", "b"])) == {1: "cd"}
    for misshapen in (pd.DataFrame({"customer": [1], "item_id": ["b"]}), {1: ["b"]}):
        with pytest.raises(ppnw.DataError, match="user_id and item_id"):
            model.recommend(block=misshapen)


def test_unknown_users_are_refused_unless_a_fallback_is_asked_for(model):
    with pytest.raises(ppnw.DataError, match=r"'new'"):
        model.recommend([1, "new"])
    lists = model.recommend(["new", 1], 2, block=["e"], fallback=True)
    assert spelled(lists) == {"new": "fa", "1": "bc"}
    assert lists["source"].tolist() == ["most popular"] * 2 + ["personalised"] * 2
    assert model.recommend([9, 1], 1, fallback=True)["user_id"].tolist() == [9, 1]


def test_a_user_without_a_known_positive_gets_the_labelled_fallback():
    frame = frame_of(HISTORIES).assign(rating=lambda rows: (rows["user_id"] != 4) * 5)
    model = ppnw.EASE().fit(ppnw.Interactions.from_frame(frame))
    lists = model.recommend([4], 1)
    assert lists[["item_id", "source"]].to_numpy().tolist() == [["e", "most popular"]]
    with pytest.warns(ppnw.DataWarning, match="history"):
        assert model.recommend(k=1, history=frame_of({9: "z"}))["source"].tolist() == ["most popular"]


def test_a_known_users_supplied_rows_add_to_their_training_rows(model):
    assert spelled(model.recommend([1, 2], 2, history=frame_of({1: "b"}))) == {1: "cd", 2: "ab"}
    assert model.recommend(history=frame_of({})).empty


@pytest.mark.parametrize(
    "model",
    [
        ppnw.EASE(),
        ppnw.RP3beta(),
        ppnw.IALS(factors=6, regularization=1),
        ppnw.PopularityRescaled(ppnw.GMF(factors=8, progress=False)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_new_users_get_their_clubs_unseen_items(model, planted):
    history = frame_of({f"new{club}": [f"i{club}-{item}" for item in range(4)] for club in range(6)})
    model.fit(planted.train)
    for candidates in (None, frame_of(dict.fromkeys(history["user_id"], planted.train.items.values))):
        lists = model.recommend(k=8, candidates=candidates, history=history)
        assert list(lists.columns) == COLUMNS
        expected = {(f"new{club}", f"i{club}-{item}") for club in range(6) for item in range(4, 12)}
        assert set(zip(lists["user_id"], lists["item_id"], strict=True)) == expected


@given(st.integers(0, 1000), st.integers(90, 130))
def test_long_lists_equal_a_full_sort(seed, k):
    rng = np.random.default_rng(seed)
    scores = rng.integers(20, size=(3, 120)).astype(np.float32)
    eligible, held_out = rng.random((2, 3, 120)) < [[[0.8]], [[0.2]]]
    top = Block(np.arange(3), None, eligible, held_out).top(scores, k)
    for row in range(3):
        expected = sorted(np.flatnonzero(eligible[row]), key=lambda at: (-scores[row, at], held_out[row, at], at))
        assert top[row].tolist() == (expected + [-1] * k)[:k]


def test_a_models_own_lists_measure_the_same_as_the_model(sample_split):
    model = ppnw.EASE().fit(sample_split.train)
    served = model.recommend(k=15).sample(frac=1, random_state=0).astype({"user_id": str})
    table = ppnw.evaluate({"model": model, "rank": served, "score": served.drop(columns="rank")}, sample_split)
    assert table.loc["rank"].equals(table.loc["model"])
    assert table.loc["score"].equals(table.loc["model"])


def test_served_lists_are_measured_as_served():
    split = ppnw.Split.from_frames(frame_of({1: "a", 2: "ab", 3: "c"}), frame_of({1: "b", 2: "z", 3: "a"}))
    # User 1 gets a seen item and a repeat, user 2 hits an item absent from training, and user 3 gets no list.
    served = frame_of({1: "abb", 2: "z", 9: "a"})
    row = ppnw.evaluate(served, split).loc["served"]
    assert row["hr"] == pytest.approx(2 / 3)
    assert row["ndcg"] == pytest.approx((1 / np.log2(3) + 1) / 3)
    assert row["novelty"] == pytest.approx(((np.log(3 / 2) + np.log(3)) / 2 + np.log(3)) / 2)
    assert ppnw.evaluate(frame_of({1: "bc"}).assign(score=1), split, k=1)["hr"].item() == 0

    with pytest.raises(ppnw.DataError, match="None of the served lists"):
        ppnw.evaluate(frame_of({9: "a"}), split)
    with pytest.raises(ppnw.DataError, match="rank"):
        ppnw.evaluate(served.assign(rank="first"), split)
    with pytest.raises(ValueError, match="sampled"):
        ppnw.evaluate(served, split, sampled_negatives=100)


def test_a_supplied_dislike_takes_back_a_trained_like():
    model = ppnw.EASE(regularization=1).fit(interactions_of({1: "ac", 2: "ab", 3: "cd", 4: "ab", 5: "cd"}))
    for returned, best in (("a", "d"), ("c", "b")):
        lists = model.recommend(k=1, history=frame_of({1: returned}).assign(rating=0))
        assert lists["item_id"].tolist() == [best]


@pytest.mark.parametrize("wrap", [ppnw.PopularityRescaled, ppnw.FiveD, ppnw.Unexpected, ppnw.CalibratedSelection])
@pytest.mark.parametrize("base", [ppnw.NovelRecommender(), ppnw.PRA(ppnw.EASE())])
def test_a_method_that_orders_whole_lists_cannot_lend_its_scores(wrap, base):
    with pytest.raises(ValueError, match="orders whole lists"):
        wrap(base)


@pytest.mark.parametrize("as_given", [pd.DataFrame, pa.table, ppnw.Interactions.from_frame])
def test_a_history_is_read_by_the_models_min_rating(as_given):
    rated = frame_of({1: "ab", 2: "ab", 3: "ab", 4: "cd", 5: "cd"}).assign(rating=5)
    model = ppnw.EASE(regularization=1).fit(ppnw.Interactions.from_frame(rated, min_rating=4))
    for ratings, best in (([2, 5], "d"), ([5, 2], "b")):
        lists = model.recommend(k=2, history=as_given(frame_of({9: "ac"}).assign(rating=ratings)))
        assert lists["item_id"].iloc[0] == best
        assert lists["score"].iloc[1] == pytest.approx(0, abs=1e-6)
    assert spelled(model.recommend(k=1, history=as_given(frame_of({9: "c"})))) == {9: "d"}


@pytest.fixture(scope="module")
def padded():
    """Ids with leading zeros, which pandas drops unless it is told to read text."""
    train = frame_of({"01": ["001", "002"], "02": ["002", "003"], "03": ["004", "005"]})
    return ppnw.Split.from_frames(train, frame_of({"01": ["003"], "02": ["001"]}))


@pytest.mark.parametrize("argument", ["history", "candidates", "allow", "block"])
@pytest.mark.parametrize(("column", "both_sides"), [("user_id", "'1'.*'01'"), ("item_id", "'3'.*'003'")])
def test_respelled_ids_in_a_request_are_an_error_that_shows_both_sides(padded, argument, column, both_sides):
    pairs = frame_of({"01": ["003", "004"]}).astype({column: int})
    with pytest.raises(ppnw.DataError, match=both_sides):
        Fixed(scores={}).fit(padded.train).recommend(["01"], fallback=True, **{argument: pairs})


def test_respelled_users_are_not_served_as_new_ones(padded):
    model = Fixed(scores={}).fit(padded.train)
    for request in ({"users": [1, 2], "fallback": True}, {"history": frame_of({1: ["003"]})}):
        with pytest.raises(ppnw.DataError, match=r"'1'.*'01'"):
            model.recommend(**request)


@pytest.mark.parametrize("argument", ["history", "candidates", "allow"])
def test_items_from_another_catalogue_are_an_error(model, argument):
    with pytest.raises(ppnw.DataError, match=r"'v'.*'a'"):
        model.recommend([1], **{argument: frame_of({1: "vwxyz"})})


def test_served_lists_with_other_ids_are_an_error_and_not_a_score_of_zero(padded):
    served = padded.test.to_frame()
    assert ppnw.evaluate(served, padded, k=1)["hr"].item() == 1
    for damaged, both_sides in (
        (served.astype({"item_id": int}), "'3'.*'003'"),
        (served.astype({"user_id": int}), "'1'.*'01'"),
        (served.assign(item_id="sku"), "'sku'.*'001'"),
        (served.assign(user_id="ann"), "'01'.*'ann'"),
    ):
        with pytest.raises(ppnw.DataError, match=both_sides):
            ppnw.evaluate(damaged, padded)


@pytest.mark.parametrize(("column", "both_sides"), [("user_id", "'1'.*'01'"), ("item_id", "'1'.*'001'")])
def test_test_rows_with_other_ids_are_an_error_and_not_a_score_of_zero(padded, column, both_sides):
    test = ppnw.Interactions.from_frame(padded.test.to_frame().astype({column: int}))
    with pytest.raises(ppnw.DataError, match=both_sides):
        ppnw.evaluate({"m": Fixed(scores={}).fit(padded.train)}, ppnw.Split(padded.train, test))


@pytest.mark.parametrize("numbers", [[0.1, 0.9], ["0.1", "0.9"]])
def test_scores_are_used_or_refused(padded, numbers):
    pairs = frame_of({"01": ["004", "003"]}).assign(prediction=numbers)
    with pytest.raises(ppnw.DataError, match=r"'prediction'.*Rename"):
        ppnw.evaluate(pairs, padded, k=1)
    scored = pairs.rename(columns={"prediction": "score"})
    assert ppnw.evaluate(scored, padded, k=1)["hr"].item() == 0.5
    model = Fixed(scores={}).fit(padded.train)
    with pytest.raises(ppnw.DataError, match="candidates has numbers in 'score'"):
        model.recommend(candidates=scored)
    described = pairs.drop(columns="prediction").assign(title=["x", "y"], rating=[1, 5], version=2)
    assert len(model.recommend(candidates=described)) == 2


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("stored").glob("*.npz")), ids=lambda path: path.stem)
def test_a_model_serves_from_read_only_arrays_as_in_a_joblib_worker(path, tmp_path):
    model = ppnw.load(path)
    history = frame_of(
        {"new": model.train.items.values[:3], model.train.users.values[0]: model.train.items.values[-2:]}
    )
    expected = [model.recommend(k=2, history=history), model.recommend(k=2)]
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert not mapped.train.user_idx.flags.writeable
    pd.testing.assert_frame_equal(mapped.recommend(k=2, history=history), expected[0])
    pd.testing.assert_frame_equal(mapped.recommend(k=2), expected[1])
