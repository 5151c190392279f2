import resource

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import Fixed, check_contract, interactions_of
from scipy.sparse import csr_array

import ppnw_lib as ppnw
from ppnw_lib import memory, ranking


def random_data(n_users, n_items):
    users, items = np.nonzero(np.random.default_rng(0).random((n_users, n_items)) < 0.35)
    return ppnw.Interactions.from_frame(pd.DataFrame({"user_id": users, "item_id": items}))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(ranking, "BLOCK_CELLS", 100)


@pytest.mark.parametrize(
    "model",
    [ppnw.EASE(), ppnw.RP3beta(), ppnw.IALS(factors=6, regularization=1), ppnw.PopularityRescaled(ppnw.EASE())],
    ids=lambda model: type(model).__name__,
)
def test_contract(model, planted, tmp_path):
    check_contract(model, planted, tmp_path)


def test_most_popular_ranks_by_count():
    lists = ppnw.MostPopular().fit(interactions_of({1: "a", 2: "bc", 3: "c"})).recommend([1])
    assert lists[["item_id", "score"]].to_numpy().tolist() == [["c", 2], ["b", 1]]


@pytest.mark.parametrize("shape", [(40, 17), (17, 40)])
def test_both_forms_of_ease_equal_the_formula(shape, small_blocks):
    data = random_data(*shape)
    matrix = data.positives.toarray().astype(float)
    inverse = np.linalg.inv(matrix.T @ matrix + 7 * np.eye(data.n_items))
    weights = np.eye(data.n_items) - inverse / inverse.diagonal()
    model = ppnw.EASE(regularization=7).fit(data)
    np.testing.assert_allclose(model.score_catalogue(np.arange(data.n_users)), matrix @ weights, atol=1e-5)
    np.testing.assert_allclose(model.score_histories(csr_array(np.eye(data.n_items, dtype="f"))), weights, atol=1e-5)


@pytest.mark.parametrize("neighbours", [4, 100])
def test_rp3beta_equals_the_formula(neighbours, small_blocks):
    data = random_data(60, 20)
    matrix = data.positives.toarray().astype(float)
    walks = (matrix / matrix.sum(0)).T ** 0.7 @ (matrix / matrix.sum(1, keepdims=True)) ** 0.7 / matrix.sum(0) ** 0.4
    np.fill_diagonal(walks, 0)
    walks[walks < np.sort(walks)[:, -min(neighbours, 20), None]] = 0
    model = ppnw.RP3beta(alpha=0.7, beta=0.4, neighbours=neighbours).fit(data)
    expected = matrix @ (walks / walks.sum(1, keepdims=True))
    np.testing.assert_allclose(model.score_catalogue(np.arange(60)), expected, atol=1e-5)


def test_ials_solves_a_history_by_weighted_least_squares():
    data = random_data(30, 20)
    model = ppnw.IALS(factors=4, regularization=2, alpha=5).fit(data)
    items, liked = model.item_factors_, data.positives.toarray()[0]
    vector = np.linalg.solve(items.T * (1 + 4 * liked) @ items + 2 * np.eye(4), items.T @ (5 * liked))
    np.testing.assert_allclose(model.score_histories(data.positives[[0]])[0], items @ vector, atol=1e-4)


def test_rescaling_divides_evidence_and_subtracts_from_other_scores():
    data = interactions_of({1: "ab", 2: "a", 3: "a", 4: "a"})
    assert ppnw.PopularityRescaled(ppnw.MostPopular(), strength=0.5).fit(data).score([1, 1], ["a", "b"]) == (
        pytest.approx([2, 1])
    )
    assert ppnw.PopularityRescaled(Fixed(scores={}), strength=-2).fit(data).score([1, 1], ["a", "b"]) == (
        pytest.approx([2 * np.log(4), 0])
    )


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs an enforced address-space limit")
def test_ease_refuses_under_an_address_space_limit():
    data = ppnw.Interactions.from_frame(pd.DataFrame({"user_id": range(20_000), "item_id": range(20_000)}))
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, before[1]))
    try:
        with pytest.raises(MemoryError, match=r"EASE needs 1\.7 GiB.*RP3beta"):
            ppnw.EASE().fit(data)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.mark.parametrize(
    ("membership", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")]
)
def test_a_containers_limit_counts(membership, file, tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "memory").mkdir()
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / file).write_text(f"{psutil.Process().memory_info().rss + 2**26}\n")
    (tmp_path / "cgroup").write_text(membership)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    assert memory.available_bytes() == pytest.approx(2**26, rel=0.2)
