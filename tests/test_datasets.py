import hashlib
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import ppnw_lib as ppnw
from ppnw_lib.data import datasets
from ppnw_lib.data.sources import Source


@pytest.fixture
def raw(tmp_path, monkeypatch):
    monkeypatch.setenv("PPNW_DATA", str(tmp_path / "raw"))
    return tmp_path / "raw"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a server on loopback that holds hello.txt, alone and in a zip."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "hello.txt").write_bytes(b"hello\n")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("inner/hello.txt", "hello\n")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def sha256(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def real(source):
    return pytest.mark.skipif(not source.path.exists(), reason=f"{source.name} is not in PPNW_DATA")


def test_downloads_are_checked_and_put_in_place(raw, server, tmp_path):
    for source in (
        Source("a/hello.txt", f"{server}/hello.txt", sha256(b"hello\n")),
        Source("b/hello.txt", f"{server}/hello.txt", "git:ce013625030ba8dba906f756967f9e9ca394464a"),
        Source("c/hello.txt", f"{server}/all.zip", sha256((tmp_path / "all.zip").read_bytes()), "inner/hello.txt"),
    ):
        assert source.read(lambda path: path.read_text()) == "hello\n"
        assert (raw / source.name).is_file()


@pytest.mark.parametrize(("served", "cause"), [("hello.txt", "published checksum"), ("missing.txt", "404")])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(raw, server, monkeypatch, served, cause):
    monkeypatch.setattr(datasets, "CITEULIKE", replace(datasets.CITEULIKE, url=f"{server}/{served}"))
    with pytest.raises(ppnw.DataError) as error:
        ppnw.load_dataset("citeulike-a")
    for part in ("users.dat is missing", cause, f"{server}/{served}", str(raw / "citeulike-a" / "users.dat")):
        assert part in str(error.value)
    assert list((raw / "citeulike-a").iterdir()) == []


@pytest.mark.parametrize(
    "content", [b"", b"<html>Not found</html>", b"\xff\xfe\x00", b"2 1 2\n", b"1::1::5::0\n1::2", b"0\t1\t1\t0\n"]
)
@pytest.mark.parametrize(
    ("name", "source"),
    [("citeulike-a", datasets.CITEULIKE), ("ml-1m", datasets.ML_1M_RATINGS), ("pinterest", datasets.PINTEREST_TRAIN)],
)
def test_a_truncated_or_wrong_file_is_named_and_kept(raw, name, source, content):
    source.path.parent.mkdir(parents=True)
    source.path.write_bytes(content)
    with pytest.raises(ppnw.DataError, match="truncated or is not the expected file") as error:
        ppnw.load_dataset(name)
    assert source.url in str(error.value)
    assert str(raw / source.name) in str(error.value)
    assert source.path.read_bytes() == content


def test_the_sample_has_ratings_times_and_titles(sample):
    first = sample.to_frame().iloc[0]
    assert (first["user_id"], first["item_id"], first["rating"], first["timestamp"].year) == (1, 31, 2.5, 2009)
    assert datasets.load_movies("movielens-small").loc[31, "title"] == "Dangerous Minds"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ppnw.DataError, match="citeulike-a"):
        ppnw.load_dataset("netflix")


@real(datasets.CITEULIKE)
def test_citeulike():
    assert len(ppnw.load_dataset("citeulike-a")) == 204_986


@real(datasets.ML_1M_TEST)
def test_ml_1m_holds_out_the_published_last_items():
    split = ppnw.published_split("ml-1m")
    assert (len(split.train), len(split.test)) == (994_169, 6_040)
    # The published file gives each test row's rating, which the mapping of its item numbers must reproduce.
    published = [float(line.split()[2]) for line in datasets.ML_1M_TEST.path.read_text().splitlines()]
    assert split.test.rating.tolist() == published
    assert datasets.load_movies("ml-1m").loc[1, ["title", "year"]].tolist() == ["Toy Story", 1995]


@real(datasets.PINTEREST_TEST)
def test_pinterest_says_whether_it_is_the_subset():
    split = ppnw.published_split("pinterest")
    assert len(split.test) == split.train.n_users
    assert split.train.note.startswith("subset") == (split.train.n_users < 55_187)


def test_the_published_test_file_serves_the_pinterest_subset(raw, monkeypatch):
    monkeypatch.setattr(datasets, "_PINTEREST_FULL", (3, 3))
    monkeypatch.setattr(datasets, "_PINTEREST_SUBSET", (2, 2))
    (raw / "pinterest").mkdir(parents=True)
    datasets.PINTEREST_TRAIN.path.write_text("0\t1\t1\t0\n1\t2\t1\t0\n")
    datasets.PINTEREST_TEST.path.write_text("0\t2\t1\t0\n1\t1\t1\t0\n2\t1\t1\t0\n")
    split = ppnw.published_split("pinterest")
    assert split.test.to_frame().to_numpy().tolist() == [[0, 2], [1, 1]]
    assert split.train.note == "subset: 2 of 3 users"


def test_a_download_to_a_folder_that_cannot_be_made_says_so(raw, server):
    raw.mkdir(exist_ok=True)
    (raw / "a").write_text("a file")
    with pytest.raises(ppnw.DataError, match=r"downloading it failed: .*File exists"):
        Source("a/hello.txt", f"{server}/hello.txt", sha256(b"hello\n")).read(str)
