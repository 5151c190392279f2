"""The report, and the three ways to it: the command, ``./run_all.sh --data`` and notebook 11."""

import copy
import re
import subprocess
import sys
from contextlib import redirect_stdout
from html.parser import HTMLParser
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from logs import shop

import ppnw_lib as ppnw
from ppnw_lib.discovery.cli.main import main
from ppnw_lib.discovery.report.page import as_report
from ppnw_lib.experiments.own_data import keep_private
from ppnw_lib.experiments.runner.main import main as run_all

TITLE = "<script>$x$ & {{ 1 }} שלום! "
TINY = "user,item\n1,a\n1,b\n2,b\n2,c\n3,c\n3,a\n"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes, self.text = html, set(), set(), ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data

    def parts(self, pattern):
        return [Page(part) for part in re.findall(pattern, self.html, re.DOTALL)]

    @property
    def verdict(self):
        return self.parts('<section id="verdict">.*?</section>')[0].text

    def table(self, name):
        """Each row's figures, under its label."""
        rows = self.parts(f'<table id="{name}">.*?</table>')[0].parts("<tr.*?</tr>")[1:]
        return {
            row.parts("<th.*?</th>")[0].text: [cell.text.split()[0] for cell in row.parts("<td.*?</td>")]
            for row in rows
        }


def recommend(folder, *options):
    """Run the command on the folder's log, and return the lists, the page and what was printed."""
    files = [folder / "log <i>.csv", "-o", folder / "lists.csv", "--report", folder / "report.html"]
    with redirect_stdout(StringIO()) as printed:
        assert main(["recommend", *map(str, [*files, *options])]) == 0
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    return SimpleNamespace(lists=pd.read_csv(folder / "lists.csv"), page=page, printed=printed.getvalue())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, log = tmp_path_factory.mktemp("report"), shop()
    log.assign(title=TITLE + log["item_id"]).to_csv(folder / "log <i>.csv", index=False)
    run = recommend(folder, "--save-model", folder / "model.npz", "--horizon", "7d", "--max-accuracy-loss", "4%")
    return SimpleNamespace(**vars(run), folder=folder, log=log, model=ppnw.load(folder / "model.npz"))


def recount(lists, log):
    """The different items and the share of little-known places, from the files alone."""
    well_known = set()
    for rows in (log, log[log["timestamp"] > log["timestamp"].max() - pd.Timedelta(days=7)]):
        users = rows.groupby("item_id")["user_id"].nunique()
        well_known |= set(users.nlargest(len(users) // 5, keep="all").index)
    return [f"{lists['item_id'].nunique():,}", f"{1 - lists['item_id'].isin(well_known).mean():.1%}"]


def test_the_figures_are_those_of_the_lists_delivered(made):
    different, share = recount(made.lists, made.log)
    table = made.page.table("delivered")
    assert table["These lists"] == [different, share]
    assert table["Most accurate lists"] == recount(made.model.most_accurate().recommend(), made.log)
    assert table["These lists"] != table["Most accurate lists"]
    assert f"{made.log['user_id'].nunique()} users hold {different} different items" in made.page.verdict
    assert re.search(f"lists written hold {different} different items .* in {share} of their places", made.printed)


def test_the_verdict_and_both_tables_of_the_back_test_agree(made):
    ours, accurate, popular = made.model.backtest_[["discoveries", "hits"]].to_numpy() * 100
    tested, budgets = made.page.table("tested"), made.page.table("budgets")
    assert list(tested.values()) == [[f"{mean:.1f}" for mean in row] for row in (ours, accurate, popular)]
    assert budgets["4% these lists"] == tested["These lists"]
    assert budgets["0% most accurate"] == tested["Most accurate lists"]
    assert f"{ours[0]:.1f} for every 100 lists, against {accurate[0]:.1f}" in made.page.verdict
    assert f"best-sellers: {ours[1]:.1f} against {popular[1]:.1f}" in made.page.verdict


def test_examples_are_real_users_lists_without_their_ids(made):
    examples = made.page.parts('<section class="example">.*?</section>')
    owners = {tuple(rows["item_id"]): user for user, rows in made.lists.groupby("user_id")}
    accurate = made.model.most_accurate().recommend().groupby("user_id")["item_id"].agg(set)
    assert len(examples) == 3
    for example in examples:
        history, listed, *dropped = (
            [title.text.removeprefix(TITLE) for title in part.parts("<bdi>.*?</bdi>")]
            for part in example.parts("<ol>.*?</ol>")
        )
        user = owners[tuple(listed)]
        assert set(history) <= set(made.log.loc[made.log["user_id"] == user, "item_id"])
        assert set(*dropped) == accurate[user] - set(listed)
        assert example.html.count('"added"') == len(set(listed) - accurate[user])
    assert not re.search(r"\bu\d+", made.page.text)


def test_the_page_stands_alone_and_keeps_users_text_as_text(made):
    assert TITLE in made.page.text
    assert "log <i>.csv" in made.page.text
    assert not made.page.tags & {"script", "link", "img", "i"}
    assert not made.page.attributes & {"src", "href"}


def test_the_control_and_limits_are_described_as_delivered(made):
    (made.folder / "block.txt").write_text("\n".join(made.lists["item_id"].value_counts().index[:30]))
    (made.folder / "users.txt").write_text("u1\nu2\nu3\n")
    limits = ["--block", made.folder / "block.txt", "--users", made.folder / "users.txt", "--k", "4"]
    run = recommend(made.folder, "--model", made.folder / "model.npz", *limits)
    control = recommend(made.folder, "--model", made.folder / "model.npz", *limits, "--most-accurate")
    assert run.page.table("delivered")["These lists"] == recount(run.lists, made.log)
    assert run.page.table("delivered")["Most accurate lists"] == recount(control.lists, made.log)
    assert "made otherwise" in run.page.verdict
    assert "made otherwise" not in made.page.verdict
    assert control.page.verdict.startswith("These are the most accurate lists")
    assert control.page.table("tested")["These lists"] == made.page.table("tested")["Most accurate lists"]


@pytest.mark.parametrize(
    ("check", "discoveries", "hits", "phrases"),
    [
        ({"accuracy_loss": 0.03}, 0.3, 0.9, ["3.0% of their accuracy, which is within", "3.0 times as many little"]),
        (
            {"accuracy_loss": 0.05},
            0.15,
            0.95,
            ["is above the budget of 4%. That may be", "50% more", "5.0% fewer hits"],
        ),
        ({"failed": True}, 0.15, 1.1, ["cost more accuracy than the budget allows", "That cost no hits"]),
        ({"discoveries_gain_low": -0.1}, 0.08, 0.4, ["cannot show", "20% fewer little", "20% fewer hits than listing"]),
    ],
)
def test_the_words_follow_the_evidence(made, check, discoveries, hits, phrases):
    model = copy.copy(made.model)
    model.confirmation_ = model.confirmation_ | {"failed": False, "discoveries_gain_low": 0.01} | check
    model.backtest_ = model.backtest_.assign(discoveries=[discoveries, 0.1, 0], hits=[hits, 1, 0.5])
    text = Page(as_report(model, made.lists, model.train, "log.csv")).text
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_too_little_data_gets_no_chart_and_low_ratings_get_a_word(tmp_path):
    (tmp_path / "log <i>.csv").write_text("user,item,rating\n1,a,2\n1,b,5\n2,b,4\n2,c,5\n3,c,5\n3,a,4\n")
    (tmp_path / "items.csv").write_text("item,name\na,Apple\nb,\n")
    page = recommend(tmp_path, "--items", tmp_path / "items.csv").page
    assert page.verdict.startswith("There is too little data to judge")
    assert re.search("rated as low as 2.* --min-rating", page.verdict)
    assert {title.text for title in page.parts("<li><bdi>.*?</bdi>")} == {"Apple", "Item b", "Item c"}
    assert not re.search('class="bar"|id="budgets"|id="tested"', page.html)
    page = recommend(tmp_path, "--min-rating", "4").page
    assert "--min-rating" not in page.verdict
    assert "rated 4 or more" in page.text


def test_a_model_saved_without_a_back_test_is_still_described():
    model = ppnw.load(Path(__file__).parent / "stored/novel.npz")
    lists = model.recommend()
    page = Page(as_report(model, lists, model.train, "log.csv"))
    assert page.verdict.startswith("This model was saved without a back-test")
    assert page.table("delivered")["These lists"][0] == str(lists["item_id"].nunique())


def test_the_report_needs_no_package_of_the_notebooks():
    extras = {"IPython", "matplotlib", "seaborn", "nbformat", "nbconvert", "tabulate"}
    code = f"import sys, ppnw_lib.discovery.cli.recommend; sys.exit(bool({extras} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root = tmp_path / "checkout"
    (root / "notebooks").mkdir(parents=True)
    (root / "run_all.sh").touch()
    monkeypatch.chdir(root)
    monkeypatch.setenv("PPNW_CALLER_FOLDER", str(tmp_path))
    return root


def test_run_all_takes_the_commands_options_and_overwrites_no_run(checkout, capsys):
    Path("../other").mkdir()
    Path("../a.csv").write_text(TINY)
    Path("../other/a.csv").write_text(TINY.replace("user", "007"))
    Path("../items.csv").write_text("item,name\na,Apple\n")
    assert run_all(["--data", "a.csv"]) == 0
    assert run_all(["--user", "007", "--data", "other/a.csv", "--allow-seen", "--k=2", "--items", "items.csv"]) == 0
    first, second = (checkout / f"output/data/reports/a-csv/run-{number}" for number in (1, 2))
    assert [len(pd.read_csv(folder / "lists.csv")) for folder in (first, second)] == [3, 6]
    assert "Apple" in (second / "report.html").read_text(encoding="utf-8")
    printed = capsys.readouterr().out
    assert str(second / "lists.csv") in printed
    assert str(second / "report.html") in printed


def test_a_failed_run_leaves_no_folder(checkout, capsys):
    Path("../a.csv").write_text(TINY)
    assert run_all(["--data", "a.csv", "--horizon", "7d"]) == 1
    assert "--horizon" in capsys.readouterr().err
    assert list((checkout / "output/data/reports").iterdir()) == []


def test_an_option_for_a_file_needs_the_file(checkout, capsys):
    with pytest.raises(SystemExit):
        run_all(["--quick", "--allow-seen"])
    assert re.search("--allow-seen .* need --data", capsys.readouterr().err)


def test_the_tracked_notebook_sends_its_user_to_an_ignored_copy(checkout, monkeypatch):
    (checkout / "notebooks/11.ipynb").write_text("tracked")
    monkeypatch.chdir(checkout / "notebooks")
    with pytest.raises(ppnw.DataError, match=r"output/11\.ipynb"):
        keep_private("11.ipynb", "customers.csv")
    own = checkout / "output/11.ipynb"
    assert own.read_text() == "tracked"
    own.write_text("my work")
    keep_private("11.ipynb", None)
    monkeypatch.chdir(own.parent)
    keep_private("11.ipynb", "customers.csv")
    assert own.read_text() == "my work"
