import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from ppnw_lib.experiments.tables.folds import at_recall, over_folds, paired_changes, shown

ROWS = pd.DataFrame(
    {
        "dataset": "d",
        "protocol": "p",
        "method": ["base"] * 3 + ["new"] * 3,
        "fold": [0, 1, 2, 2, 1, 0],
        "recall": [0.1, 0.2, 0.3, 0.33, 0.22, 0.125],
        "coverage": [0.5, 0.5, 0.5, 0.4, 0.5, 0.9],
        "serendipity": 0.0,
    }
)


def test_changes_are_paired_by_fold():
    changes = paired_changes(ROWS, {"new": "base"}, ["recall", "coverage", "serendipity"]).set_index("metric")
    interval = ttest_rel([0.125, 0.22, 0.33], [0.1, 0.2, 0.3]).confidence_interval()
    assert changes["change"].tolist() == pytest.approx([12.5, 20, 0])
    assert changes.loc["recall", "margin"] == pytest.approx(100 * np.ptp(interval) / 2 / 0.2)
    assert changes["rises"].tolist() == [True, False, False]


def test_tables_show_the_mean_and_spread_in_the_named_unit():
    text = shown(over_folds(ROWS, ["method"]), ["method"], ["recall", "coverage"])
    assert text.iloc[0].to_dict() == {"method": "base", "Recall (%)": "20.000 ±10.000", "Coverage": "0.500 ±0.000"}


def test_a_curve_that_keeps_its_recall_is_read_at_its_end():
    assert at_recall(pd.DataFrame({"recall": [10, 11, 9.5], "novelty": [1, 3, 7]}), 0.9, ["novelty"]).tolist() == [7]
