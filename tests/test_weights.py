import math

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import interactions_of
from hypothesis import given
from hypothesis import strategies as st

import ppnw_lib as ppnw

# Four users; items a, b, c have 4, 2 and 1 of them, so their novelty is 0, ln 2 and 2 ln 2.
HISTORIES = {1: "abc", 2: "ab", 3: "a", 4: "a"}
LN2 = math.log(2)


@pytest.fixture
def train():
    return interactions_of(HISTORIES)


def test_novelty_taste_and_spread(train):
    novelty = ppnw.Novelty.of(train)
    assert novelty.item == pytest.approx([0, LN2, 2 * LN2])
    assert novelty.normalised(novelty.item) == pytest.approx([0, 0.5, 1])
    assert novelty.taste == pytest.approx([LN2, LN2 / 2, 0, 0])
    assert novelty.spread == pytest.approx([LN2 * math.sqrt(2 / 3), LN2 / 2, 0, 0])


def test_the_head_is_a_fifth_of_the_items_and_ties_go_to_the_earlier_id():
    novelty = ppnw.Novelty.of(interactions_of({1: "abcdefghij", 2: "cdj", 3: "j"}))
    assert np.flatnonzero(~novelty.in_tail).tolist() == [2, 9]


# User 2 has taste ln2/2 and spread ln2/2, so b is one spread away and c three.
@pytest.mark.parametrize(
    ("settings", "pi_b", "pi_c"),
    [
        ({"kernel": "rbf"}, 0.25 * math.exp(-1 / 4), math.exp(-9 / 4)),
        (
            {"kernel": "density"},
            0.25 * math.exp(-1 / 8) / (LN2 * math.sqrt(2 * math.pi)),
            math.exp(-9 / 8) / (LN2 * math.sqrt(2 * math.pi)),
        ),
        ({"terms": "matching"}, math.exp(-1 / 4), math.exp(-9 / 4)),
        ({"terms": "scaling"}, 0.25, 1),
    ],
)
def test_gamma_weight_by_hand(train, settings, pi_b, pi_c):
    weighting = ppnw.PPNW(alpha=2, lam=2, gamma=0.5, **settings).fit(train)
    assert weighting.weights([2], ["b"], ["c"]) == pytest.approx([1 + 0.5 * (pi_b - pi_c)])


def test_weights_are_clipped_at_zero(train):
    assert ppnw.PPNW(gamma=5, terms="scaling").fit(train).weights([2], ["a"], ["c"]).tolist() == [0]


def test_an_item_absent_from_training_counts_as_having_one_user(train):
    weights = ppnw.PPNW(gamma=1).fit(train).weights([2, 2], ["b", "b"], ["c", "new"])
    assert weights[0] == weights[1] != 1


def test_batch_norm_by_hand(train):
    # The differences are -1, -0.5 and -0.5: mean -2/3, standard deviation sqrt(2)/6.
    weights = ppnw.PPNWBatchNorm(alpha=1, terms="scaling").fit(train).weights([3, 3, 2], list("aab"), list("cbc"))
    assert weights == pytest.approx([0, 1 + 2**-0.5, 1 + 2**-0.5], abs=1e-6)


def test_batch_norm_groups_have_a_fixed_size(sample):
    rng = np.random.default_rng(0)
    triples = torch.from_numpy(rng.integers(600, size=(3, 1024)))
    weighting = ppnw.PPNWBatchNorm().fit(sample)
    torch.testing.assert_close(weighting(*triples)[1::4], weighting(*triples[:, 1::4]))


def test_auto_gamma_keeps_99_percent_of_weights_within_0_and_2(sample):
    rng = np.random.default_rng(1)
    negatives = rng.integers(sample.n_items, size=len(sample))
    unseen = sample.seen[sample.user_idx, negatives] == 0
    triples = (torch.from_numpy(idx[unseen]) for idx in (sample.user_idx, sample.item_idx, negatives))
    weights = ppnw.PPNW().fit(sample)(*triples)
    assert ((weights > 0) & (weights < 2)).float().mean() == pytest.approx(0.99, abs=0.002)


@pytest.mark.parametrize("weighting", [ppnw.PPNW(), ppnw.PPNW(gamma=40, kernel="density"), ppnw.PPNWBatchNorm()])
def test_equal_popularity_gives_plain_weights(weighting):
    fitted = weighting.fit(interactions_of({1: "ab", 2: "cd"}))
    assert fitted.weights([1, 2], ["a", "c"], ["c", "b"]).tolist() == [1, 1]


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 6)), min_size=1, max_size=25),
    st.sampled_from([ppnw.PPNW, ppnw.PPNWBatchNorm]),
    st.sampled_from(["rbf", "density"]),
)
def test_weights_are_always_finite_and_not_negative(pairs, kind, kernel):
    users, items = zip(*pairs, (6, 7), strict=True)
    weights = kind(kernel=kernel).fit_indices(users, items)(*torch.cartesian_prod(*map(torch.arange, (7, 9, 9))).T)
    assert weights.isfinite().all()
    assert (weights >= 0).all()


def test_the_tensor_form_matches_the_id_form_and_passes_no_gradient(train):
    by_index = ppnw.PPNW().fit_indices(torch.tensor(train.user_idx), torch.tensor(train.item_idx))
    weights = by_index(torch.tensor([1, 2]), torch.tensor([1, 0]), torch.tensor([[2, 2], [1, 2]]))
    by_id = ppnw.PPNW().fit(train).weights([2, 2, 3, 3], list("bbaa"), list("ccbc"))
    assert weights.ravel().tolist() == by_id.tolist()
    assert not weights.requires_grad


def test_indices_may_be_a_filtered_series_of_a_narrow_type():
    codes = pd.Series([9, 0, 127, 127], dtype="int8")[1:]
    assert ppnw.PPNW().fit_indices(codes, codes).item_table_.shape == (2, 129)


def test_misuse_is_named(train):
    with pytest.raises(ppnw.DataError, match="missing"):
        ppnw.PPNW().fit(train).weights([1], [None], ["b"])
    with pytest.raises(ppnw.NotFittedError):
        ppnw.PPNW().weights([1], ["a"], ["b"])
    with pytest.raises(ppnw.DataError, match="99"):
        ppnw.PPNW().fit(train).weights([99], ["a"], ["b"])
    with pytest.raises(ValueError, match="gamma must be a number of 0 or more or 'auto'; got -1"):
        ppnw.PPNW(gamma=-1)
