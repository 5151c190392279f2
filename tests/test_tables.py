"""How tables and verdicts are laid out for a reader."""

import numpy as np
import pandas as pd
import pytest

from duels import Duels, interval_of_changes
from ppnw_lib.experiments.tables.latex import as_latex
from ppnw_lib.experiments.tables.markdown import as_markdown
from ppnw_lib.experiments.tables.results import AT_A_GLANCE, LABELS, PAPER_METRICS, readable
from ppnw_lib.experiments.tables.scorecard import UNCLEAR, Claim, scorecard, span
from ppnw_lib.plots.results import plot_tradeoff
from published_results import beside_paper, published

ROW = {"dataset": "pinterest", "data": "subset: few", "model": "GMF"} | {
    name: value
    for metric in PAPER_METRICS
    for name, value in {
        metric: 0.5,
        f"{metric}_low": 0.4,
        f"{metric}_high": 0.6,
        f"{metric}_change": -12.0,
        f"{metric}_change_low": -13.0,
        f"{metric}_change_high": -11.0,
        f"paper_{metric}": 0.25,
    }.items()
}
WIDE = readable(pd.DataFrame([ROW | {"method": "base"}, ROW | {"method": "PPNW-BN"}]), LABELS)


def markdown_parts(table):
    parts = as_markdown(table, "Caption").strip().split("\n\n")[1:]
    return [[[cell.strip() for cell in line.split("|")[1:-1]] for line in part.split("\n")] for part in parts]


def test_a_wide_table_is_split_between_metrics_and_each_part_names_its_rows():
    first, second = markdown_parts(WIDE)
    assert first[0] == [*LABELS, "HR (paper)", "HR change", "NDCG (paper)", "NDCG change"]
    assert second[0] == [*LABELS, *WIDE.columns[7:]]
    assert second[3][:5] == ["pinterest\xa0(subset)", "GMF", "PPNW-BN", "0.500\xa0±0.100\xa0(0.250)", "-12.0%\xa0±1.0"]


def test_a_long_table_shows_one_dataset_at_a_time_with_all_its_metrics_in_one_row():
    rows = [ROW | {"dataset": name, "data": "full", "method": f"m{n}"} for name in ("b", "a") for n in range(7)]
    shown = readable(pd.DataFrame(rows), LABELS, AT_A_GLANCE)
    _, *blocks = as_markdown(shown, "Caption").split("\n\n")
    assert blocks[::2] == ["**b**", "**a**"]
    assert all(f"{name} (paper)" in blocks[1] for name in ("HR", "NDCG", "L_Tail", "Nov_Score"))
    assert blocks[1].count("0.500\xa0(0.250)") == 4 * 7
    assert r"\caption{Continued. On a.}" in as_latex(shown, "Caption")


def test_the_parts_of_a_latex_table_share_one_number():
    latex = as_latex(WIDE, "Table 3. Top-10")
    assert latex.count(r"\begin{longtable}{lllrrrr}") == 2
    assert latex.count(r"\addtocounter{table}{-1}") == latex.count(r"\caption{Top-10}") == 1
    assert r"& $-$12.0\% $\pm$1.0 &" in latex


def test_every_one_of_many_methods_is_drawn_in_its_own_style():
    table = pd.DataFrame([ROW | {"k": 10, "method": f"mine {n}"} for n in range(25)])
    handles = plot_tradeoff(table).legends[0].legend_handles[:-1]
    assert len({(handle.get_color(), handle.get_marker()) for handle in handles}) == 25


def test_a_column_keeps_one_number_of_decimals_and_counts_are_grouped():
    table = pd.DataFrame({"id": ["1234", "b", "c"], "value": [0.13, 0.086, None], "rows": [1_000_209, 5, 0]})
    ((_, rule, *rows),) = markdown_parts(table)
    assert rows == [["1234", "0.130", "1,000,209"], ["b", "0.086", "5"], ["c", "", "0"]]
    assert [cell.endswith(":") for cell in rule] == [False, True, True]


def test_prose_wraps_in_latex_and_greek_needs_no_package():
    latex = as_latex(scorecard([Claim("4.9", "A greater α " * 9, [True], "β, γ, λ")]), "")
    assert r"\begin{longtable}{rp{0." in latex
    assert latex.isascii()


def test_only_a_claim_that_partly_holds_says_where():
    cases = ["yelp", "yelp", "tripadvisor"]
    card = scorecard(Claim("1", "", checks, "Up", cases) for checks in ([True, False, False], [True] * 3))
    assert card["evidence"].tolist() == ["In part for yelp (1 of 2); fails for tripadvisor. Up", "Up"]


@pytest.mark.parametrize(
    ("holding", "unclear", "failing", "verdict"),
    [
        (18, 0, 0, "holds"),
        (17, 0, 1, "mostly holds"),
        (3, 1, 0, "mostly holds"),
        (2, 0, 2, "mixed"),
        (1, 2, 1, "not shown"),
        (1, 0, 12, "mostly fails"),
        (0, 0, 2, "fails"),
        (0, 0, 0, "untestable"),
    ],
)
def test_the_scale_of_verdicts(holding, unclear, failing, verdict):
    claim = Claim("1", "", [True] * holding + [UNCLEAR] * unclear + [False] * failing + [None], "", reading="5D")
    assert scorecard([claim]).loc[0, ["verdict", "judged by"]].tolist() == [
        verdict,
        "paired intervals, on our reading of 5D",
    ]
    assert claim.tally.startswith(f"{holding} of {holding + unclear + failing} hold")


def test_a_change_that_rounds_to_nothing_is_not_negative():
    assert span([-1.3, -0.01]) == "-1.3% to +0.0%"


def test_table_4_compares_recall_with_the_papers_hr():
    ours = {"dataset": "ml-1m", "model": "NGCF", "method": "base", "k": 20, "hr": 0.9, "recall": 0.25, "hr_low": 0.8}
    ours |= {"recall_low": 0.24, "ndcg": 0.3, "long_tail": 0.1, "novelty": 2.0}
    table = beside_paper(pd.DataFrame([ours]), 4)
    assert list(table.columns[:9]) == list(published().columns)
    assert table.loc[0, ["hr", "hr_low", "any_hit", "paper_hr"]].tolist() == [0.25, 0.24, 0.9, 0.2447]


def test_a_readable_table_names_a_subset_and_shows_half_the_interval():
    row = {"dataset": "pinterest", "data": "subset: few", "hr": 0.5, "hr_low": 0.4, "hr_high": 0.56, "hr_change": -1.0}
    shown = readable(pd.DataFrame([row]), ["dataset"], ["hr"])
    assert shown.loc[0].tolist() == ["pinterest (subset)", "0.500 ±0.080", "-1.0%"]


def test_a_table_without_rows_keeps_its_headings():
    """As that of the rows with several seeds is, under ``--seeds 0``."""
    rows = pd.DataFrame([ROW | {"method": "base"}])
    for table in (rows, rows.drop(columns=rows.filter(like="paper"))):
        shown = readable(table.iloc[:0], LABELS)
        assert "Nov_Score" in as_markdown(shown, "") and r"Nov\_Score" in as_latex(shown, "")


def test_text_stays_text_in_latex_and_markdown():
    table = pd.DataFrame({"a_b": [r"<i>$x_1$ & 5% | \input{f}", "007"]})
    latex, markdown = as_latex(table, "#1"), as_markdown(table, "*")
    assert r"\textless{}i\textgreater{}\$x\_1\$ \& 5\% \textbar{} \textbackslash{}input\{f\}" in latex
    assert r"\caption{\#1}" in latex
    assert r"&lt;i&gt;\$x_1\$ &amp; 5% \| \\input{f}" in markdown
    assert "007" in markdown


def test_duels_tell_clear_leads_from_unclear_ones():
    noise = np.random.default_rng(0).normal(0, 0.05, (2, 1000))
    # The second run is always 10% above the first. The third is 1% above it on average, with noise of its own.
    values = np.array([1 + noise[0], 1.1 * (1 + noise[0]), 1.01 + noise[1]])
    found = Duels(list("abc"), {"hr": interval_of_changes(values).tolist()})
    assert found.ahead("hr").fillna(-1).to_numpy().tolist() == [[-1, 0, 0.5], [1, -1, 0.5], [0.5, 0.5, -1]]
    assert [found.ahead("hr", by=by).loc["b", "a"] for by in (9, 11)] == [1, 0]
