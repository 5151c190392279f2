"""``ppnw recommend``, as its user meets it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import pairs_of
from logs import shop

import ppnw_lib as ppnw
from ppnw_lib.discovery.cli.main import main


def lists():
    return pd.read_csv("lists.csv", dtype={"user_id": str, "item_id": str})


@pytest.fixture(scope="module")
def trained(tmp_path_factory, planted):
    folder = tmp_path_factory.mktemp("trained")
    export = planted.train.to_frame().assign(stars=5).rename(columns={"user_id": "Customer ID", "item_id": "sku"})
    export.to_csv(folder / "export.csv", sep=";", index=False)
    files = [folder / "export.csv", "--output", folder / "first.csv", "--save-model", folder / "model.npz"]
    assert main(["recommend", *map(str, files), "--k", "3", "--min-rating", "4", "--max-accuracy-loss", "5%"]) == 0
    return folder


@pytest.fixture
def run(trained, tmp_path, monkeypatch, capsys):
    """Run the command in a copy of the trained folder, expecting a status, and return all that it printed."""
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "work"))

    def run(line, status=0):
        capsys.readouterr()
        assert main(["recommend", *line.split()]) == status
        return "".join(capsys.readouterr())

    return run


def test_lists_find_the_planted_answer_and_hide_seen_items(trained, planted):
    found = pd.read_csv(trained / "first.csv")
    assert list(found.columns) == ["user_id", "item_id", "score", "rank"]
    assert len(found) == 3 * planted.train.n_users
    assert len(pairs_of(found) & pairs_of(planted.test.to_frame())) >= 0.9 * len(planted.test)
    assert not pairs_of(found) & pairs_of(planted.train.to_frame())
    assert ppnw.load(trained / "model.npz").max_accuracy_loss == 0.05


def test_a_saved_model_gives_the_same_lists(run):
    printed = run("export.csv --model model.npz --output lists.csv")
    assert Path("lists.csv").read_bytes() == Path("first.csv").read_bytes()
    assert "Read 1,080 rows." in printed
    assert ppnw.load("model.npz").summary() in printed


def test_a_newer_export_serves_new_users_and_hides_what_was_seen_since(run):
    since = pd.read_csv("first.csv").query("user_id == 'u0'")["item_id"].iloc[0]
    rows = [f"u0,{since},5", "u0,brand-new,5", "007,i2-0,5", "007,i2-1,5", "007,i2-2,5", "grump,i3-0,2"]
    Path("newer.csv").write_text("\n".join(["user,item,rating", *rows]))
    printed = run("newer.csv --model model.npz --output lists.csv")
    assert "New to the model: 2 users and 1 item." in printed
    items, sources = (lists().groupby("user_id")[name].agg(set) for name in ("item_id", "source"))
    assert not items["u0"] & {
        since,
        "brand-new",
        *ppnw.load("model.npz").train.to_frame().query("user_id == 'u0'")["item_id"],
    }
    assert len(items["007"]) == 3
    assert items["007"] <= {f"i2-{number}" for number in range(3, 12)}
    # The model was trained with --min-rating 4, so a 2 is still not a like.
    assert sources.to_dict() == {"u0": {"personalised"}, "007": {"personalised"}, "grump": {"most popular"}}


def test_users_allow_and_block(run):
    Path("users.txt").write_text("u0\nstranger\n")
    Path("allow.csv").write_text("sku\ni1-0\ni1-1\ni1-2\n")
    Path("block.csv").write_text("user_id,item_id\nu0,i1-0\n")
    printed = run("export.csv --model model.npz -o lists.csv --users users.txt --allow allow.csv --block block.csv")
    items = lists().groupby("user_id")["item_id"].agg(set).to_dict()
    assert items == {"u0": {"i1-1", "i1-2"}, "stranger": {"i1-0", "i1-1", "i1-2"}}
    assert "1 user with fewer than 3" in printed
    assert "no row for 1 user in --users: 'stranger'. Its ids are like 'u0'." in printed


def test_a_model_trained_with_a_least_rating_needs_ratings_or_word_that_there_are_none(run):
    Path("clicks.csv").write_text("user,item\nu0,i0-1\n")
    line = "clicks.csv --model model.npz -o lists.csv"
    assert re.search("Not every row was a like .* --rating .* --no-rating", run(line, status=1))
    run(f"{line} --no-rating")


def test_allow_seen(run, planted):
    run("export.csv --model model.npz -o lists.csv --allow-seen --k 1000")
    assert pairs_of(lists()) >= pairs_of(planted.train.to_frame())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export.csv -o export.csv", "overwrite the input"),
        ("export.csv -o ../work/link.csv", "overwrite the input"),
        ("export.csv -o hard.csv", "overwrite the input"),
        ("export.csv -o lists.csv --save-model export.csv", "overwrite the input"),
        ("export.csv -o lists.csv --save-model lists.csv", "overwrite the saved model"),
        ("export.csv -o model.npz --model model.npz", "overwrite the model"),
        ("export.csv -o first.csv --block first.csv", "overwrite the --block file"),
        ("export.csv -o missing/lists.csv", "does not exist"),
        ("export.csv -o lists.csv --save-model missing/model.npz", "does not exist"),
        ("export.csv -o .", "is a folder"),
        (f"export.csv -o {'x' * 245}.csv", "too long"),
        ("export.csv -o lists.csv --report export.csv", "overwrite the input"),
        ("export.csv -o lists.csv --report lists.csv", "overwrite the lists"),
        ("export.csv -o lists.csv --report a.html --save-model a.html", "overwrite the saved model"),
        ("export.csv -o lists.csv --report missing/report.html", "does not exist"),
        ("export.csv -o lists.csv --report report.pdf", "must end in .html"),
        ("export.csv -o lists.doc", "must end in"),
        ("missing.csv -o first.csv", "no file missing.csv"),
        ("export.csv -o first.csv --user who", "No column is named 'who'"),
        ("export.csv -o first.csv --encoding hex", "no encoding 'hex'"),
        ("export.csv -o first.csv --items first.csv", "overwrite the --items file"),
        ("export.csv -o first.csv --items other.csv", "none is known"),
        ("export.csv -o first.csv --horizon soon", "like '6h', '14d'"),
        ("export.csv -o first.csv --k 0", "1 or more"),
        ("export.csv -o first.csv --max-accuracy-loss 2", "0.02 for 2%"),
        ("export.csv -o first.csv --min-rating nan", "min_rating"),
        ("export.csv -o first.csv --allow other.csv", "allows no item"),
        ("export.csv -o first.csv --model export.csv", "export.csv is damaged or is not a PPNW model"),
        ("export.csv -o first.csv --model missing.npz", "missing.npz: No such file"),
        ("other.csv -o first.csv --model model.npz", "none is known"),
        ("other.csv -o lists.xlsx", "Excel would alter"),
    ],
)
def test_a_fault_is_one_message_before_training_and_changes_no_file(run, monkeypatch, line, message):
    monkeypatch.setattr(ppnw.NovelRecommender, "fit", lambda *_: pytest.fail("trained"))
    Path("link.csv").symlink_to("export.csv")
    Path("hard.csv").hardlink_to("export.csv")
    Path("other.csv").write_text("user,item,rating\n1,x\x1b,5\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    last = run(line, status=1).splitlines()[-1]
    assert last.startswith("ppnw: error: ")
    assert message in last
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("rows", "outcome"),
    [
        ("1,a", "nothing to recommend"),
        ("1,a 1,b 1,c", "nothing to recommend"),
        ("1,a 2,a", "nothing to recommend"),
        ("1,a 2,b", {("1", "b"), ("2", "a")}),
        ("1,a 1,b 1,c 2,a", {("2", "b"), ("2", "c")}),
        ("1,a 1,b 2,b 2,c 3,c 3,a", {("1", "c"), ("2", "a"), ("3", "b")}),
    ],
)
def test_degenerate_data_gives_lists_or_a_reason(run, rows, outcome):
    Path("tiny.csv").write_text("\n".join(["user,item", *rows.split()]))
    if isinstance(outcome, str):
        assert outcome in run("tiny.csv -o lists.csv", status=1)
    else:
        assert "Everyone gets the most popular items" in run("tiny.csv -o lists.csv")
        assert set(lists()["source"]) == {"most popular"}
        assert pairs_of(lists()) == outcome
        assert lists()["score"].notna().all()


def test_training_options_are_not_silently_ignored_beside_a_saved_model(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["recommend", "a.csv", "-o", "b.csv", "--model", "m.npz", "--seed", "0"])
    assert "--seed is for training" in capsys.readouterr().err


def test_help_loads_nothing_heavy_and_states_the_librarys_defaults():
    command = [sys.executable, "-X", "importtime", "-m", "ppnw_lib.discovery.cli.main", "recommend", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "numpy" not in ran.stderr
    for name in ("k", "max_accuracy_loss", "objective", "seed"):
        assert f"(default: {getattr(ppnw.NovelRecommender(), name)})" in " ".join(ran.stdout.split())


def test_a_reused_model_writes_ids_in_the_new_files_type(run):
    export = pd.DataFrame({"user": [1, 1, 2, 2, 3], "item": [10, 20, 20, 30, 10]})
    ppnw.MostPopular().fit(ppnw.Interactions.from_frame(export.astype(str).add_suffix("_id"))).save("text.npz")
    export.to_parquet("new.parquet")
    run("new.parquet --model text.npz -o lists.parquet")
    assert pairs_of(pd.read_parquet("lists.parquet")) == {(1, 30), (2, 10), (3, 20), (3, 30)}


@pytest.fixture(scope="module")
def weekly(tmp_path_factory):
    """A shop's log, its table of items, and a model trained on all but its last week."""
    folder, log = tmp_path_factory.mktemp("weekly"), shop()
    is_new = log["timestamp"] >= log["timestamp"].max().normalize() - pd.Timedelta(days=6)
    for name, rows in {"all": log, "old": log[~is_new], "new": log[is_new]}.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    items = log[["item_id"]].drop_duplicates()
    items.assign(aisle=items["item_id"].str[:2]).to_csv(folder / "items.csv", index=False)
    files = [folder / "old.csv", "-o", folder / "old-lists.csv", "--save-model", folder / "shop.npz"]
    assert main(["recommend", *map(str, files), "--items", str(folder / "items.csv"), "--horizon", "7d"]) == 0
    return folder


def test_the_weekly_job_follows_new_items_from_all_rows_or_only_the_new(run, weekly):
    shutil.copytree(weekly, ".", dirs_exist_ok=True)
    printed = run("new.csv --model shop.npz -o lists.csv --items items.csv")
    absent = set(pd.read_csv("old.csv")["user_id"]) - set(pd.read_csv("new.csv")["user_id"])
    assert f"No list for {len(absent)} known users" in printed
    from_new = lists()
    launched = set(from_new["item_id"]) - set(pd.read_csv("old.csv")["item_id"])
    assert from_new["item_id"].isin(launched).mean() > 0.1
    run("all.csv --model shop.npz --save-model shop.npz -o lists.csv --users new.csv --items items.csv")
    assert pairs_of(lists()) == pairs_of(from_new)
    assert launched <= set(ppnw.load("shop.npz").train.items.values)


def test_undated_rows_do_not_pass_for_the_oldest_of_a_dated_model(run, weekly):
    pd.read_csv(weekly / "new.csv").drop(columns="timestamp").to_csv("undated.csv", index=False)
    assert "the new ones have none" in run(f"undated.csv --model {weekly / 'shop.npz'} -o lists.csv", status=1)


def test_a_cutoff_that_could_be_two_dates_is_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["backtest", "a.csv", "--last-cutoff", "01/03/2024"])
    assert "such as 2024-03-31" in capsys.readouterr().err


def test_a_saved_model_writes_the_control_of_an_ab_test(run, weekly):
    shutil.copytree(weekly, ".", dirs_exist_ok=True)
    assert "no budget was spent" in run("old.csv --model shop.npz -o lists.csv --most-accurate")
    assert pairs_of(lists()) == pairs_of(ppnw.load("shop.npz").most_accurate().recommend())
    assert pairs_of(lists()) != pairs_of(pd.read_csv("old-lists.csv"))


def test_allow_seen_is_trained_for_and_remembered(run, planted):
    run("export.csv -o first.csv --allow-seen --save-model repeats.npz --k 12")
    run("export.csv -o lists.csv --model repeats.npz")
    assert ppnw.load("repeats.npz").allow_seen
    assert pairs_of(lists()) & pairs_of(planted.train.to_frame())


def test_backtest_prints_and_writes_the_comparison(weekly, tmp_path, capsys):
    ppnw.MostPopular().fit(ppnw.read_interactions(weekly / "old.csv")).save(tmp_path / "mine.npz")
    options = ["--horizon", "1w", "--windows", "1", "--compare", tmp_path / "mine.npz", "-o", tmp_path / "table.csv"]
    assert main(["backtest", str(weekly / "all.csv"), *map(str, options)]) == 0
    table, printed = pd.read_csv(tmp_path / "table.csv", index_col="model"), capsys.readouterr().out
    assert list(table.index) == ["ppnw", "ppnw, most accurate", f"model {tmp_path / 'mine.npz'}", "best-sellers"]
    assert "1 window of 7 days" in printed
    assert f"ppnw were more accurate than the best-sellers: NDCG@10 +{table.loc['ppnw', 'ndcg_gain']:.3f}" in printed
