import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import ppnw_lib as ppnw
from ppnw_lib._kernels.top_k import top_of_products
from ppnw_lib.ranking import EMPTY, Block


@given(st.integers(0, 10**6), st.integers(1, 70), st.integers(1, 40), st.integers(1, 12), st.sampled_from([0.2, 0.95]))
def test_lists_from_vectors_are_the_head_of_a_full_sort(seed, n_users, n_items, k, hidden_share):
    rng = np.random.default_rng(seed)
    # Small whole numbers give exact products, and many ties.
    queries, items = (rng.integers(-2, 3, (rows, 3)).astype(np.float32) for rows in (n_users, n_items))
    hidden, held_out = rng.random((2, n_users, n_items)) < np.array([hidden_share, 0.3])[:, None, None]
    columns, best = top_of_products(queries, items, csr_array(hidden), csr_array(held_out), k)
    for row, scores in enumerate(queries @ items.T):
        order = [at for at in np.lexsort((held_out[row], -scores)) if not hidden[row, at]][:k]
        assert columns[row].tolist() == order + [EMPTY] * (k - len(order))
        assert best[row, : len(order)].tolist() == scores[order].tolist()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 100, 199])
def test_one_score_that_is_not_finite_is_refused_even_if_hidden(bad, column):
    scores, eligible = np.ones((2, 200), np.float32), np.ones((2, 200), bool)
    scores[1, column], eligible[1, column] = bad, False
    with pytest.raises(ValueError, match="NaN or infinite"):
        Block(np.arange(2), None, eligible).top(scores, 3)


@pytest.fixture
def gmf(sample_split):
    return ppnw.GMF(epochs=1, device="cpu", progress=False).fit(sample_split.train)


def test_gmf_lists_its_best_scores_without_scoring_a_block(gmf, monkeypatch):
    users = gmf.train.users.values[:100]
    scores = np.where(gmf.train.seen[:100].toarray(), -np.inf, gmf.score_catalogue(np.arange(100)))
    monkeypatch.setattr(ppnw.GMF, "score_catalogue", None)
    lists = gmf.recommend(users)
    np.testing.assert_allclose(lists["score"], -np.sort(-scores)[:, :10].ravel(), rtol=1e-5)
    np.testing.assert_allclose(lists["score"], gmf.score(lists["user_id"], lists["item_id"]), rtol=1e-5)

    blocked = gmf.recommend(users, k=9, block=lists[lists["rank"] == 1])
    pd.testing.assert_series_equal(blocked["item_id"], lists["item_id"][lists["rank"] > 1], check_index=False)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_vectors_that_are_not_finite_are_refused(gmf, bad):
    gmf.network.item_factors.data[5] = bad
    with pytest.raises(ValueError, match="NaN or infinite"):
        gmf.recommend()


def test_a_subclass_keeps_its_own_scores(sample_split):
    class Contrary(ppnw.GMF):
        def score_catalogue(self, user_idx):
            return -1000 - super().score_catalogue(user_idx)

    assert Contrary(epochs=1, progress=False).fit(sample_split.train).recommend()["score"].max() < -900
