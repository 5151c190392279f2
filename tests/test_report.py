"""``./run_all.sh --data FILE``."""

import os
import shutil
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from ppnw_lib.experiments.runner.main import main

TITLE = "=1+1 <b>$x_1$</b> <script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root = tmp_path / "checkout"
    (root / "notebooks").mkdir(parents=True)
    (root / "run_all.sh").touch()
    shutil.copy(Path(__file__).parents[1] / "notebooks/11_your_data.ipynb", root / "notebooks")
    monkeypatch.chdir(root)
    with mock.patch.dict(os.environ, PPNW_CALLER_FOLDER=str(tmp_path)):
        del os.environ["MPLBACKEND"]  # Figures reach a notebook only through the kernel's own back end.
        yield root


def test_a_file_becomes_lists_and_a_self_contained_report(checkout, planted, capfd):
    export = planted.train.to_frame().assign(title=TITLE, user_id=lambda frame: "<u>" + frame["user_id"])
    # A column name that papermill's command line would turn into the number 7.
    export.rename(columns={"user_id": "007"}).to_csv(checkout.parent / "my <i>.csv", index=False)
    committed = (checkout / "notebooks/11_your_data.ipynb").read_bytes()
    assert main(["--data", "my <i>.csv", "--user", "007", "--k", "3"]) == 0

    folder = checkout / "output/data/reports/my <i>-csv"
    assert pd.read_csv(folder / "lists.csv")["user_id"].value_counts().to_dict() == dict.fromkeys(export["user_id"], 3)
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    assert all(text in page.text for text in (TITLE, "User <u>", "my <i>.csv", "Read 1,080 rows."))
    assert not page.tags & {"script", "link", "u", "i"}
    assert [address[:14] for address in page.addresses if not address.startswith("#")] == ["data:image/png"] * 2
    assert "ppnw." not in page.text
    assert (checkout / "notebooks/11_your_data.ipynb").read_bytes() == committed
    assert {path.name for path in checkout.iterdir()} == {"notebooks", "output", "run_all.sh"}
    assert "kernel" not in capfd.readouterr().err.lower()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.csv", ["--item", "sku"], "No column is named 'sku'"),
        ("a.csv", ["--k", "0"], "1 or more"),
        ("checkout/output/data/11_your_data/a.csv", [], "Copy it elsewhere"),
    ],
)
def test_a_fault_stops_the_run_before_the_notebook(checkout, capsys, name, options, message):
    path = checkout.parent / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("user,item\n1,a\n")
    assert main(["--data", name, *options]) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert "running" not in printed.out
    assert path.exists()


def test_an_option_for_a_file_needs_the_file(checkout, capsys):
    with pytest.raises(SystemExit):
        main(["--quick", "--user", "customer"])
    assert "--user needs --data" in capsys.readouterr().err
