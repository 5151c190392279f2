import numpy as np
import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib import ranking
from ppnw_lib.evaluation import Estimate, Protocol


@pytest.fixture(scope="module")
def measured(planted):
    protocol = Protocol(planted, k=3)
    return protocol.lists(ppnw.MostPopular().fit(planted.train)), protocol


def test_without_resampling_the_values_stay_and_the_intervals_are_blank(measured):
    full, quick = (pd.Series(Estimate.of_lists(*measured, resample=each).summary()) for each in (True, False))
    is_bound = full.index.str.endswith(("_low", "_high"))
    pd.testing.assert_series_equal(quick, full.mask(is_bound))
    assert np.isfinite(full[is_bound]).all()


def test_the_resamples_do_not_depend_on_the_block_size(measured, monkeypatch):
    whole = Estimate.of_lists(*measured).resampled
    monkeypatch.setattr(ranking, "BLOCK_CELLS", 30_000)
    pd.testing.assert_frame_equal(Estimate.of_lists(*measured).resampled, whole)
