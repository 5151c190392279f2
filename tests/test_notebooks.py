"""Changing things in the notebooks: their cells are run here, with an edit that a reader might make."""

import json
import random
import re
import sys
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import ppnw_lib as ppnw
from ppnw_lib.data.datasets import LOADERS
from ppnw_lib.experiments.records import Records, read_records

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def output(tmp_path, monkeypatch):
    for name, value in {"OUTPUT": tmp_path / "output", "CACHE": tmp_path / "cache", "JOBS": 1}.items():
        monkeypatch.setenv(f"PPNW_{name}", str(value))
    yield
    plt.close("all")


def run(number, after_cell):
    """Run a notebook's cells in turn, and after each one call ``after_cell`` with its names."""
    (path,) = ROOT.glob(f"notebooks/{number}_*.ipynb")
    names = {"__name__": "__main__"}
    for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
            after_cell(names)
    return names


def test_a_shuffled_grid_gives_the_same_figures_and_verdicts(monkeypatch):
    stored = read_records(ROOT / "data/results/07_sweeps.jsonl")
    monkeypatch.setattr(
        Records, "of", lambda _, calls: [next(one for one in stored if one["spec"] == call.spec) for call in calls]
    )

    def shuffle(names):
        for grid in names.get("grids", {}).values():
            random.Random(0).shuffle(grid)

    made = []
    for edit in (lambda names: None, shuffle):
        names = run("07", edit)
        made.append({path.name: path.read_bytes() for path in (names["study"].folder / "figures").iterdir()})
    assert names["grids"]["alpha"] != sorted(names["grids"]["alpha"])
    assert {"figure5.png", "scorecard_07.csv"} <= made[0].keys()
    assert [name for name in made[0] if made[0][name] != made[1][name]] == []


def settings_with(added, monkeypatch):
    """paper_settings.py, with some lines after its empty additions."""
    source, module = (ROOT / "notebooks/paper_settings.py").read_text(encoding="utf-8"), ModuleType("paper_settings")
    monkeypatch.setitem(sys.modules, "paper_settings", module)
    monkeypatch.setitem(LOADERS, "shop", None)
    exec(source.replace("# ---- The paper's.", f"{added}\n#"), vars(module))
    return module


@pytest.mark.filterwarnings("ignore::ppnw_lib.DataWarning")
def test_the_manuals_additions_join_tables_3_and_4_under_their_names_and_train_once(planted, tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    clicks = planted.train.to_frame().rename(columns={"user_id": "customer", "item_id": "sku"})
    clicks.to_csv(tmp_path / "shop/clicks.csv", index=False)
    monkeypatch.setenv("PPNW_DATA", str(tmp_path))
    manual = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    paper = settings_with(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], monkeypatch)
    assert paper.SHOP.path.exists(), "it would be downloaded"
    assert list(paper.base_runs(4, ["ml-1m", "pinterest", "shop"]))[-1] == ("shop", "LightGCN")

    paper.TABLE_MODELS |= {3: ["GMF"], 4: ["HOP-Rec"]}
    trained, fit = [], ppnw.NeuralRecommender._fit
    monkeypatch.setattr(ppnw.NeuralRecommender, "_fit", lambda *given: (trained.append(given[0]), fit(*given)))

    def only_the_shop(names):
        if "ml-1m" in names.get("datasets", ()):
            assert names["datasets"][-1] == "shop"
            names.update(datasets=["shop"], gmf_seeds=[0, 1])

    names = run("04", only_the_shop)
    methods = ["base", "PRA", "5D-Pop", "5D-RR_ACC", "PPNW-BN", "PPNW-G(2)", "PPNW-G(4)", "IPS"]
    for number, first in ((3, "GMF"), (4, "HOP-Rec")):
        table = pd.read_csv(names["study"].folder / f"figures/table{number}.csv")
        labels = [["shop", model, method] for model in (first, "LightGCN") for method in methods]
        assert table[["dataset", "model", "method"]].to_numpy().tolist() == labels
        assert table.query("model == 'LightGCN' and method in ('base', 'IPS')")["hr"].min() > 0.9
    assert "IPS" in [text.get_text() for text in plt.gcf().legends[0].get_texts()]
    # Its base and four weightings, on each table's split.
    assert sum(type(model).__name__ == "LightGCN" for model in trained) == 2 * 5
    assert "LightGCN" not in names["card"].to_csv()


def test_an_addition_cannot_take_a_name_of_the_papers(monkeypatch):
    with pytest.raises(ValueError, match=r"'PPNW-G2' in paper_settings\.py would be mistaken"):
        settings_with("ADDED_WEIGHTINGS['PPNW-G2'] = ppnw.PPNW()", monkeypatch)


def test_a_model_that_takes_no_weighting_gets_its_base_row(monkeypatch):
    paper = settings_with("ADDED_MODELS['EASE'] = ppnw.EASE()", monkeypatch)
    assert [label for label in paper.table_runs(3, ["ml-1m"]) if "EASE" in label] == [("ml-1m", "EASE", "base")]


@pytest.mark.filterwarnings("ignore::ppnw_lib.DataWarning")
def test_notebook_08_shows_every_dataset_and_the_user_that_its_cell_names(planted, monkeypatch):
    monkeypatch.setitem(LOADERS, "clubs", lambda: planted.train)
    monkeypatch.setitem(LOADERS, "fewer", lambda: ppnw.holdout(planted.train).train)
    names = run("08", lambda names: names.update(datasets=["clubs", "fewer"]))
    assert names["table6"]["dataset"].value_counts().to_dict() == {"clubs": 10, "fewer": 10}

    cells = json.loads((ROOT / "notebooks/08_user_recommendations.ipynb").read_text(encoding="utf-8"))["cells"]
    (cell,) = (source for cell in cells if "\nuser_id = " in (source := "".join(cell["source"])))
    exec(re.sub("\nuser_id = .*", "\nuser_id = 'u7'", cell), names)
    assert plt.gcf().axes[0].get_title() == "User u7 of clubs"
    with pytest.raises(ppnw.DataError, match="nobody"):
        exec(re.sub("\nuser_id = .*", "\nuser_id = 'nobody'", cell), names)
