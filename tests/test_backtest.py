"""Periods, the recent best-sellers, and the back-test."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from helpers import frame_of, pairs_of
from hypothesis import given
from hypothesis import strategies as st
from logs import START, shop
from scipy.stats import ttest_rel

import ppnw_lib as ppnw
from ppnw_lib.discovery.backtesting import rolling_windows
from ppnw_lib.discovery.comparison import ratio_of_sums
from ppnw_lib.discovery.periods import Periods, duration


def log_of(rows):
    """From "user item day" triples."""
    frame = pd.DataFrame([row.split() for row in rows.split(",")], columns=["user_id", "item_id", "timestamp"])
    return ppnw.Interactions.from_frame(
        frame.assign(timestamp=START + pd.to_timedelta(frame["timestamp"].astype(int), "D"))
    )


@pytest.mark.parametrize("spelling", ["14d", "14 days", "2W", " 2 weeks", "336h", "14.0D", timedelta(weeks=2)])
def test_spellings_of_a_fortnight(spelling):
    assert duration("horizon", spelling) == np.timedelta64(14, "D")


@pytest.mark.parametrize("spelling", ["14", "1m", "-3d", "0d", "d", "", "1e9d", 14])
def test_an_unclear_length_is_refused(spelling):
    with pytest.raises(ValueError, match="horizon must be"):
        ppnw.NovelRecommender(horizon=spelling)


def test_trending_counts_recent_users_and_breaks_ties_by_all_time():
    data = log_of("1 old 0, 2 old 0, 3 old 0, 1 tie 0, 2 tie 9, 3 new 9, 1 hot 9, 1 hot 9, 2 hot 8, 4 old 1, 5 x 0")
    assert ppnw.Trending(window="3d").fit(data).recommend(["5"])["item_id"].tolist() == ["hot", "tie", "new", "old"]
    assert ppnw.Trending(window="all").fit(data).recommend(["5"], k=1)["item_id"].tolist() == ["old"]
    assert ppnw.Trending(window="3d").fit(data).recommend(["2"], k=1, block=["new"])["item_id"].tolist() == ["x"]


def test_trending_tunes_its_window_and_is_the_most_popular_without_dates(planted):
    assert duration("window", ppnw.Trending().fit(ppnw.Interactions.from_frame(shop())).window_) <= np.timedelta64(
        14, "D"
    )
    trending, popular = (model.fit(planted.train).recommend() for model in (ppnw.Trending(), ppnw.MostPopular()))
    assert trending["item_id"].tolist() == popular["item_id"].tolist()
    with pytest.raises(ppnw.DataError, match="needs dates"):
        ppnw.Trending(window="7d").fit(planted.train)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9), st.integers(0, 60)), min_size=2), st.booleans())
def test_a_period_trains_only_on_earlier_rows_and_never_splits_a_basket(rows, is_dated):
    frame = pd.DataFrame([(0, 0, 0), (0, 1, 61), *rows], columns=["user_id", "item_id", "timestamp"])
    if is_dated:
        frame["timestamp"] = START + pd.to_timedelta(frame["timestamp"], "D")
    periods = Periods.for_validation(ppnw.Interactions.from_frame(frame), None, False, 0)
    for split in filter(None, map(periods.split, periods.chosen)):
        before, after = split.train.to_frame(), split.test.to_frame()
        assert not pairs_of(before) & pairs_of(after)
        latest = before.groupby("user_id")["timestamp"].max()
        assert (after["timestamp"] > after["user_id"].map(latest)).all()


def test_a_backtest_by_hand():
    # User 1 buys a again, then b and a new item. User 2 buys c. Users 7 to 9 are new.
    data = log_of(
        "1 a 0, 2 a 1, 3 a 2, 2 b 3, 3 b 4, 3 c 5, 4 d 5, 4 e 5, 1 a 7, 1 b 8, 1 new 8, 2 c 9, 7 a 13, 8 a 13, 9 a 13"
    )
    models = {"best-sellers": ppnw.Trending(window="all")}
    row = ppnw.backtest(models, data, horizon="7d", windows=1, k=2).loc["best-sellers"]
    second = 1 / np.log2(3)
    # User 2's c ties with d and e, and a tie goes against the test item.
    assert row[["ndcg", "hits", "discoveries", "lists"]].tolist() == pytest.approx([1 / (1 + second) / 2, 0.5, 0.5, 2])
    row = ppnw.backtest(models, data, horizon="7d", windows=1, k=2, allow_seen=True).loc["best-sellers"]
    assert row[["ndcg", "hits", "discoveries"]].tolist() == pytest.approx([0.5, 1, 0.5])


def test_the_interval_is_the_paired_t_interval_and_a_users_lists_count_once():
    ours, theirs = np.random.default_rng(0).random((2, 30))
    expected = list(ttest_rel(ours, theirs).confidence_interval())
    gains = pd.Series(ours - theirs)
    for repeated in (gains, pd.concat([gains] * 3)):
        found = ratio_of_sums("gain", repeated, np.ones(len(repeated)))
        assert [found["gain_low"], found["gain_high"]] == pytest.approx(expected)


def test_changing_anything_after_a_cutoff_changes_no_list_made_before_it():
    log = shop().assign(quantity=1, title=lambda rows: "thing " + rows["item_id"].str[:2])
    cutoff = START + pd.Timedelta(weeks=8)
    is_later = log["timestamp"] >= cutoff
    returns = log[~is_later].assign(timestamp=cutoff, quantity=-1).iloc[::2]
    later = log[is_later].assign(title="renamed", item_id=lambda rows: rows["item_id"].to_numpy()[::-1])
    newcomers = frame_of({"0": ["0", "c1-1"]}).assign(timestamp=cutoff, quantity=9, title="new")

    def lists(frame):
        (protocol,) = rolling_windows(ppnw.Interactions.from_frame(frame), "7d", 1, last_cutoff=cutoff)
        return ppnw.NovelRecommender().fit(protocol.split.train).recommend()

    changed = pd.concat([newcomers, later, log[~is_later], returns])
    pd.testing.assert_frame_equal(lists(changed), lists(log), check_exact=True)


def test_the_table_has_the_most_accurate_lists_and_the_best_sellers_beside_the_models():
    models = {"ours": ppnw.NovelRecommender(max_accuracy_loss=0.1), "popular": ppnw.MostPopular()}
    table = ppnw.backtest(models, ppnw.Interactions.from_frame(shop()), windows=2)
    assert list(table.index) == ["ours", "ours, most accurate", "popular", "best-sellers"]
    assert table.loc["ours", "ndcg_gain_low"] > 0 > table.loc["popular", "ndcg_gain_high"]
    assert table.loc["ours", "discoveries"] > table.loc["ours, most accurate", "discoveries"]
    assert table.loc["ours", "accuracy_loss"] == pytest.approx(1 - table["ndcg"].iloc[0] / table["ndcg"].iloc[1])
    assert not hasattr(models["ours"], "train_")


def test_what_cannot_be_replayed_is_refused(planted):
    with pytest.raises(ppnw.DataError, match="needs dates"):
        ppnw.backtest({}, planted.train)
    with pytest.raises(ppnw.DataError, match="too late for 6 windows of 14 days"):
        ppnw.backtest({}, ppnw.Interactions.from_frame(shop()), horizon="14d")
    with pytest.raises(TypeError, match="dict of names"):
        ppnw.backtest(ppnw.Trending(), planted.train)
