import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from fold_tables import dial_at_recall, over_folds, paired_changes, shown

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
    changes = paired_changes(ROWS, [("new", "base")], ["recall", "coverage", "serendipity"]).set_index("metric")
    interval = ttest_rel([0.125, 0.22, 0.33], [0.1, 0.2, 0.3]).confidence_interval()
    assert changes["change"].tolist() == pytest.approx([12.5, 20, 0])
    assert changes.loc["recall", ["low", "high"]].tolist() == pytest.approx(100 * np.array(interval) / 0.2)


def test_tables_show_the_mean_and_spread_in_the_named_unit():
    text = shown(over_folds(ROWS, ["method"]), ["method"], ["recall", "coverage"])
    assert text.iloc[0].to_dict() == {"method": "base", "Recall (%)": "20.000 ±10.000", "Coverage": "0.500 ±0.000"}


def test_a_dial_is_read_where_recall_first_falls_or_else_at_its_end():
    curve = iter([(0, 10), (4, 6), (8, 9.5)])
    assert dial_at_recall(curve, 9) == 1
    assert next(curve) == (8, 9.5)
    assert dial_at_recall([(0, 10), (4, 11), (8, 9.5)], 9) == 8
