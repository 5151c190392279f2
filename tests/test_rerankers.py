import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import Fixed, frame_of, interactions_of
from scipy import optimize, stats

import ppnw_lib as ppnw
from ppnw_lib import ranking
from ppnw_lib.rerankers import allocate


class RandomScores(ppnw.Recommender):
    def _fit(self, train):
        rng = np.random.default_rng(0)
        self.scores_ = rng.normal(size=train.seen.shape) + rng.normal(size=train.n_items)

    def score_catalogue(self, user_idx):
        return self.scores_[user_idx]


@pytest.fixture
def base(monkeypatch):
    monkeypatch.setattr(ranking, "BLOCK_CELLS", 300)
    rng = np.random.default_rng(1)
    histories = {user: (rng.random(rng.integers(1, 9)) ** 2 * 40).astype(int) for user in range(50)}
    return RandomScores().fit(interactions_of(histories))


def unseen_in_order(scores, train, user):
    return [item for item in np.argsort(-scores, kind="stable") if not train.seen[user, item]]


def test_pra_matches_a_plain_loop(base):
    train, k, alternatives = base.train, 4, 6
    counts = train.positives.sum(0).astype(float)
    lists = ppnw.PRA(base, alternatives=alternatives).fit(train).rank(np.arange(train.n_users), k).items

    def error(items, user):
        own = counts[train.positives[[user]].indices]
        return round(abs(counts[items].mean() + counts[items].std() - own.mean() - own.std()), 9)

    changed = 0
    for user in range(train.n_users):
        ranked = unseen_in_order(base.scores_[user], train, user)
        top, rest = ranked[:k], ranked[k : k + alternatives]
        while True:
            exchanges = itertools.product(reversed(range(k)), range(alternatives))
            t, r = min(exchanges, key=lambda pair: error([*top[: pair[0]], rest[pair[1]], *top[pair[0] + 1 :]], user))
            if error([*top[:t], rest[r], *top[t + 1 :]], user) >= error(top, user):
                break
            top[t], rest[r] = rest[r], top[t]
        assert lists[user].tolist() == top
        changed += top != ranked[:k]
    assert changed > 25


def test_allocation_is_the_constrained_optimum():
    share = np.array([0, 0.02, 0.1, 0.5, 0.7, 1])
    total = {"type": "eq", "fun": lambda x: x.sum() - 18}
    best = optimize.minimize(
        lambda x: -share @ np.log(x), np.full(6, 3), bounds=[(1, None)] * 6, constraints=total, tol=1e-12
    )
    assert allocate(7 * share - 2) == pytest.approx(best.x, abs=1e-3)
    assert allocate(np.ones(3)).tolist() == [3, 3, 3]


@pytest.mark.parametrize("variant", ["pop", "rr_acc"])
def test_five_d_matches_the_dense_definition(base, variant):
    train, scores = base.train, base.scores_
    standardised = stats.zscore(scores, axis=1)
    expected = allocate(standardised.sum(0)) * stats.zscore(standardised, axis=0)
    if variant == "rr_acc":
        product = stats.rankdata(-scores, axis=1) * stats.rankdata(-expected, axis=1)
        fails = scores < np.quantile(scores, 0.9, axis=1, keepdims=True)
        expected = -np.lexsort((-scores, product, fails)).argsort(1)
    lists = ppnw.FiveD(base, variant=variant).fit(train).rank(np.arange(train.n_users), 8).items
    assert lists.tolist() == [unseen_in_order(expected[user], train, user)[:8] for user in range(train.n_users)]


@pytest.mark.parametrize("reranker", [ppnw.PRA, ppnw.FiveD, lambda model: ppnw.FiveD(model, variant="rr_acc")])
def test_a_users_list_does_not_depend_on_the_other_users_candidates(base, reranker):
    items = base.train.items.values
    model = reranker(base).fit(base.train)
    alone = model.recommend(k=5, candidates=frame_of({3: items[10:22]}))
    together = model.recommend([3, 4], k=5, candidates=frame_of({3: items[10:22], 4: items[5:25]}))
    pd.testing.assert_frame_equal(alone[["item_id", "rank"]], together.query("user_id == 3")[["item_id", "rank"]])


def test_five_d_survives_scores_that_are_equal_for_all_users():
    train = interactions_of({1: "a", 2: "b", 3: "c"})
    assert set(ppnw.FiveD(Fixed(scores={"a": 0.3, "b": 0.1})).fit(train).recommend()["score"]) == {0}


def test_a_fitted_base_is_reused_and_left_alone(base):
    reranker = ppnw.PRA(base).fit(base.train)
    assert reranker.model_.scores_ is base.scores_
    lists, other = reranker.recommend(), interactions_of({1: "ab", 2: "c"})
    ppnw.PRA(base).fit(other)
    assert base.train is reranker.train
    base.fit(other)
    pd.testing.assert_frame_equal(reranker.recommend(), lists)


def test_five_d_changes_variant_without_a_refit(planted):
    fitted = ppnw.FiveD(ppnw.GMF(epochs=2, progress=False)).fit(planted.train)
    refitted = ppnw.FiveD(fitted.model_, variant="rr_acc").fit(planted.train)
    assert fitted.with_variant("rr_acc").recommend().equals(refitted.recommend())
    assert not fitted.recommend().equals(refitted.recommend())
