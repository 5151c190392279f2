import math

import numpy as np
import pandas as pd
import pytest
from helpers import Fixed, frame_of, interactions_of
from scipy import stats

import ppnw_lib as ppnw
from ppnw_lib.evaluation import Estimate, Protocol


@pytest.fixture
def split():
    # Popularity: a 3, b 2, the rest 1. Of five items the head is a alone.
    return ppnw.Split.from_frames(frame_of({1: "a", 2: "b", 3: "abc", 4: "ade"}), frame_of({1: "cdz", 2: "a", 9: "a"}))


def ordered(letters, train):
    return Fixed(scores={letter: -place for place, letter in enumerate(letters)}).fit(train)


def test_every_metric_by_hand(split):
    # User 1 gets [b, c] and wanted c, d and z, which training lacks. User 2 gets [a, c] and wanted a.
    row = ppnw.evaluate({"m": ordered("abcde", split.train)}, split, k=2).loc["m"]
    second = 1 / math.log2(3)
    expected = {
        "hr": 1,
        "recall": (1 / 3 + 1) / 2,
        "ndcg": (second / (1 + second) + 1) / 2,
        "ndcg_ngcf": (second + 1) / 2,
        "long_tail": 3 / 4,
        "novelty": (math.log(2) + math.log(4 / 3) + 2 * math.log(4)) / 4,
        "tail_recall": 1 / 3,
        "coverage": 3 / 5,
        "gini": (0 * 1 + 2 * 1 + 4 * 2) / (5 * 4),
        "users": 2,
        "skipped_users": 1,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert row["protocol"] == "whole catalogue"


def test_discoveries_are_each_users_hits_outside_the_best_sellers(split):
    # The one best-seller is a. User 1 takes c and d from [b, c, d]; user 2 takes only a from [a, c, d].
    assert ppnw.evaluate({"m": ordered("abcde", split.train)}, split, k=3)["discoveries"].item() == (2 + 0) / 2
    # An item that training lacks is no best-seller.
    assert ppnw.evaluate(frame_of({1: "bz", 2: "a"}), split)["discoveries"].item() == (1 + 0) / 2


def test_an_item_that_led_the_latest_period_is_no_discovery():
    # Over all time a leads, with 4 users. In the last days b does, with 2 users against 1 for each of c to f.
    early = frame_of(dict.fromkeys([1, 2, 3, 4], "a")).assign(timestamp=pd.Timestamp("2024-01-01"))
    late = frame_of({1: "bcd", 2: "be", 5: "f"}).assign(timestamp=pd.Timestamp("2024-03-01"))
    taken = frame_of({3: "bc", 4: "b"})

    def discoveries(test_day):
        split = ppnw.Split.from_frames(pd.concat([early, late]), taken.assign(timestamp=pd.Timestamp(test_day)))
        return ppnw.evaluate(taken, split)["discoveries"].item()

    assert discoveries("2024-03-08") == (1 + 0) / 2
    # A test period of a year looks back over all the rows, and test rows that are not later set no period.
    assert discoveries("2025-03-01") == discoveries("2024-02-01") == (2 + 1) / 2


def test_a_user_without_a_list_counts_as_a_miss():
    split = ppnw.Split.from_frames(frame_of({1: "ab", 2: "a"}), frame_of({1: "z", 2: "b"}))
    row = ppnw.evaluate({"m": ordered("ab", split.train)}, split).loc["m"]
    assert (row["hr"], row["long_tail"]) == (0.5, 1)


@pytest.mark.parametrize("negatives", [None, 100])
def test_ties_never_favour_the_held_out_item(sample_split, negatives):
    constant = Fixed(scores={}).fit(sample_split.train)
    assert ppnw.evaluate({"m": constant}, sample_split, sampled_negatives=negatives).loc["m", "hr"] == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_scores_that_are_not_finite_are_refused(split, bad):
    model = Fixed(scores={"e": bad}).fit(split.train)
    for use in (lambda: ppnw.evaluate({"m": model}, split), model.recommend, lambda: model.score([1], ["e"])):
        with pytest.raises(ValueError, match="NaN or infinite"):
            use()


def test_a_model_fitted_on_other_data_is_refused(sample, sample_split):
    with pytest.raises(ppnw.DataError, match="fitted on other data"):
        ppnw.evaluate({"m": Fixed(scores={}).fit(sample)}, sample_split)


def test_sampled_negatives_are_distinct_unseen_and_seeded(sample_split):
    protocol = Protocol(sample_split, sampled_negatives=100)
    negatives = protocol.candidates - protocol.relevant
    assert set(negatives.sum(1)) == {100}
    assert negatives.max() == 1
    assert negatives.multiply(sample_split.train.seen[protocol.users] + protocol.relevant).nnz == 0
    assert (Protocol(sample_split, sampled_negatives=100).candidates != protocol.candidates).nnz == 0
    assert (Protocol(sample_split, sampled_negatives=100, seed=1).candidates != protocol.candidates).nnz > 0


def test_too_few_possible_negatives_are_all_used_with_a_warning(split):
    model = {"m": ordered("abcde", split.train)}
    with pytest.warns(ppnw.DataWarning, match="2 users have fewer than 100"):
        sampled = ppnw.evaluate(model, split, k=2, sampled_negatives=100)
    pd.testing.assert_frame_equal(*(t.drop(columns="protocol") for t in (sampled, ppnw.evaluate(model, split, k=2))))


def test_random_scores_hit_at_chance(sample_split):
    rng = np.random.default_rng(0)
    model = Fixed(scores={item: rng.random() for item in sample_split.train.items.values}).fit(sample_split.train)
    hr = ppnw.evaluate({"m": model}, sample_split, sampled_negatives=100).loc["m", "hr"]
    assert hr == pytest.approx(10 / 101, abs=0.035)


def test_intervals_agree_with_scipys_paired_bootstrap():
    rng = np.random.default_rng(0)
    base = rng.gamma(2, size=800)
    other = 1.1 * base + rng.normal(0, 0.3, 800)
    ours = Estimate.of_users(pd.DataFrame({"x": other})).change_from(Estimate.of_users(pd.DataFrame({"x": base})))
    reference = stats.bootstrap(
        (other, base),
        lambda a, b, axis: 100 * (a.mean(axis) / b.mean(axis) - 1),
        paired=True,
        method="percentile",
        rng=rng,
    )
    bounds = ours.summary()
    assert (bounds["x_low"], bounds["x_high"]) == pytest.approx(tuple(reference.confidence_interval), abs=0.15)


def test_changes_ratios_and_their_intervals(sample_split):
    train = sample_split.train
    popularity = dict(zip(train.items.values, ppnw.Novelty.of(train).popularity, strict=True))
    models = {
        "popular": Fixed(scores=popularity),
        "rare": Fixed(scores={i: -abs(n - 20) for i, n in popularity.items()}),
    }
    models = {name: model.fit(train) for name, model in models.items()}
    table = ppnw.evaluate(models, sample_split, sampled_negatives=100, baseline="popular", intervals=True)
    popular, rare = table.loc["popular"], table.loc["rare"]
    change = {metric: 100 * (rare[metric] / popular[metric] - 1) for metric in ("hr", "novelty")}
    assert rare["hr_change"] == pytest.approx(change["hr"])
    assert rare["sacrifice_novelty"] == pytest.approx(change["hr"] / change["novelty"])
    for name in ("hr", "ndcg", "coverage", "gini", "tail_recall", "hr_change", "sacrifice_novelty"):
        assert rare[f"{name}_low"] < rare[name] < rare[f"{name}_high"]
    # Against itself a model differs in no resample, so it has no ratio.
    assert (popular["hr_change_low"], popular["hr_change_high"]) == (0, 0)
    assert np.isnan(popular["sacrifice_novelty"])


def test_served_lists_are_not_scored_against_test_ids_that_lost_their_zeros():
    train, test = interactions_of({1: ["001", "002"], 2: ["002", "003"]}), interactions_of({1: [3], 2: [1]})
    with pytest.raises(ppnw.DataError, match="'1' there is '001'"):
        ppnw.evaluate(frame_of({1: ["003"], 2: ["001"]}), ppnw.Split(train, test))
