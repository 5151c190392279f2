"""The committed results and the README agree with the code."""

import json
from pathlib import Path

import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.calls import Call
from ppnw_lib.experiments.records import read_records
from ppnw_lib.experiments.runs import Run
from ppnw_lib.experiments.tables.results import LABELS, PAPER_METRICS
from published_results import published

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("number", [3, 4, 5, 7])
def test_every_published_row_has_ours_beside_it(number):
    ours, paper = pd.read_csv(ROOT / "figures" / f"table{number}.csv"), published(number)
    assert list(ours.columns[: len(paper.columns)]) == list(paper.columns)
    pd.testing.assert_frame_equal(ours[["table", *LABELS, "k"]], paper[["table", *LABELS, "k"]])
    assert ours[[f"paper_{name}" for name in PAPER_METRICS]].to_numpy().tolist() == paper[PAPER_METRICS].values.tolist()
    assert ours[PAPER_METRICS].notna().all(axis=None)


@pytest.mark.parametrize("number", [3, 5, 7])
def test_gmf_rows_have_five_seeds_and_their_spread(number):
    rows = pd.read_csv(ROOT / "figures" / f"table{number}.csv").query("model == 'GMF'")
    assert set(rows["seeds"]) == {5}
    assert (rows[[f"{name}_sd" for name in PAPER_METRICS]] > 0).all(axis=None)


@pytest.mark.parametrize("seed", [0, 1])
def test_committed_records_can_be_retrained(tmp_path, seed):
    """Exact on one machine. Another CPU rounds differently, so allow about the spread between seeds."""
    run = Run(dataset="movielens-small", model=ppnw.GMF(weighting=ppnw.PPNW()), baseline=ppnw.GMF()).reseeded(seed)
    records = read_records(ROOT / "data" / "results" / "03_training.jsonl")
    (committed,) = (record for record in records if record["spec"] == run.spec())
    fresh = Call(Run, run.settings()).compute(Cache(tmp_path))
    for metric in ("hr", "ndcg", "long_tail"):
        assert fresh["result"][metric] == pytest.approx(committed["result"][metric], abs=0.01)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_executed_small_and_clean(path):
    text = path.read_text(encoding="utf-8")
    notebook = json.loads(text)
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert notebook["metadata"]["kernelspec"]["name"] == "python3"
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert sum("parameters" in cell["metadata"].get("tags", []) for cell in code) == 1
    assert not any(output.get("name") == "stderr" for cell in code for output in cell["outputs"])
    assert str(ROOT) not in text
    assert len(text) < 1_500_000


def test_the_readme_example_prints_what_it_shows():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    code, shown = (readme.split(f"```{kind}\n")[1].split("```")[0] for kind in ("python", "text"))
    printed = []
    exec(code, {"print": printed.append})
    assert printed[0].columns.tolist() == shown.splitlines()[0].split()
    expected = {name: list(map(float, values)) for name, *values in map(str.split, shown.splitlines()[2:])}
    assert len(expected) == len(printed[0])
    for name, values in expected.items():
        assert printed[0].loc[name].tolist() == pytest.approx(values, rel=0.02, abs=0.015)


def test_the_index_lists_every_table_and_figure():
    index = (ROOT / "figures" / "README.md").read_text(encoding="utf-8")
    assert [path.name for path in (ROOT / "figures").iterdir() if f"({path.name})" not in index] == ["README.md"]
