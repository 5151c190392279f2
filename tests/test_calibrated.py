"""Calibrated selection over any models."""

from itertools import combinations

import numpy as np
import pytest
from helpers import frame_of, interactions_of, pairs_of
from logs import known_preferences, novelty_of
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import ppnw_lib as ppnw
from ppnw_lib.discovery.calibrated.softmax import fit_softmax
from ppnw_lib.discovery.calibrated.validation import validation_split


@pytest.fixture(scope="module")
def world():
    return known_preferences()


def test_softmax_fit_matches_a_general_optimiser():
    rng = np.random.default_rng(0)
    features, truth = rng.normal(size=(4000, 2, 6)).astype(np.float32), np.array([1.0, -0.5])
    available = np.tile(np.arange(6) < 5, (4000, 1))
    counts = rng.multinomial(2, softmax((truth @ features)[:, :5], axis=1))
    weights = fit_softmax(features, np.pad(counts, [(0, 0), (0, 1)]), available)
    reference = minimize(lambda w: -(counts * log_softmax((w @ features)[:, :5], axis=1)).sum(), np.zeros(2))
    np.testing.assert_allclose(weights, reference.x, atol=0.005)


def test_selection_is_the_best_set_by_brute_force(world):
    data, candidates = world[0], frame_of(dict.fromkeys(range(5), range(12)))
    model = ppnw.CalibratedSelection(ppnw.EASE(), dial=0).fit(data)
    everything = model.recommend(k=10, candidates=candidates[candidates["item_id"] < 10])
    picked = model.with_dial(0.05).recommend(k=3, candidates=everything[["user_id", "item_id"]])
    everything["worth"] = everything["score"] + 0.05 * novelty_of(everything, data)
    for user, rows in everything.set_index("item_id").groupby("user_id"):
        best = max(combinations(rows.index, 3), key=lambda items: rows["worth"][list(items)].sum())
        assert picked.loc[picked["user_id"] == user, "item_id"].tolist() == list(best)


def test_calibrated_selection_tunes_itself_and_its_dial_needs_no_refit(world):
    data = world[0]
    model = ppnw.CalibratedSelection(ppnw.EASE(), blend=(ppnw.MostPopular(),), objective="long_tail").fit(data)
    tail = data.items.values[ppnw.Novelty.of(data).in_tail]
    shares = [model.with_dial(dial).recommend()["item_id"].isin(tail).mean() for dial in (0, 0.01, 1)]
    assert shares[0] < shares[1] < shares[2] == 1
    assert model.with_dial(1).model_ is model.model_
    with pytest.raises(ppnw.DataError, match="200 held-out"):
        model.fit(interactions_of({1: "abc", 2: "bcd"}))


def test_validation_holds_out_each_users_latest_tenth():
    frame = frame_of({1: range(30), 2: range(2), 3: [5]}).assign(timestamp=lambda rows: -rows["item_id"])
    held_out = validation_split(ppnw.Interactions.from_frame(frame)).test.to_frame()
    assert pairs_of(held_out) == {(1, 0), (1, 1), (1, 2), (2, 0)}
