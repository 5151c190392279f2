"""The rating predictors and the unexpectedness paper's baselines."""

import numpy as np
import pandas as pd
import pytest
import surprise
import torch
from helpers import Fixed, check_contract, interactions_of
from scipy.sparse import csr_array
from scipy.stats import rankdata

import ppnw_lib as ppnw
from ppnw_lib._kernels.fm import fm_epoch
from ppnw_lib._kernels.ranks import average_ranks
from ppnw_lib.unexpectedness.baselines.auralist import clustering
from ppnw_lib.unexpectedness.baselines.dpp import greedy_order
from ppnw_lib.unexpectedness.baselines.spr import PopularNegatives
from ppnw_lib.unexpectedness.features import feature_distances

PREDICTORS = [ppnw.BiasOnly, ppnw.KNN, ppnw.SVD, ppnw.NMF, ppnw.CoClustering, ppnw.FM]


@pytest.fixture(scope="module")
def ratings():
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((40, 30)) < 0.4)
    return pd.DataFrame({"user_id": users, "item_id": items, "rating": rng.integers(1, 6, len(users))})


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ppnw.BiasOnly(), surprise.BaselineOnly(verbose=False)),
        (ppnw.KNN(neighbours=5), surprise.KNNBaseline(k=5, verbose=False)),
        (ppnw.SVD(), surprise.SVD(random_state=0)),
        (ppnw.NMF(), surprise.NMF(random_state=0)),
        (ppnw.CoClustering(), surprise.CoClustering(random_state=0)),
    ],
)
def test_predictions_equal_surprises_own_for_known_and_unknown_ids(ours, theirs, ratings):
    trainset = surprise.Dataset.load_from_df(ratings, surprise.Reader()).build_full_trainset()
    # Numbered as ours are, so that both sides start from the same random values.
    renumbered = {trainset.to_inner_iid(item): item for item in range(30)}
    trainset.ur = {user: [(renumbered[item], r) for item, r in rows] for user, rows in trainset.ur.items()}
    trainset.ir = {renumbered[item]: rows for item, rows in trainset.ir.items()}
    trainset._raw2inner_id_items = {item: item for item in range(30)}
    theirs.fit(trainset)
    ours.fit(ppnw.Interactions.from_frame(ratings))

    users, items = np.indices((41, 31)).reshape(2, -1)
    expected = [theirs.predict(*pair).est for pair in zip(users.tolist(), items.tolist(), strict=True)]
    assert ours.predict(users, items) == pytest.approx(expected, abs=1e-5)
    assert ours.score_catalogue(np.arange(40)).clip(1, 5) == pytest.approx(
        np.reshape(expected, (41, 31))[:40, :30], abs=1e-5
    )


@pytest.mark.parametrize("kind", PREDICTORS)
def test_predictors_skip_blank_ratings_and_survive_saving(kind, ratings, tmp_path):
    blanks = pd.DataFrame({"user_id": [0, 99], "item_id": [99, 0], "rating": np.nan})
    model = kind().fit(ppnw.Interactions.from_frame(pd.concat([ratings, blanks])))
    users, items = [1, 99, 1], [1, 1, 99]
    assert model.predict(users, items) == pytest.approx(
        kind().fit(ppnw.Interactions.from_frame(ratings)).predict(users, items)
    )
    model.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(ppnw.load(tmp_path / "model.npz").recommend(), model.recommend())


@pytest.mark.parametrize("kind", PREDICTORS)
def test_predictors_say_that_they_need_ratings(kind, planted):
    with pytest.raises(ppnw.DataError, match=f"{kind.__name__} needs ratings"):
        kind().fit(planted.train)


def test_ratings_that_a_predictor_cannot_fit_are_an_error(ratings):
    with pytest.raises(ppnw.DataError, match="0 or more"):
        ppnw.NMF().fit(ppnw.Interactions.from_frame(ratings.assign(rating=ratings["rating"] - 3)))
    with pytest.raises(FloatingPointError, match="diverged"):
        ppnw.FM().fit(ppnw.Interactions.from_frame(ratings.assign(rating=ratings["rating"] * 1e6)))


def test_an_fm_step_follows_the_gradient_of_its_formula():
    rng = np.random.default_rng(0)
    linear, factors, x = rng.normal(size=4), rng.normal(size=(4, 3)), torch.tensor([1, 0.5, 0.5, 1])
    w, v = (torch.tensor(values, requires_grad=True) for values in (linear, factors))
    estimate = (w * x).sum() + sum(v[i] @ v[j] * x[i] * x[j] for i in range(4) for j in range(i))
    (((estimate - 2) ** 2 + 0.1 * (w.square().sum() + v.square().sum())) / 2).backward()
    item = csr_array([[1, 0.5, 0.5]])
    fm_epoch(
        linear, factors, np.int32([3]), np.int32([0]), np.array([2.0]), item.indptr, item.indices, item.data, 0.01, 0.1
    )
    assert linear == pytest.approx((w - 0.01 * w.grad).detach().numpy())
    assert factors == pytest.approx((v - 0.01 * v.grad).detach().numpy())


def test_fm_learns_tastes_for_attributes_where_items_alone_say_nothing():
    rng = np.random.default_rng(0)
    users, items = np.repeat(np.arange(20), 100), rng.permutation(2000) % 1000
    frame = pd.DataFrame({"user_id": users, "item_id": items, "rating": np.where(users % 2 == items % 2, 5, 1)})
    split = ppnw.k_fold(ppnw.Interactions.from_frame(frame))[0]
    test = split.test.to_frame().query("item_id in @split.train.items.values")
    kinds = pd.DataFrame({"item_id": np.arange(1000), "kind": np.arange(1000) % 2})
    errors = [
        np.abs(
            ppnw.FM(attributes=given).fit(split.train).predict(test["user_id"], test["item_id"]) - test["rating"]
        ).mean()
        for given in (kinds, ())
    ]
    assert errors[0] < 0.3 < 1.5 < errors[1]


def test_the_rankers_keep_the_contract(planted, tmp_path):
    base, items = ppnw.GMF(progress=False), planted.train.items.values
    clubs = pd.DataFrame({"item_id": items, "club": [item[1] for item in items]})
    check_contract(ppnw.SPR(), planted, tmp_path)
    # Declustering exists to leave the user's own club.
    check_contract(ppnw.Auralist(topics=12, declustering=0), planted, tmp_path)
    check_contract(ppnw.HOMLIN(base, attributes=clubs), planted, tmp_path)
    check_contract(ppnw.DPP(base, theta=0.99, embedding=ppnw.NetworkEmbedding(factors=8, walks=2)), planted, tmp_path)
    check_contract(ppnw.Random(), planted, tmp_path, found=0)


def test_random_lists_depend_on_the_seed_and_not_on_the_company(planted):
    model = ppnw.Random().fit(planted.train)
    alone, everyone = model.recommend(["u7"]), model.recommend()
    assert alone["item_id"].tolist() == everyone.query("user_id == 'u7'")["item_id"].tolist()
    assert alone["item_id"].tolist() != model.but(seed=1).fit(planted.train).recommend(["u7"])["item_id"].tolist()
    assert everyone["item_id"].nunique() == planted.train.n_items


def test_spr_weighs_a_triple_by_its_negatives_popularity():
    weighting = PopularNegatives(alpha=0.5).fit(interactions_of({1: "ab", 2: "a", 3: "a", 4: "a"}))
    assert weighting.weights([2, 2], ["a", "b"], ["b", "a"]) == pytest.approx([1 / 1.5, 2 / 1.5])


def test_feature_distances_equal_jaccard_on_sets():
    rng = np.random.default_rng(0)
    features, histories = rng.random((50, 9)) < 0.2, rng.random((4, 50)) < np.array([[0], [0.05], [0.3], [0.9]])
    jaccard = 1 - (features[:, None] & features).sum(2) / np.maximum((features[:, None] | features).sum(2), 1)
    expected = histories @ jaccard / np.maximum(histories.sum(1, keepdims=True), 1)
    found = feature_distances(csr_array(features), csr_array(histories), np.arange(4), np.tile(np.arange(50), (4, 1)))
    assert found == pytest.approx(expected, abs=1e-6)


def test_homlin_prefers_the_users_usual_distance():
    tags = pd.DataFrame({"item_id": [*"abcd"], "tag": [["x", "y"], ["x"], ["x"], ["z"]]})
    model = ppnw.HOMLIN(Fixed(scores={}), lam=2, attributes=tags).fit(interactions_of({"u": "ab", "v": "c", "w": "d"}))
    # u's own two items are 1/2 apart. c is at 1/4 from them, and d at 1. v has one item, and so prefers 0.
    assert model.score(["u", "u", "v"], ["c", "d", "a"]) == pytest.approx([-0.5, -1, -1])
    with pytest.raises(ppnw.DataError, match="needs attributes"):
        ppnw.HOMLIN(Fixed(scores={})).fit(model.train)


def test_the_greedy_dpp_order_maximises_each_determinant():
    rng = np.random.default_rng(0)
    features, log_quality = rng.normal(size=(5, 12, 6)), rng.normal(size=(5, 12))
    for order, vectors, quality in zip(greedy_order(features, log_quality, 5), features, log_quality, strict=True):
        scaled, chosen = vectors * np.exp(quality / 2)[:, None], []
        for _ in range(5):
            volumes = [np.linalg.det(scaled[[*chosen, item]] @ scaled[[*chosen, item]].T) for item in range(12)]
            chosen.append(np.argmax(volumes))
        assert order.tolist() == chosen


def test_an_exhausted_dpp_fills_the_list_by_quality_and_skips_padding():
    assert greedy_order(np.ones((1, 4, 2)), np.array([[3, 2, 1, -np.inf]]), 4).tolist() == [[0, 1, 2, -1]]


def test_auralists_clustering_and_ranks():
    own = np.array([[1.0, 0], [1, 0], [0, 1]])  # The mean similarity is 1/3, so only the first two are joined.
    assert clustering(own, np.array([[1, 0], [0.7, 0.7], [0, 1]])) == pytest.approx([1, 1 / 3, 0])
    values = np.random.default_rng(0).integers(5, size=(3, 40)).astype(np.float32)
    assert average_ranks(values).tolist() == rankdata(values, axis=1).tolist()
