"""The studies behind the frontier notebook."""

import numpy as np
import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib.discovery.calibrated.frontier import shortlists_of
from ppnw_lib.evaluation import Protocol
from ppnw_lib.experiments.comparison import Comparison, share_ahead
from ppnw_lib.experiments.curves import Halves


@pytest.fixture(scope="module")
def ease(sample_split):
    return ppnw.EASE().fit(sample_split.train)


@pytest.mark.parametrize("sampled_negatives", [100, None])
def test_a_sweep_gives_the_lists_of_the_reranker(sampled_negatives, ease, sample_split):
    protocol = Protocol(sample_split, sampled_negatives=sampled_negatives)
    for strength, point in zip((-0.2, 0.4), Halves(protocol).rescaled(ease, (-0.2, 0.4)), strict=True):
        reranker = ppnw.PopularityRescaled(ease, strength=strength).fit(sample_split.train)
        np.testing.assert_array_equal(point.lists, protocol.lists(reranker))


def test_a_halfs_own_items_do_not_reach_its_calibration(ease, sample_split):
    halves = Halves(Protocol(sample_split, sampled_negatives=100))
    short = shortlists_of([ease], halves.protocol)
    before = [halves.calibrated(short, half) for half in (0, 1)]
    halves.protocol.relevant = halves.protocol.relevant.multiply((halves.half == 1)[:, None]).tocsr()
    np.testing.assert_array_equal(halves.calibrated(short, 0), before[0])
    assert not np.allclose(halves.calibrated(short, 1), before[1])


def test_a_point_is_ahead_if_it_is_above_the_rivals_curve_or_beyond_its_end():
    points = [
        ("rival", 0.8, 1),
        ("rival", 0.4, 5),
        ("new", 0.9, 0),
        ("new", 0.7, 2.1),
        ("new", 0.6, 2.9),
        ("new", 0.1, 4),
    ]
    curves = pd.DataFrame(points, columns=["method", "accuracy", "value"]).assign(objective="novelty")
    assert share_ahead(curves, "new", "rival") == 0.5


def test_each_half_is_served_the_point_that_won_on_the_other(planted):
    halves = Halves(Protocol(planted, k=1))
    right = halves.protocol.relevant.indices[:, None]
    wrong = (right + 1) % planted.train.n_items
    points = [halves.point(halves.merge(lists)) for lists in ([right, wrong], [wrong, right])]
    assert [point.test["hr"] for point in points] == [0.5, 0.5]
    job = Comparison(dataset="", baselines=(), strengths=(), weighted=(), blend=(), least_hr=0.9)
    np.testing.assert_array_equal(job._pick(points, "novelty", [0.9, 0.9], halves), wrong)
