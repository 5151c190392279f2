"""The hybrid utility, its metrics, and the choice of alpha."""

import numpy as np
import pandas as pd
import pytest
from helpers import Fixed, check_contract, interactions_of
from notebook_code import definitions_of

import ppnw_lib as ppnw
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.unexpectedness import keeping

SMALL = ppnw.NetworkEmbedding(factors=16, walks=4)


@pytest.fixture(scope="module")
def reviews():
    """Three towns. Users mostly visit their own, and every fourth place is good."""
    rng = np.random.default_rng(0)
    users, items = np.indices((90, 60))
    users, items = np.nonzero(rng.random(users.shape) < np.where(users % 3 == items % 3, 0.6, 0.05))
    rating = np.clip(np.where(items % 4 == 0, 5, 3) + rng.integers(-1, 2, len(users)), 1, 5)
    return pd.DataFrame({"user_id": users, "item_id": items, "rating": rating})


@pytest.fixture(scope="module")
def split(reviews):
    return ppnw.k_fold(ppnw.Interactions.from_frame(reviews))[0]


@pytest.fixture(scope="module")
def embedding(split):
    return SMALL.but().fit(split.train)


def test_the_defaults_keep_the_contract_over_a_ppnw_model(planted, tmp_path):
    check_contract(ppnw.Unexpected(ppnw.GMF(weighting=ppnw.PPNW(), progress=False), alpha=0.1), planted, tmp_path)


@pytest.mark.parametrize("base", [ppnw.SVD(), ppnw.KNN(), ppnw.GMF(progress=False)])
@pytest.mark.parametrize("alpha", [0, 0.3, 1])
def test_lists_and_scores_follow_the_papers_utility(base, alpha, split, embedding):
    train, vectors = split.train, embedding.item_vectors_
    model = ppnw.Unexpected(base, alpha=alpha, embedding=embedding).fit(train)
    rating = model.model_.score_catalogue(np.arange(train.n_users))
    if isinstance(base, ppnw.GMF):
        rating = (rating - rating.min(1, keepdims=True)) / np.ptp(rating, axis=1, keepdims=True)
    distance = np.array([ppnw.hull_distance(vectors, vectors[own > 0]) for own in train.seen.toarray()])
    utility = (1 - alpha) * rating + alpha * distance / distance.max(1, keepdims=True)

    pairs = pd.MultiIndex.from_product([train.users.values, train.items.values], names=["user_id", "item_id"])
    pairs = pairs.to_frame(index=False)
    assert model.score(pairs["user_id"], pairs["item_id"]) == pytest.approx(utility.ravel(), abs=1e-5)
    assert model.score_catalogue(np.arange(train.n_users)) == pytest.approx(utility, abs=1e-5)
    best = -np.sort(-np.where(train.seen.toarray(), -np.inf, utility))[:, :5].ravel()
    for lists in (model.recommend(k=5), model.recommend(k=5, candidates=pairs)):
        assert lists["score"].to_numpy() == pytest.approx(best, abs=1e-5)
        assert model.score(lists["user_id"], lists["item_id"]) == pytest.approx(best, abs=1e-5)


def test_a_supplied_history_gets_its_own_hull(split, embedding):
    model = ppnw.Unexpected(ppnw.GMF(progress=False), alpha=1, embedding=embedding).fit(split.train)
    lists = model.recommend(k=3, history=pd.DataFrame({"user_id": "new", "item_id": [0, 1]}))
    distance = ppnw.hull_distance(embedding.item_vectors_, embedding.item_vectors_[:2])
    assert lists["item_id"].tolist() == np.argsort(-distance)[:3].tolist()
    assert lists["score"].iloc[0] == pytest.approx(1)


def test_an_item_or_user_without_a_liked_row_has_no_unexpectedness(reviews):
    disliked = pd.DataFrame({"user_id": [0, 999], "item_id": [999, 0], "rating": 0})
    fitted = SMALL.but().fit(ppnw.Interactions.from_frame(pd.concat([reviews, disliked])))
    assert fitted.unexpectedness([1, 999], [999, 1]).tolist() == [0, 0]
    assert (
        999
        not in ppnw.Unexpected(ppnw.SVD(), alpha=1, embedding=fitted).fit(fitted.train).recommend([1]).item_id.values
    )


def test_hand_worked_metrics_under_both_protocols():
    def frame(rows):
        return pd.DataFrame(rows, columns=["user_id", "item_id", "rating"])

    train = frame([("u", "a", 3), ("v", "a", 3), ("v", "b", 5), ("v", "c", 4), ("v", "d", 1), ("w", "e", 2)])
    split = ppnw.Split.from_frames(
        train, frame([("u", "c", 3.5), ("u", "d", 5), ("u", "e", 3), ("u", "cold", 4), ("w", "a", 1)])
    )
    tags = pd.DataFrame({"item_id": [*"abcde"], "tag": [*"xxxyy"]})
    space = SMALL.but(attributes=tags).fit(split.train)
    space.item_vectors_ = np.array([[1, 1], [1, 2], [1, 3], [1, 5], [1, 9]], np.float32)
    del space.space
    space.scale_ = space.scale_of(split.train.positives)
    model = Fixed(scores={"b": 4, "d": 3, "c": 2, "e": 1}).fit(split.train)

    table = ppnw.evaluate_ratings({"fixed": model}, split, k=2, embedding=space).droplevel("model")
    names = ["precision", "recall", "unexpectedness", "serendipity", "diversity", "feature_distance", "coverage"]
    # u's list is b, d. The bias-only model's is b, c. w has no relevant rating, and nobody can list the cold item.
    assert table.loc["whole catalogue", names].tolist() == pytest.approx([1 / 2, 1 / 3, 5 / 16, 1 / 2, 3, 1 / 2, 2 / 5])
    # Among the test items it is d, c, and the bias-only model's is c, e.
    assert table.loc["test items", names].tolist() == pytest.approx([1, 2 / 3, 6 / 16, 1 / 2, 2, 1 / 2, 2 / 5])
    assert table[["users", "skipped_users"]].to_numpy().tolist() == [[1, 1]] * 2
    assert table["rmse"].isna().all()


def test_rating_errors_and_the_authors_counts(split, embedding):
    svd = ppnw.SVD().fit(split.train)
    models = {"SVD": svd, "hybrid": ppnw.Unexpected(svd, alpha=0.5, embedding=embedding).fit(split.train)}
    table = ppnw.evaluate_ratings(models, split, protocols=["test items"]).loc["test items"]
    test = split.test.to_frame()
    predicted = svd.predict(test["user_id"], test["item_id"])
    adjusted = predicted + 0.5 * embedding.unexpectedness(test["user_id"], test["item_id"])
    assert table["rmse"].tolist() == pytest.approx([((predicted - test["rating"]) ** 2).mean() ** 0.5] * 2)
    assert table["mae_adjusted"].tolist() == pytest.approx(
        [(r - test["rating"]).abs().mean() for r in (predicted, adjusted)]
    )

    test = test.assign(relevant=test["rating"] >= 3.5, passes=adjusted >= 3.5).eval("both = relevant & passes")
    users = test.groupby("user_id").sum().query("relevant > 0")
    assert table.loc["hybrid", "recall_authors"] == pytest.approx((users["both"] / users["relevant"]).mean())
    assert table.loc["hybrid", "precision_authors"] == pytest.approx((users["both"] / users["passes"]).fillna(1).mean())


def test_the_metrics_refuse_what_they_cannot_measure(planted, split, reviews):
    with pytest.raises(ppnw.DataError, match="needs ratings"):
        ppnw.evaluate_ratings({"random": ppnw.Random().fit(planted.train)}, planted)
    with pytest.raises(ppnw.DataError, match="Set relevant"):
        ppnw.evaluate_ratings({"random": ppnw.Random().fit(split.train)}, split, relevant=6)
    with pytest.raises(ValueError, match="relevant must be"):
        ppnw.tune_unexpectedness(ppnw.SVD(), split.train, relevant="4")
    with pytest.raises(ppnw.DataError, match="may have seen the test rows"):
        ppnw.evaluate_ratings({"all": ppnw.SVD().fit(ppnw.Interactions.from_frame(reviews))}, split, embedding=SMALL)


def test_the_search_finds_the_edge_of_the_recall_budget(planted):
    search = ppnw.tune_unexpectedness(ppnw.GMF(progress=False), planted.train, embedding=SMALL, trials=8)
    trials = search.trials.set_index("alpha")
    chosen, within = trials.loc[[search.model.alpha]].iloc[0], trials[trials["recall"] >= 0.98 * trials["recall"][0]]
    assert chosen["unexpectedness"] == within["unexpectedness"].max() > trials["unexpectedness"][0]
    assert len(trials) == 9
    assert search.model.alpha > 0.7 * trials.index.difference(within.index).min()
    assert search.model.is_fitted_on(planted.train)


def test_alpha_stays_0_where_no_recall_can_be_lost():
    strangers = interactions_of({user: [f"{user}-{item}" for item in range(5)] for user in range(6)})
    assert ppnw.tune_unexpectedness(ppnw.Random(), strangers, embedding=SMALL).model.alpha == 0


def test_no_test_rating_reaches_the_network_the_hulls_or_a_dial(split, tmp_path, monkeypatch):
    """A fold is run twice, the second time with other test pairs, ratings, ids and attributes of those."""
    test = split.test.to_frame()
    other_test = pd.concat([test.iloc[::2], test.iloc[:5].assign(item_id=777), test.iloc[:1].assign(user_id=888)])
    notebook, evaluate = definitions_of("09_unexpectedness"), ppnw.evaluate_ratings
    models, results, fair = [], [], []
    monkeypatch.setattr(
        ppnw, "evaluate_ratings", lambda given, *a, **k: models.append(given["SVD+Unexp"]) or evaluate(given, *a, **k)
    )
    for held_out in (test, other_test.assign(rating=6 - other_test["rating"])):
        rows = pd.concat([split.train.to_frame().assign(trip="usual"), held_out.assign(trip=held_out["rating"])])
        data = ppnw.Interactions.from_frame(rows.drop(columns="trip"))
        in_test = data.to_frame().merge(rows, how="left")["trip"].to_numpy() != "usual"
        notebook.fold_of = lambda *_, data=data, in_test=in_test: ppnw.Split.from_mask(data, in_test)
        attributes = rows[["user_id", "item_id", "trip"]], rows[["item_id"]].assign(town=rows["item_id"] % 3)
        parts = {"embedding": SMALL.but(attributes=attributes), "cache": Cache(tmp_path / str(len(results)))}
        results.append(notebook.on_fold("", 0, {"SVD": (ppnw.SVD(), ["searched"])}, trials=4, **parts))
        fair.append(notebook.fair_test("", 0, ppnw.EASE(regularization=10), recall_kept=0.9, **parts)["rows"])

    first, second = models
    pd.testing.assert_frame_equal(results[0]["trials"]["SVD"], results[1]["trials"]["SVD"])
    assert first.alpha == second.alpha > 0
    assert fair[0]["dial"].dropna().tolist() == fair[1]["dial"].dropna().tolist()
    assert np.array_equal(first.embedding_.item_vectors_, second.embedding_.item_vectors_)
    pd.testing.assert_frame_equal(first.recommend(k=60), second.recommend(k=60))
    # The test rows did differ, and no test item is a vertex of its user's hull.
    assert results[0]["rows"]["rmse"][0] != results[1]["rows"]["rmse"][0]
    assert (first.embedding_.unexpectedness(test["user_id"], test["item_id"]) > 0).all()


def test_a_hybrid_over_a_hybrid_lists_exact_scores_the_same_every_time(split, embedding):
    inner = ppnw.Unexpected(ppnw.SVD(), alpha=0.9, embedding=embedding)
    model = ppnw.Unexpected(inner, alpha=0.5, embedding=embedding).fit(split.train)
    lists = model.recommend()
    assert model.score(lists["user_id"], lists["item_id"]) == pytest.approx(lists["score"].to_numpy(), abs=1e-5)
    assert all(model.recommend().equals(lists) for _ in range(5))


def test_kept_scores_and_distances_change_no_list(split, embedding):
    model = ppnw.KNN().fit(split.train)
    kept_model, kept = keeping.keeping_scores(model), keeping.keeping_distances(embedding)
    pairs = split.test.to_frame()[["user_id", "item_id"]]
    requests = [{}, {"users": [7, 3], "k": 25}, {"candidates": pairs}, {"history": pairs}]
    for alpha in (0.3, 1, 0.05, 0.9, 0.3):
        plain = ppnw.Unexpected(model, alpha=alpha, embedding=embedding).fit(split.train)
        twin = ppnw.Unexpected(kept_model, alpha=alpha, embedding=kept).fit(split.train)
        for request in requests:
            pd.testing.assert_frame_equal(twin.recommend(**request), plain.recommend(**request))
    assert embedding.known is None
    assert 0.1 < (kept.known > 0).mean() < 1


def test_a_catalogue_is_scored_once_for_each_user_unless_the_table_would_be_too_large(split, embedding, monkeypatch):
    model, scored = ppnw.Random().fit(split.train), []
    kept, score = keeping.keeping_scores(model), ppnw.Random.score_catalogue
    monkeypatch.setattr(ppnw.Random, "score_catalogue", lambda self, users: scored.extend(users) or score(self, users))
    kept.score_catalogue(np.array([4, 2]))
    assert np.array_equal(kept.score_catalogue(np.array([2, 5])), score(model, np.array([2, 5])))
    assert scored == [4, 2, 5]
    monkeypatch.setattr(keeping, "_MOST_CELLS", 90 * 60 - 1)
    assert keeping.keeping_scores(model) is model
    assert keeping.keeping_distances(embedding) is embedding


def test_tuning_a_hybrid_replaces_its_alpha(split, embedding):
    tuned = ppnw.tune_unexpectedness(ppnw.Unexpected(ppnw.SVD(), embedding=embedding), split.train, trials=1).model
    assert isinstance(tuned.model, ppnw.SVD)
    assert tuned.embedding is embedding


def test_the_feature_space_hybrid_keeps_the_contract(planted, tmp_path):
    items = planted.train.items.values
    clubs = pd.DataFrame({"item_id": items, "club": [item[1] for item in items]})
    check_contract(ppnw.FeatureUnexpected(ppnw.EASE(), attributes=clubs), planted, tmp_path)
