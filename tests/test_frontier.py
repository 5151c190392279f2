"""The rules, the tuning and the experiment of notebook 10."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from logs import known_preferences
from notebook_code import NOTEBOOKS, definitions_of

import ppnw_lib as ppnw
from frontier_grids import FOUND, GRIDS, starting_models
from frontier_rules import Candidates, by_chance, head_and_tail, keep_and_fill, rescaled, with_bonus, xquad
from frontier_tuning import Halves, Point, at_edge, best_points, climb, value_at
from ppnw_lib.data import datasets
from ppnw_lib.evaluation import Protocol
from ppnw_lib.experiments import datasets as stored_datasets
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.ranking import EMPTY

# One user, whose items are numbered best first.
SIX = Candidates(np.arange(6)[None], np.array([[10, 9, 8, 7.5, 6, 0]], np.float32))
IN_TAIL = np.array([False, True, False, False, True, True])


@pytest.fixture(scope="module")
def ease(sample_split):
    return ppnw.EASE().fit(sample_split.train)


@pytest.mark.parametrize(("filled", "expected"), [(0, [0, 1, 2]), (1, [0, 1, 4]), (2, [0, 1, 4]), (3, [1, 4, 5])])
def test_keep_and_fill(filled, expected):
    assert keep_and_fill(SIX, IN_TAIL, filled, 3).tolist() == [expected]


def test_a_fraction_of_a_place_is_filled_for_that_share_of_users():
    many = Candidates(np.repeat(SIX.items, 8, 0), np.repeat(SIX.scores, 8, 0))
    assert sorted(keep_and_fill(many, IN_TAIL, 0.25, 3)[:, 2]) == [2] * 6 + [4] * 2


def test_a_bonus_chooses_the_items_and_the_score_orders_them():
    # The gap is 2, so tail items gain 3: the utilities are 10, 12, 8, 7.5, 9 and 3.
    assert with_bonus(SIX, IN_TAIL, 1.5, 3, reorder=False).tolist() == [[1, 0, 4]]
    assert with_bonus(SIX, IN_TAIL, 1.5, 3).tolist() == [[0, 1, 4]]


def test_xquad_moves_towards_the_users_mix():
    # Twice the utilities: item 1 leads with 0.9 + 0.8, item 0 with 1 + 0.2, and item 4 with 0.6 + 0.4 over 0.8 + 0.1.
    assert xquad(SIX, IN_TAIL, np.array([0.8]), 0.5, 3).tolist() == [[1, 0, 4]]
    assert xquad(SIX, IN_TAIL, np.array([0.8]), 0, 3).tolist() == [[0, 1, 2]]


def test_rules_pad_a_short_list():
    short = Candidates(np.array([[0, 4, EMPTY, EMPTY]]), np.array([[2, 1, 0, 0]], np.float32))
    lists = (
        keep_and_fill(short, IN_TAIL, 3, 3),
        with_bonus(short, IN_TAIL, 9, 3),
        xquad(short, IN_TAIL, np.ones(1), 0, 3),
    )
    assert np.vstack(lists).tolist() == [[0, 4, EMPTY]] * 3


@pytest.mark.parametrize("sampled_negatives", [100, None])
def test_a_sweep_gives_the_lists_of_the_reranker(sampled_negatives, ease, sample_split):
    protocol = Protocol(sample_split, sampled_negatives=sampled_negatives)
    for strength, lists in zip((-0.2, 0.4), rescaled(ease, protocol, (-0.2, 0.4)), strict=True):
        reranker = ppnw.PopularityRescaled(ease, strength=strength).fit(sample_split.train)
        np.testing.assert_array_equal(lists, protocol.lists(reranker))


def test_the_best_of_each_side_hold_all_that_a_tail_bonus_can_list(ease, sample_split):
    protocol, train = Protocol(sample_split), sample_split.train
    in_tail = protocol.novelty.in_tail
    scores = np.where(train.seen[protocol.users].toarray(), -np.inf, ease.score_catalogue(protocol.users))
    best = -np.sort(-scores)
    expected = np.argsort(-scores - 1.3 * np.mean(best[:, 0] - best[:, 9]) * in_tail)[:, :10]
    lists = with_bonus(head_and_tail(ease, protocol, 30).best_of_each_side(in_tail, 10), in_tail, 1.3, 10)
    assert 0.1 < in_tail[lists].mean() < 0.9
    np.testing.assert_allclose(np.take_along_axis(scores, lists, 1), -np.sort(-np.take_along_axis(scores, expected, 1)))


@pytest.mark.parametrize("objective", ["long_tail", "novelty"])
def test_a_sweep_gives_the_lists_of_the_tool_whatever_objective_it_was_fitted_for(objective):
    split = ppnw.leave_one_out(known_preferences()[0])
    swept, served = (
        ppnw.NovelRecommender(objective=name, max_accuracy_loss=0.1, without=("models",)).fit(split.train)
        for name in ("long_tail", objective)
    )
    notebook, dial = definitions_of("10_frontier"), served.model_.dial
    for protocol in (Protocol(split), Protocol(split, sampled_negatives=30)):
        (candidates,) = notebook.for_objective([Candidates.of_tool(swept, protocol)], objective, protocol)
        lists = by_chance(candidates, notebook.reward_of(protocol, objective), dial, objective, 10)
        assert (lists != protocol.lists(served.most_accurate())).any(1).mean() > 0.2
        # Rounding may swap a near tie.
        assert (lists == protocol.lists(served)).all(1).mean() > 0.99


def test_a_tie_goes_against_the_held_out_item(planted):
    protocol = Protocol(planted)
    tied = ppnw.MostPopular().fit(planted.train)
    tied.counts_ = np.ones_like(tied.counts_)
    assert not protocol.hits(head_and_tail(tied, protocol, 100).items[:, :50]).any()


def test_a_halfs_own_items_do_not_reach_its_calibration(ease, sample_split):
    halves = Halves(Protocol(sample_split, sampled_negatives=100))
    short = halves.shortlists([ease])
    before = [halves.calibrated(short, half) for half in (0, 1)]
    halves.protocol.relevant = halves.protocol.relevant.multiply((halves.half == 1)[:, None]).tocsr()
    np.testing.assert_array_equal(halves.calibrated(short, 0), before[0])
    assert not np.allclose(halves.calibrated(short, 1), before[1])


def test_each_half_is_served_the_point_that_won_on_the_other(planted):
    halves = Halves(Protocol(planted, k=1))
    right = halves.protocol.relevant.indices[:, None]
    wrong = (right + 1) % planted.train.n_items
    points = [halves.point([halves.merge(lists)]) for lists in ([right, wrong], [wrong, right])]
    assert [point.test["hr"] for point in points] == [0.5, 0.5]
    chosen = halves.choose(points, "novelty", [0.9, 0.9])
    np.testing.assert_array_equal(halves.merge([point.lists for point in chosen]), wrong)


def test_a_climb_finds_a_peak_that_takes_turns_of_two_settings():
    def accuracy(model):
        return 100 - (model.beta - 3) ** 2 - (model.alpha - model.beta) ** 2 / 4

    best = climb(ppnw.RP3beta(alpha=0.5, beta=0), {"alpha": range(9), "beta": range(9)}, accuracy)
    assert (best.alpha, best.beta) == (3, 3)


def test_only_an_end_other_than_0_is_an_edge():
    assert [at_edge(value, [0, 1, 2]) for value in (0, 1, 2)] == [False, False, True]
    assert at_edge(1, [1, 2])


def test_a_curve_keeps_unbeaten_points_and_is_read_between_them():
    points = [Point(None, None, {"hr": hr, "novelty": value}) for hr, value in [(0.25, 3), (0.5, 0.5), (0.75, 1)]]
    curve = best_points(points, "hr", "novelty")
    assert [value_at(curve, level) for level in (0.5, 0.8)] == pytest.approx([2, np.nan], nan_ok=True)


def is_inside_its_grid(model, setting, value):
    # The cost of iALS grows with the square of its factors, so they are capped. The manual says where.
    return not at_edge(value, GRIDS[model][setting]) or (setting, value) == ("factors", 512)


@pytest.mark.parametrize("case", FOUND, ids=str)
def test_every_climb_ended_on_a_step_inside_its_grid(case):
    assert FOUND[case].keys() == GRIDS.keys()
    starts = starting_models(*case)
    for name, grid in GRIDS.items():
        found = [tuple(getattr(model, setting) for setting in grid) for model in starts[name]]
        assert found == [FOUND[case][name][0], FOUND[case][name][-1]]
        for values in found:
            for setting, value in zip(grid, values, strict=True):
                assert value in grid[setting]
                assert is_inside_its_grid(name, setting, value)


def test_no_committed_setting_is_at_the_edge_of_its_grid():
    lines = (NOTEBOOKS.parent / "data/results/10_frontier.jsonl").read_text(encoding="utf-8").splitlines()
    records = [record for record in map(json.loads, lines) if record["spec"]["type"] == "compare"]
    assert len(records) >= 6
    for record in records:
        for row in pd.DataFrame(record["result"]["settings"]).itertuples():
            assert is_inside_its_grid(row.model, row.setting, row.value)
        assert pd.DataFrame(record["result"]["picks"]).query("at_edge and reaches and long_tail < 1").empty


def test_ml_1m_gives_the_same_frontier_with_made_up_timestamps(planted, tmp_path, monkeypatch):
    """In the made-up times every test row is the latest, which would change what counts as a best-seller."""
    notebook, rng = definitions_of("10_frontier"), np.random.default_rng(0)
    notebook.DIALS.update({rule: [0, 0.5] for rule in notebook.DIALS})
    test = planted.test.to_frame()
    data = ppnw.Interactions.from_frame(pd.concat([planted.train.to_frame(), test]))
    days = rng.integers(0, 30, len(data)) + 30 * datasets.rows_of(data, among=planted.test)
    models = {"EASE": [ppnw.EASE()] * 2, "GMF": [ppnw.MostPopular()] * 2}
    weighted = {"GMF+mine": [ppnw.GMF(epochs=1, weighting=ppnw.PPNW(), device="cpu")]}

    picks, tool = [], ppnw.NovelRecommender()
    for copy in (data, replace(data, timestamp=np.datetime64("2001-01-01", "s") + days.astype("m8[D]"))):
        monkeypatch.setitem(datasets.PUBLISHED_SPLITS, "ml-1m", lambda copy=copy: (copy, test))
        stored_datasets._published_split.cache_clear()
        cache = Cache(tmp_path / str(len(picks)))
        picks.append(notebook.compare("ml-1m", "whole catalogue", None, models, {}, weighted, tool, cache)["picks"])
    stored_datasets._published_split.cache_clear()
    assert picks[0]["discoveries"].max() > 0
    assert {"GMF+mine", "NovelRecommender"} <= set(picks[0]["method"])
    pd.testing.assert_frame_equal(*picks)
