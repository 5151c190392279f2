"""The recommender that keeps to an accuracy budget, as its user meets it."""

import numpy as np
import pandas as pd
import pytest
from helpers import Fixed, check_contract, frame_of, interactions_of, pairs_of
from logs import START, known_preferences, novelty_of, shop

import ppnw_lib as ppnw
from ppnw_lib.discovery import threads
from ppnw_lib.metrics import best_sellers
from ppnw_lib.plots.frontier import plot_frontier


def fitted(frame, **settings):
    return ppnw.NovelRecommender(progress=False, **settings).fit(ppnw.Interactions.from_frame(frame))


def ndcg(model, split):
    return ppnw.evaluate({"model": model}, split)["ndcg"].item()


@pytest.fixture(scope="module")
def world():
    return known_preferences()


@pytest.fixture(scope="module")
def auto(world):
    return ppnw.NovelRecommender(max_accuracy_loss=0.05, progress=False).fit(world[0])


@pytest.fixture(scope="module")
def dated():
    return fitted(shop())


def true_value(model, truth, counted=True):
    """The expected DCG of the lists, and their expected hits among the ``counted`` items."""
    lists = model.recommend()
    chance = truth[lists["user_id"], lists["item_id"]]
    return (chance / np.log2(lists["rank"] + 1)).sum(), (truth * counted)[lists["user_id"], lists["item_id"]].sum()


def test_the_true_loss_is_near_the_budget_and_buys_discoveries(auto, world):
    data, truth = world
    little_known = ~np.isin(np.arange(truth.shape[1]), data.items.values[best_sellers(data)])
    (dcg, found), (best_dcg, found_anyway) = (
        true_value(one, truth, little_known) for one in (auto, auto.most_accurate())
    )
    assert 1 - dcg / best_dcg == pytest.approx(0.05, abs=0.02)
    assert found > 1.2 * found_anyway
    assert 1 - true_value(auto.for_budget(0.01), truth)[0] / best_dcg == pytest.approx(0.01, abs=0.01)


@pytest.mark.parametrize("objective", ["novelty", "long_tail"])
def test_the_other_objectives_buy_novelty(world, objective):
    data, truth = world
    model = ppnw.NovelRecommender(max_accuracy_loss=0.05, objective=objective, progress=False).fit(data)
    # The next item is harder to foresee than a held-out one, so its loss may be somewhat higher.
    assert 0.025 < 1 - true_value(model, truth)[0] / true_value(model.most_accurate(), truth)[0] < 0.08
    assert novelty_of(model.recommend(), data).mean() > novelty_of(model.most_accurate().recommend(), data).mean() + 0.1


def test_the_chosen_point_spends_the_budget(auto):
    frontier = auto.frontier_
    chosen = frontier[frontier["chosen"]].squeeze()
    assert chosen["accuracy_loss"] == pytest.approx(0.05, abs=0.002)
    assert chosen["accuracy_loss_low"] < chosen["accuracy_loss"] < chosen["accuracy_loss_high"]
    assert chosen["dial"] == auto.model_.dial
    assert frontier["expected_discoveries"].is_monotonic_increasing
    assert frontier.notna().all(axis=None)
    assert chosen["ndcg"] == pytest.approx(chosen["ndcg_measured"], rel=0.1)
    assert f"{auto.confirmation_['accuracy_loss']:.1%}" in auto.summary()
    assert plot_frontier(auto).axes[0].lines[-1].get_xydata()[0, 0] == chosen["accuracy_loss"]


def test_a_longer_list_begins_with_the_budgeted_one_and_holds_every_item(dated):
    short, long = dated.recommend(["u1", "u2"]), dated.recommend(["u1", "u2"], k=1000)
    pd.testing.assert_frame_equal(long[long["rank"] <= 10].reset_index(drop=True), short)
    seen = dated.train.to_frame()["user_id"].isin(["u1", "u2"]).sum()
    assert len(pairs_of(long)) == len(long) == 2 * dated.train.n_items - seen
    assert (long.groupby("user_id")["score"].diff().dropna() <= 0).all()


def test_a_new_user_gets_the_list_of_a_known_one_with_that_history(dated):
    rows = shop().query("user_id in ['u1', 'u2', 'u3']")
    new = dated.recommend(history=rows.assign(user_id="new " + rows["user_id"]))
    assert pairs_of(new.assign(user_id=new["user_id"].str[4:])) == pairs_of(dated.recommend(["u1", "u2", "u3"]))
    assert pairs_of(dated.recommend(history=rows)) == pairs_of(dated.recommend(["u1", "u2", "u3"]))


def test_filters_apply_before_the_shortlist_is_cut(dated):
    stale = [item for item in dated.train.items.values if int(item[3:]) < 40]
    lists = dated.recommend(allow=stale, k=5)
    assert set(lists["item_id"]) <= set(stale)
    assert len(lists) == 5 * dated.train.n_users
    first = dated.recommend(["u1"])["item_id"].tolist()
    assert not set(dated.recommend(["u1"], block=first)["item_id"]) & set(first)
    candidates = frame_of({"u1": [*stale[:3], first[0]]})
    assert dated.recommend(candidates=candidates, k=1)["item_id"].tolist() == first[:1]


def test_it_survives_save_and_load(dated, tmp_path):
    dated.save(tmp_path / "model.npz")
    loaded = ppnw.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.recommend(), dated.recommend())
    pd.testing.assert_frame_equal(loaded.most_accurate().recommend(), dated.most_accurate().recommend())
    pd.testing.assert_frame_equal(loaded.frontier_, dated.frontier_)
    assert loaded.summary() == dated.summary()


def test_any_number_of_cores_gives_the_same_lists(dated, monkeypatch):
    for cores in (1, 3):
        monkeypatch.setattr(threads, "cpu_count", lambda cores=cores: cores)
        pd.testing.assert_frame_equal(fitted(shop()).recommend(), dated.recommend(), check_exact=True)


def test_pra_can_reorder_its_lists(dated):
    kept = ppnw.PRA(dated, max_steps=1).fit(dated.train).recommend()
    assert 0.9 <= len(pairs_of(kept) & pairs_of(dated.recommend())) / len(kept) < 1


def test_the_summary_names_the_validation_and_a_widened_horizon(dated):
    assert "calendar windows of 7 days." in dated.summary()
    assert "These lists were more accurate than the best-sellers" in dated.summary()
    assert "since too few users return within 1 hour" in fitted(shop(), horizon="1h").summary()
    with pytest.raises(ppnw.DataError, match="needs dates"):
        fitted(shop().drop(columns="timestamp"), horizon="7d")


def test_time_makes_the_lists_better_and_ids_do_not_matter():
    log, cutoff = shop(weeks=11), START + pd.Timedelta(weeks=10)
    split = ppnw.split_by_time(ppnw.Interactions.from_frame(log), cutoff=cutoff)
    with_time = ndcg(ppnw.NovelRecommender().fit(split.train).most_accurate(), split)
    timeless = ppnw.NovelRecommender(without=("trend", "recency", "order")).fit(split.train).most_accurate()
    assert with_time > 1.15 * ndcg(timeless, split)
    assert with_time > 1.5 * ndcg(ppnw.Trending().fit(split.train), split)

    renamed = log.assign(user_id=log["user_id"].str[::-1], item_id=log["item_id"].str[::-1]).sample(
        frac=1, random_state=0
    )
    split = ppnw.split_by_time(ppnw.Interactions.from_frame(renamed), cutoff=cutoff)
    assert ndcg(ppnw.NovelRecommender().fit(split.train).most_accurate(), split) == pytest.approx(with_time, rel=0.07)


def test_a_mistyped_future_date_does_not_move_the_present(dated):
    typo = pd.DataFrame({"user_id": ["u1"], "item_id": ["c1-1"], "timestamp": [pd.Timestamp("2042-01-01")]})
    lists = fitted(pd.concat([shop(), typo])).recommend()
    assert len(pairs_of(lists) & pairs_of(dated.recommend())) > 0.8 * len(lists)


def test_order_alone_finds_the_next_item():
    rng = np.random.default_rng(0)
    walks = {user: (start + np.arange(6)) % 200 for user, start in enumerate(rng.integers(200, size=600))}
    log = frame_of(walks).assign(timestamp=np.tile(np.arange(6), 600))
    first = fitted(log, max_accuracy_loss=0).recommend(k=1).set_index("user_id")["item_id"]
    assert np.mean([first[user] == (walk[-1] + 1) % 200 for user, walk in walks.items()]) > 0.95


@pytest.mark.parametrize("source", ["export", "title", "category"])
def test_titles_and_attributes_relate_items_that_few_users_share(source):
    rng = np.random.default_rng(0)
    log = frame_of({user: 60 * rng.permutation(30)[:4] + user % 60 for user in range(400)})
    items = pd.DataFrame({"item_id": np.arange(1800)})
    items["title" if source != "category" else "aisle"] = "Чай sort" + (items["item_id"] % 60).astype(str)
    settings = {} if source == "export" else {"attributes": items}
    lists = fitted(log.merge(items) if source == "export" else log, **settings).recommend()
    assert (lists["item_id"] % 60 == lists["user_id"] % 60).mean() > 0.9
    with pytest.raises(ppnw.DataError, match="do not match"):
        fitted(log, attributes=items.assign(item_id="x" + items["item_id"].astype(str)))


def test_a_model_of_the_users_own_is_a_signal():
    rng = np.random.default_rng(0)
    log = frame_of({user: (user * 37 + rng.permutation(8)[:5] * 101) % 1500 for user in range(300)})

    class Oracle(Fixed):
        def score_catalogue(self, user_idx):
            offsets = self.train.items.values - 37 * self.train.users.values[user_idx, None]
            return np.isin(offsets % 1500, 101 * np.arange(8)).astype(float)

    split = ppnw.leave_one_out(ppnw.Interactions.from_frame(log))
    alone, helped = (ppnw.NovelRecommender(models=own).fit(split.train) for own in ((), (Oracle(scores={}),)))
    assert ndcg(helped, split) > 1.3 * ndcg(alone, split)


def test_with_repeats_it_lists_each_users_staples():
    rng = np.random.default_rng(0)
    staples = {user: rng.permutation(300)[:2] for user in range(150)}
    rows = [
        (user, item, START + pd.Timedelta(weeks=week, hours=user))
        for week in range(10)
        for user, items in staples.items()
        for item in [*items, rng.integers(300)]
    ]
    model = fitted(pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"]), allow_seen=True)
    assert len(pairs_of(model.recommend(k=2)) & pairs_of(frame_of(staples))) > 0.95 * 300
    assert not pairs_of(model.recommend(allow_seen=False)) & pairs_of(frame_of(staples))


def test_one_bot_cannot_steer_other_users_lists(dated):
    log = shop()
    own = [f"spam-{number}" for number in range(1500)]
    bot = frame_of({"bot": [*log["item_id"].unique(), *own]}).assign(timestamp=log["timestamp"].max())
    model = fitted(pd.concat([log, bot]), max_accuracy_loss=0.2)
    lists = model.most_accurate().recommend(dated.train.users.values)
    assert len(pairs_of(lists) & pairs_of(dated.most_accurate().recommend())) > 0.8 * len(lists)
    assert not model.recommend([*dated.train.users.values, "new"], fallback=True)["item_id"].isin(own).any()
    assert "Left 1 user" in model.summary()


def test_a_user_without_evidence_gets_the_recent_best_sellers_labelled():
    log = shop()
    loner = pd.DataFrame({"user_id": ["loner"], "item_id": ["unique"], "timestamp": [START]})
    model = fitted(pd.concat([log, loner]))
    lists = model.recommend(["loner", "stranger", "u1"], fallback=True).groupby("user_id", sort=False)
    assert lists["source"].first().tolist() == ["most popular", "most popular", "personalised"]
    expected = ppnw.Trending(window=model.model_.window).fit(model.train).recommend(["loner"])["item_id"].tolist()
    assert lists["item_id"].agg(list)[["loner", "stranger"]].tolist() == [expected, expected]


@pytest.mark.parametrize("n_users", [30, 200, 1500])
def test_where_only_popularity_matters_it_is_not_clearly_worse_than_the_most_popular(n_users):
    rng = np.random.default_rng(n_users)
    chance = 1 / np.arange(1, 401)
    owned = np.argsort(-np.log(chance) - rng.gumbel(size=(n_users, 400)))[:, :3]
    data = interactions_of(dict(enumerate(owned)))

    def true_dcg(model):
        lists = model.fit(data).recommend()
        return (chance[lists["item_id"]] / np.log2(lists["rank"] + 1)).sum()

    assert true_dcg(ppnw.NovelRecommender()) > 0.92 * true_dcg(ppnw.MostPopular())


def test_where_nobody_takes_little_known_items_it_keeps_the_accuracy():
    rng = np.random.default_rng(0)
    log = frame_of({user: [*rng.permutation(40)[:5], 100 + user] for user in range(600)})
    model = fitted(log)
    assert "would buy next to nothing" in model.summary()
    pd.testing.assert_frame_equal(model.recommend(), model.most_accurate().recommend())


def test_it_keeps_the_contract(planted, tmp_path):
    check_contract(ppnw.NovelRecommender(), planted, tmp_path)


def test_with_few_held_out_rows_it_says_so_and_stays_accurate(planted):
    model = fitted(planted.train.to_frame().head(360), max_accuracy_loss=0.5)
    assert "Cannot tell" in model.summary()
    assert (model.frontier_["dial"].tolist(), model.confirmation_) == ([0], None)
    first = model.recommend(k=1)
    assert (first["item_id"].str[1].astype(int) == first["user_id"].str[1:].astype(int) % 6).all()


@pytest.mark.parametrize("times", [None, 7, "order", "dates"])
@pytest.mark.parametrize(
    "histories",
    [
        {1: "abc", 2: "a", 3: "b"},
        {1: "ab", 2: "cd"},
        {1: "a", 2: "b"},
        {user: [(user + step) % 12 for step in range(6)] for user in range(360)},
        {user: [f"{user}-{step}" for step in range(3)] for user in range(250)},
    ],
    ids=["a user with every item", "no overlap", "one item each", "equal popularity", "every item once"],
)
def test_degenerate_data_gives_lists(histories, times):
    log = frame_of(histories)
    steps = np.random.default_rng(0).permutation(len(log))
    if times is not None:
        log["timestamp"] = {7: 7, "order": steps, "dates": START + pd.to_timedelta(steps, "h")}[times]
    model = fitted(log, k=50)
    lists = model.recommend(k=50)
    assert len(lists) > 0
    assert np.isfinite(lists["score"]).all()
    assert model.frontier_.notna().all(axis=None)
    assert "nan" not in model.summary()
    if not log["item_id"].duplicated().any():
        assert set(lists["source"]) == {"most popular"}


@pytest.mark.parametrize("histories", [{1: "abc"}, {1: "a", 2: "a"}])
def test_data_with_nothing_to_recommend_is_refused(histories):
    with pytest.raises(ppnw.DataError, match="already has every"):
        fitted(frame_of(histories))


def test_a_log_too_short_for_the_horizon_is_still_validated_by_the_calendar():
    assert "of 7 days, since the log is too short for 28 days" in fitted(shop(weeks=7), horizon="4w").summary()
    assert ppnw.Trending(horizon="7d").fit(ppnw.Interactions.from_frame(shop(weeks=4))).window_ != "all"


def test_a_quiet_spell_is_passed_over():
    log = shop()
    log.loc[log["timestamp"] >= START + pd.Timedelta(weeks=9), "timestamp"] += pd.Timedelta(weeks=15)
    model = fitted(log)
    assert model.validation_["periods"] >= 5
    assert model.confirmation_ is not None


def test_one_late_row_moves_neither_the_best_sellers_nor_the_fallback(dated):
    log = shop()
    late = log.head(1).assign(item_id="rare", timestamp=log["timestamp"].max() + pd.Timedelta(days=10))
    model = dated.updated(ppnw.Interactions.from_frame(late))
    assert "rare" not in set(model.recommend(["new"], fallback=True)["item_id"])
    assert model.model_.signals_.is_best_seller_.sum() == dated.model_.signals_.is_best_seller_.sum()


def test_one_user_proves_nothing():
    model = fitted(shop().assign(user_id="a"), allow_seen=True)
    assert "more accurate" not in model.summary()
    assert model.confirmation_ is None


def test_on_a_calendar_the_budget_is_spent_on_the_lists_that_are_served(dated):
    log = shop()
    weeks = (log["timestamp"].max() - log["timestamp"]) / pd.Timedelta(weeks=1)
    weights = np.sqrt((0.5 ** (weeks / 4)).groupby(log["user_id"]).sum())

    def expected_dcg(model):
        lists = model.recommend()
        return (lists["user_id"].map(weights) * lists["score"] / np.log2(lists["rank"] + 1)).sum()

    for budget in (0.02, 0.05):
        loss = 1 - expected_dcg(dated.for_budget(budget)) / expected_dcg(dated.most_accurate())
        assert loss == pytest.approx(budget, rel=0.05)


def test_data_that_cannot_fit_in_memory_is_refused_before_any_training(monkeypatch):
    data = ppnw.load_dataset("movielens-small")
    monkeypatch.setattr("ppnw_lib.data.limits.available_bytes", lambda: 10**6)
    monkeypatch.setattr("ppnw_lib.discovery.novel.Periods", None)
    with pytest.raises(ppnw.DataError, match=r"Training on .* takes at least .* GB of memory"):
        ppnw.NovelRecommender().fit(data)
