"""How tables and verdicts are laid out for a reader."""

import pandas as pd

from ppnw_lib.studies.scorecard import Claim, scorecard, span
from ppnw_lib.studies.tables import LABELS, PAPER_METRICS, as_latex, as_markdown, readable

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
    assert first[0] == [*LABELS, "HR", "HR<br>change", "HR<br>paper", "NDCG", "NDCG<br>change", "NDCG<br>paper"]
    assert second[0] == [*LABELS, *WIDE.columns[9:].str.replace(" ", "<br>")]
    assert second[3][:5] == ["pinterest\xa0(subset)", "GMF", "PPNW-BN", "0.500\xa0±0.100", "-12.0%\xa0±1.0"]
    assert len(markdown_parts(WIDE.iloc[:, :9])) == 1


def test_the_parts_of_a_latex_table_share_one_number():
    latex = as_latex(WIDE, "Table 3. Top-10")
    assert latex.count(r"\begin{longtable}{lllrrrrrr}") == 2
    assert latex.count(r"\addtocounter{table}{-1}") == latex.count(r"\caption{Top-10}") == 1
    assert r"& $-$12.0\% $\pm$1.0 &" in latex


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


def test_a_change_that_rounds_to_nothing_is_not_negative():
    assert span([-1.3, -0.01]) == "-1.3% to +0.0%"
