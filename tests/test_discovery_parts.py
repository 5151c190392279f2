"""The engine's parts against hand-worked values and plain references."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import frame_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from scipy.special import softmax

import ppnw_lib as ppnw
from ppnw_lib._kernels.csr_products import gram_product, rows_of
from ppnw_lib._kernels.shortlists import fill_from_neighbours, fill_from_vectors
from ppnw_lib._kernels.top_product import top_product
from ppnw_lib.discovery import ranker, similarities
from ppnw_lib.discovery.budget import dial_for
from ppnw_lib.discovery.content import item_words
from ppnw_lib.discovery.features import UNIT
from ppnw_lib.discovery.histories import Histories
from ppnw_lib.discovery.periods import Clock
from ppnw_lib.discovery.selection import select
from ppnw_lib.discovery.summary import summarise
from ppnw_lib.ranking import Block


def sparse(shape, seed):
    return random_array(shape, density=0.3, format="csr", dtype=np.float32, rng=seed)


def test_histories_are_latest_first_with_ages_counts_and_amounts():
    days = pd.to_datetime(["2024-01-01", "2024-01-15", "2024-01-29", "2024-01-22"])
    frame = frame_of({1: "aba", 2: "b"}).assign(timestamp=days, quantity=[2, 1, 5, 1])
    data = ppnw.Interactions.from_frame(frame)
    histories = Histories.of(data, Clock(kind="calendar", horizon=7 * 86400).at_end_of(data))
    # User, item, age and first age in weeks, count, count halved every four weeks, amount.
    expected = [(0, 0, 0, 4, 2, 1.5, 7), (0, 1, 2, 2, 1, 0.5**0.5, 1), (1, 1, 1, 1, 1, 0.5**0.25, 1)]
    np.testing.assert_allclose(histories.entries.tolist(), expected, rtol=1e-6)
    assert histories.of_users(np.array([1, -1, 0])).matrix().toarray().tolist() == [[0, 1], [0, 0], [1, 1]]


def test_following_counts_nearer_items_more_and_only_forwards():
    data = ppnw.Interactions.from_frame(frame_of({1: "abc", 2: "cb"}).assign(timestamp=[0, 1, 2, 0, 1]))
    follows = similarities.following(Histories.of(data, Clock(kind="order")), 2).toarray()
    damping = (np.array([1, 2, 2]) + 2) ** -0.5
    np.testing.assert_allclose(follows, np.outer(damping, damping) * [[0, 1, 0.5], [0, 0, 1], [0, 1, 0]], rtol=1e-6)


@given(st.integers(0, 1000), st.integers(1, 40), st.sampled_from([0.02, 0.3, 1]), st.booleans())
def test_the_top_product_is_the_top_of_the_dense_one(seed, count, density, has_ties):
    rng = np.random.default_rng(seed)
    left, right, plus = (
        random_array(shape, density=share, format="csr", dtype=np.float32, rng=rng)
        for shape, share in (((6, 9), 0.5), ((9, 400), density), ((6, 400), 0.05))
    )
    for matrix in (left, right, plus):
        # Whole numbers tie, and their sums pass through 0. The others span many powers of ten.
        matrix.data = np.round(4 * matrix.data - 1) if has_ties else matrix.data**8
    allowed = rng.random(400) < 0.8
    dense = np.maximum((left @ right + plus).toarray(), 0) * allowed
    found = top_product(left, right, count, plus, allowed)
    assert np.diff(found.indptr).tolist() == np.minimum((dense > 0).sum(1), count).tolist()
    np.testing.assert_allclose(found.data, dense[found.tocoo().coords], rtol=1e-5)
    np.testing.assert_allclose(np.sort(found.toarray())[:, -count:], np.sort(dense)[:, -count:], rtol=1e-5)


@given(st.integers(0, 1000))
def test_the_gram_product_equals_the_two_plain_ones(seed):
    matrix, table = sparse((7, 12), seed), np.random.default_rng(seed).random((12, 19), np.float32)
    np.testing.assert_allclose(gram_product(matrix, table), matrix.T @ (matrix @ table), rtol=1e-5)


def test_sorting_a_scaled_matrix_leaves_the_original_alone():
    table = csr_array((np.array([1, 2], np.float32), [1, 0], [0, 2]))
    similarities.scaled(table, 3).sort_indices()
    assert table.toarray().tolist() == [[2, 1]]


@given(st.integers(0, 1000))
def test_the_compiled_scores_equal_the_dense_product(seed):
    rng = np.random.default_rng(seed)
    history, table = sparse((5, 12), seed), sparse((12, 12), seed + 1)
    weights = rng.random((history.nnz, 2), np.float32)
    items = np.where(rng.random((5, 4)) < 0.8, np.argsort(rng.random((5, 12)))[:, :4], -1).astype(np.int32)
    scores, vectors = np.full((5, 4, 4), np.nan, np.float32), rng.random((12, 19), np.float32)
    fill_from_neighbours(scores, 0, rows_of(history), weights, rows_of(table), items)
    fill_from_vectors(scores, 2, rows_of(history), weights, vectors, items)
    for first, similarity in ((0, table.toarray()), (2, vectors @ vectors.T)):
        for profile, column in enumerate(weights.T):
            dense = csr_array((column, history.indices, history.indptr), history.shape).toarray() @ similarity
            expected = np.take_along_axis(dense, items, 1)
            np.testing.assert_allclose(scores[:, :, first + profile][items >= 0], expected[items >= 0], rtol=1e-5)
    assert np.isfinite(scores).all()


def test_item_vectors_span_the_leading_singular_vectors():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(90, 3)) @ rng.normal(size=(3, 70))).astype(np.float32)
    vectors, leading = similarities.item_vectors(csr_array(rows), 0), np.linalg.svd(rows)[2][:3]
    np.testing.assert_allclose(vectors @ vectors.T * 64 / 70, leading.T @ leading, atol=1e-4)


def test_tf_idf_by_hand():
    titles = ["Red MUG", "red mug tall", "red plate", "blue plate"]
    words = item_words(ppnw.Interactions.from_frame(frame_of({1: "abcd"}).assign(title=titles)), [])
    red, rarer = np.log(4 / 3), np.log(2)
    expected = [1, 1, red**2 / (red**2 + rarer**2), 0]
    np.testing.assert_allclose((words @ words.T).toarray()[0], expected, atol=1e-6)


def test_the_rankers_gradients_are_torchs():
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in ((4, 3), 3, 3)]
    features, offsets, gains = rng.normal(size=(5, 6, 4)), rng.normal(size=(5, 6)), rng.random((5, 6))
    first, bias, second = tensors = [torch.tensor(values, requires_grad=True) for values in weights]
    logits = torch.relu(torch.tensor(features) @ first + bias) @ second + torch.tensor(offsets)
    (-(torch.tensor(gains) * logits.log_softmax(1)).sum() / gains.sum()).backward()
    for ours, tensor in zip(ranker.gradients(weights, features, offsets, gains), tensors, strict=True):
        np.testing.assert_allclose(ours, tensor.grad, atol=1e-10)


def test_the_ranker_recovers_known_probabilities_although_it_samples_candidates():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 120, 2))
    truth = softmax(1.5 * values[:, :, 0] + np.abs(values[:, :, 1]), axis=1)
    examples = ranker.Examples(
        (values * UNIT).astype(np.int16), np.ones(truth.shape, bool), rng.multinomial(2, truth).astype(np.float32)
    )
    found = ranker.probabilities(ranker.Ranker().fit(examples), examples.features, examples.eligible)
    assert np.abs(found - truth).sum(1).mean() / 2 < 0.06


@given(st.integers(0, 1000), st.sampled_from(["discovery", "long_tail"]))
def test_selection_is_the_best_set_by_brute_force_and_likeliest_first(seed, objective):
    rng = np.random.default_rng(seed)
    chance, reward = rng.dirichlet(np.ones(7)), rng.integers(2, size=7).astype(np.float32)
    block = Block(np.zeros(1, int), None, np.ones((1, 7), bool))
    worth = chance + 0.5 * reward * (chance if objective == "discovery" else 1)
    best = max(combinations(np.argsort(-chance), 3), key=lambda items: worth[list(items)].sum())
    assert select(block, chance[None], reward, 0.5, objective, 3).tolist() == [list(best)]


def test_the_dial_spends_the_budget_unless_that_buys_nothing():
    frontier = pd.DataFrame({"dial": [0, 1, 2], "accuracy_loss": [0, 0.01, 0.04], "hits": 1.0})
    buying = frontier.assign(expected_discoveries=[0, 0.1, 0.2])
    assert [dial_for(buying, budget, "discovery") for budget in (0, 0.0225, 0.5)] == pytest.approx([0, 1.5, 2])
    assert dial_for(frontier.assign(expected_discoveries=[0, 0.001, 0.002]), 0.04, "discovery") == 0


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.03, 0.05, "FAILED"), (-0.01, 0.01, "within the budget"), (0.01, 0.05, "cannot prove")],
)
def test_the_summary_claims_no_more_than_the_interval(low, high, verdict):
    measured = {"accuracy_loss": (low + high) / 2, "accuracy_loss_low": low, "accuracy_loss_high": high}
    frontier = pd.DataFrame([{"dial": 1, "accuracy_loss": 0.02, "chosen": True}])
    validation = {"kind": "none", "hits": 500, "personalised": True}
    text = summarise(validation, None, frontier, measured | {"failed": low > 0.02}, budget=0.02, k=10, horizon=None)
    assert [word for word in ("FAILED", "within the budget", "cannot prove") if word in text] == [verdict]
