"""Calibrated selection, and the recommender that keeps to an accuracy budget."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import check_contract, frame_of, interactions_of, pairs_of
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import ppnw_lib as ppnw
from ppnw_lib.discovery.calibrated.calibration import Calibration
from ppnw_lib.discovery.calibrated.expected_loss import ExpectedLoss
from ppnw_lib.discovery.calibrated.frontier import dial_unit, shortlists_of
from ppnw_lib.discovery.calibrated.search import Search
from ppnw_lib.discovery.calibrated.softmax import fit_softmax
from ppnw_lib.discovery.calibrated.validation import validation_split
from ppnw_lib.evaluation import Protocol
from ppnw_lib.plots.frontier import plot_frontier


@pytest.fixture(scope="module")
def world():
    """Histories drawn from known preferences, and each user's true probabilities of their next item."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(1200, 4)) @ rng.normal(size=(4, 150)) * 0.7 + rng.normal(size=150)
    owned = np.argsort(-logits - rng.gumbel(size=logits.shape))[:, :20]
    np.put_along_axis(logits, owned, -np.inf, 1)
    return interactions_of(dict(enumerate(owned))), softmax(logits, axis=1)


@pytest.fixture(scope="module")
def auto(world):
    return ppnw.NovelRecommender(max_accuracy_loss=0.05, progress=False).fit(world[0])


def true_ndcg(model, truth):
    lists = model.recommend()
    return (truth[lists["user_id"], lists["item_id"]] / np.log2(lists["rank"] + 1)).sum() / len(truth)


def novelty_of(lists, data):
    return np.log(data.n_users / lists["item_id"].map(data.to_frame()["item_id"].value_counts()))


def test_softmax_fit_matches_a_general_optimiser_and_knows_its_error():
    rng = np.random.default_rng(0)
    features, truth = rng.normal(size=(4000, 2, 6)).astype(np.float32), np.array([1.0, -0.5])
    available = np.tile(np.arange(6) < 5, (4000, 1))
    counts = rng.multinomial(2, softmax((truth @ features)[:, :5], axis=1))
    fit = fit_softmax(features, np.pad(counts, [(0, 0), (0, 1)]), available)
    reference = minimize(lambda w: -(counts * log_softmax((w @ features)[:, :5], axis=1)).sum(), np.zeros(2))
    np.testing.assert_allclose(fit.weights, reference.x, atol=0.005)
    errors = np.linalg.norm(fit.influence, axis=0)
    np.testing.assert_allclose(errors, np.sqrt(reference.hess_inv.diagonal()), rtol=0.25)


def test_the_true_loss_is_within_the_budget_and_buys_novelty(auto, world):
    data, truth = world
    assert 0.01 < 1 - true_ndcg(auto, truth) / true_ndcg(auto.most_accurate(), truth) <= 0.05
    gain = novelty_of(auto.recommend(), data).mean() - novelty_of(auto.most_accurate().recommend(), data).mean()
    assert gain > 0.1


@pytest.fixture(scope="module")
def few_users():
    """Sixty real users' shortlists, and probabilities that a calibration can match exactly."""
    protocol = Protocol(validation_split(ppnw.load_dataset("movielens-small")))
    models = [model.fit(protocol.split.train) for model in (ppnw.EASE(regularization=150), ppnw.RP3beta())]
    short = shortlists_of(models, protocol)
    calibration, _ = Calibration.fit(short, short.hits(protocol.relevant), protocol.n_relevant)
    short = short.take(slice(60))
    truth = calibration.probabilities(short).astype(float)
    return short, truth / truth.sum(1, keepdims=True)


@pytest.mark.parametrize(("objective", "step"), [("novelty", 0.15), ("long_tail", 0.5)])
def test_the_expected_loss_is_not_flattered_by_having_chosen_the_lists(few_users, objective, step):
    short, truth = few_users
    rng, held_out, dial = np.random.default_rng(0), np.full(len(truth), 4), step * dial_unit(truth, 10)

    def dcg(columns):
        return (np.take_along_axis(truth, columns, 1) / np.log2(np.arange(10) + 2)).sum()

    errors = []
    for _ in range(100):
        expected = ExpectedLoss(short, rng.multinomial(held_out, truth), held_out, objective, 10)
        columns = expected.columns(dial)
        true_loss = 1 - dcg(columns) / dcg(expected.columns(0))
        errors.append(expected.at(dial, columns)["accuracy_loss"] - true_loss)
    # The plain sum of probabilities is more than a point too low here.
    assert np.mean(errors) == pytest.approx(0, abs=0.007)


def test_the_chosen_point_is_the_most_novel_within_the_budget(auto):
    frontier = auto.frontier_
    chosen = frontier[frontier["chosen"]].squeeze()
    assert chosen["novelty"] == frontier.loc[frontier["accuracy_loss_high"] <= 0.05, "novelty"].max()
    assert chosen["accuracy_loss_low"] < chosen["accuracy_loss"] < chosen["accuracy_loss_high"] <= 0.05
    assert chosen["dial"] == auto.model_.dial
    assert frontier["novelty"].is_monotonic_increasing
    assert frontier.notna().all(axis=None)
    assert chosen["ndcg"] == pytest.approx(chosen["ndcg_measured"], rel=0.1)
    assert f"{chosen['accuracy_loss']:.1%}" in auto.summary()
    assert plot_frontier(auto).axes[0].lines[-1].get_xydata().tolist() == [[chosen["accuracy_loss"], chosen["novelty"]]]


def test_selection_is_the_best_set_by_brute_force(auto, world):
    data, candidates = world[0], frame_of(dict.fromkeys(range(5), range(12)))
    everything = auto.most_accurate().recommend(k=10, candidates=candidates[candidates["item_id"] < 10])
    picked = auto.model_.with_dial(0.05).recommend(k=3, candidates=everything)
    everything["worth"] = everything["score"] + 0.05 * novelty_of(everything, data)
    for user, rows in everything.set_index("item_id").groupby("user_id"):
        best = max(combinations(rows.index, 3), key=lambda items: rows["worth"][list(items)].sum())
        assert picked.loc[picked["user_id"] == user, "item_id"].tolist() == list(best)


def test_a_longer_list_begins_with_the_budgeted_one(auto):
    short, long = auto.recommend([1, 2]), auto.recommend([1, 2], k=1000)
    pd.testing.assert_frame_equal(long[long["rank"] <= 10].reset_index(drop=True), short)
    assert len(long) == 2 * (auto.train.n_items - 20)


def test_a_new_user_gets_much_the_list_of_a_known_one_with_that_history(auto):
    rows = auto.train.to_frame().query("user_id < 50")
    new = auto.recommend(history=rows.assign(user_id=rows["user_id"] + 5000))
    known = auto.recommend(range(50))
    assert len(pairs_of(new.assign(user_id=new["user_id"] - 5000)) & pairs_of(known)) > 0.9 * len(known)


def test_it_survives_save_and_load(auto, tmp_path):
    auto.save(tmp_path / "model.npz")
    loaded = ppnw.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.recommend(), auto.recommend())
    pd.testing.assert_frame_equal(loaded.most_accurate().recommend(), auto.most_accurate().recommend())
    pd.testing.assert_frame_equal(loaded.frontier_, auto.frontier_)
    assert loaded.summary() == auto.summary()


def test_the_confirmation_rows_change_no_choice_and_a_failure_is_reported(world):
    history = world[0].to_frame().sample(frac=1, random_state=0).assign(timestamp=lambda rows: range(len(rows)))
    before = ppnw.NovelRecommender(max_accuracy_loss=0.05).fit(ppnw.Interactions.from_frame(history))
    # The latest rows become items that the novel lists drop, so that the check must fail.
    earlier = validation_split(before.train).train
    model = before.model_.but().fit_calibrated(earlier, before.model_.calibration_)
    ranked = model.with_dial(0).recommend(k=30)
    ranked = ranked.merge(model.recommend()[["user_id", "item_id"]].assign(kept=1), how="left").fillna(0)
    latest = ranked.sort_values(["kept", "rank"]).groupby("user_id").head(2)[["user_id", "item_id"]]
    swapped = pd.concat([earlier.to_frame(), latest.assign(timestamp=len(history))])
    after = before.but().fit(ppnw.Interactions.from_frame(swapped))

    pd.testing.assert_frame_equal(after.frontier_, before.frontier_)
    assert (before.confirmation_["failed"], after.confirmation_["failed"]) == (False, True)
    assert "FAILED" in after.summary()


def test_calibrated_selection_tunes_itself_and_its_dial_needs_no_refit(world):
    data = world[0]
    model = ppnw.CalibratedSelection(ppnw.EASE(), blend=(ppnw.MostPopular(),), objective="long_tail").fit(data)
    tail = data.items.values[ppnw.Novelty.of(data).in_tail]
    shares = [model.with_dial(dial).recommend()["item_id"].isin(tail).mean() for dial in (0, 0.01, 1)]
    assert shares[0] < shares[1] < shares[2] == 1
    assert model.with_dial(1).model_ is model.model_
    with pytest.raises(ppnw.DataError, match="200 held-out"):
        model.fit(interactions_of({1: "abc", 2: "bcd"}))


def test_with_few_held_out_rows_it_says_so_and_stays_accurate(planted, tmp_path):
    model = ppnw.NovelRecommender(max_accuracy_loss=0.5)
    check_contract(model, planted, tmp_path)
    assert model.summary().startswith("Cannot tell")
    assert model.frontier_["dial"].tolist() == [0]
    pd.testing.assert_frame_equal(model.recommend(), model.most_accurate().recommend())


@pytest.mark.parametrize(
    "histories",
    [
        {1: "abc", 2: "a", 3: "b"},
        {1: "ab", 2: "cd"},
        {1: "ab", 2: "c"},
        {user: [(user + step) % 12 for step in range(6)] for user in range(360)},
        {user: [f"{user}-{step}" for step in range(3)] for user in range(250)},
    ],
    ids=["a user with every item", "no overlap", "one pair", "equal popularity", "every item once"],
)
def test_degenerate_data_gives_lists(histories):
    model = ppnw.NovelRecommender(k=50).fit(ppnw.Interactions.from_frame(frame_of(histories).assign(timestamp=7)))
    lists = model.recommend(k=50)
    assert len(lists) > 0
    assert np.isfinite(lists["score"]).all()
    assert model.frontier_.notna().all(axis=None)
    assert "nan" not in model.summary()


@pytest.mark.parametrize(
    ("histories", "message"),
    [({1: "abc"}, "already has every"), ({1: "a", 2: "a"}, "already has every"), ({1: "a", 2: "b"}, "two positive")],
)
def test_data_with_nothing_to_learn_is_refused(histories, message):
    with pytest.raises(ppnw.DataError, match=message):
        ppnw.NovelRecommender().fit(interactions_of(histories))


def test_validation_holds_out_each_users_latest_tenth():
    frame = frame_of({1: range(30), 2: range(2), 3: [5]}).assign(timestamp=lambda rows: -rows["item_id"])
    held_out = validation_split(ppnw.Interactions.from_frame(frame)).test.to_frame()
    assert pairs_of(held_out) == {(1, 0), (1, 1), (1, 2), (2, 0)}


@pytest.mark.parametrize(("peak", "fits", "found"), [(5, 9, 5), (1, 9, 1), (3, 9, 3), (6, 2, 4)])
def test_the_search_climbs_either_way_within_its_fits(peak, fits, found, planted):
    search = Search(ppnw.EASE(regularization=3), {"regularization": range(1, 7)}, fits)
    assert search.climb(planted.train, lambda model: -abs(model.regularization - peak))[1].regularization == found
