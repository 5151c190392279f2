"""The built-in datasets, under their publishers' ids."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.logs import amazon, deskdrop, online_retail
from ppnw_lib.data.reviews import tripadvisor, yelp
from ppnw_lib.data.sources import GITHUB, Source, expect
from ppnw_lib.data.splits import Split, rows_of
from ppnw_lib.errors import DataError

SAMPLE = "movielens-small"
SAMPLE_FOLDER = Path(__file__).parent / "sample"

_NCF = f"{GITHUB}/hexiangnan/neural_collaborative_filtering/4aab159e81c44b062c091bdaed0ab54ac632371f/Data"
_in_ml_1m_archive = partial(
    Source,
    url="https://files.grouplens.org/datasets/movielens/ml-1m.zip",
    checksum="sha256:a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
)
CITEULIKE = Source(
    "citeulike-a/users.dat",
    f"{GITHUB}/js05212/citeulike-a/91b603922d7f2d3db18071d4798bf78c9c5d1680/users.dat",
    "sha256:53211d82c14ff261e595634d285ed9fbf8049cf81dcb751d924d695b9612a02c",
)
ML_1M_RATINGS = _in_ml_1m_archive("ml-1m/ratings.dat", member="ml-1m/ratings.dat")
ML_1M_MOVIES = _in_ml_1m_archive("ml-1m/movies.dat", member="ml-1m/movies.dat")
ML_1M_TEST = Source(
    "ml-1m/ml-1m.test.rating",
    f"{_NCF}/ml-1m.test.rating",
    "sha256:231ae11eb060b643a8c58c063cd17ffc743b54f569afb073d1abb6cf126b88b5",
)
PINTEREST_TRAIN = Source(
    "pinterest/pinterest-20.train.rating",
    f"{_NCF}/pinterest-20.train.rating",
    "git:99813f8ed7486c36fa0f405e3f400db5d6fed0be",
)
PINTEREST_TEST = Source(
    "pinterest/pinterest-20.test.rating",
    f"{_NCF}/pinterest-20.test.rating",
    "sha256:3a8a8f7eb8e21cc5928b8259dd2c265269ecfa219d92ba829249956aa293d732",
)
# Users and training rows of the two forms in circulation.
_PINTEREST_FULL, _PINTEREST_SUBSET = (55_187, 1_445_622), (37_501, 988_208)


def load_dataset(name: str) -> Interactions:
    """Load a built-in dataset. All but the bundled sample are downloaded unless their files are in place.

    >>> load_dataset("movielens-small")
    Interactions(users=671, items=9066, rows=100004, positives=100004)
    """
    if name not in LOADERS:
        raise DataError(f"Unknown dataset {name!r}. Choose from {', '.join(LOADERS)}.")
    return LOADERS[name]()


def published_split(name: str) -> Split:
    """The leave-one-out split of He et al. (2017) for ``ml-1m`` (each user's last item) or ``pinterest``."""
    if name not in PUBLISHED_SPLITS:
        raise DataError(f"{name!r} has no published split; {' and '.join(PUBLISHED_SPLITS)} do. Use leave_one_out.")
    data, test = PUBLISHED_SPLITS[name]()
    # Where Pinterest repeats a test pair among its training rows, the pair is held out and not trained on.
    return Split.from_mask(data, rows_of(data, among=Interactions.from_clean(test)))


def load_movies(name: str) -> pd.DataFrame:
    """``title``, ``year`` and ``genres`` (joined by ``|``) by ``item_id``, for the two MovieLens datasets."""
    if name == SAMPLE:
        return pd.read_csv(SAMPLE_FOLDER / "movies.csv.xz", index_col="item_id", dtype={"year": "Int64"})
    if name == "ml-1m":
        return ML_1M_MOVIES.read(_parse_movies)
    raise DataError(f"Only {SAMPLE} and ml-1m have titles; got {name!r}.")


def _sample() -> Interactions:
    frame = pd.read_csv(SAMPLE_FOLDER / "ratings.csv.xz")
    frame["timestamp"] = pd.to_datetime(frame["timestamp"], unit="s")
    return replace(Interactions.from_clean(frame), note="bundled sample")


def _parse_citeulike(path: Path) -> Interactions:
    libraries = [line.split()[1:] for line in path.read_text().splitlines()]
    users = np.repeat(np.arange(len(libraries)), [len(library) for library in libraries])
    items = np.array([item for library in libraries for item in library], dtype=np.int64)
    data = Interactions.from_clean(pd.DataFrame({"user_id": users, "item_id": items}))
    return _verified(data, (5_551, 16_980, 204_986), "c2320172f4d651b3")


def _parse_ml_1m(path: Path) -> tuple[Interactions, np.ndarray]:
    """The ratings, and the item ids in order of first appearance, which is how the test file numbers them."""
    frame = pd.read_csv(path, sep=":", header=None, usecols=[0, 2, 4, 6], dtype=np.int64)
    frame.columns = ["user_id", "item_id", "rating", "timestamp"]
    times = frame.pop("timestamp")
    if times.any():  # Some copies have every timestamp set to 0.
        frame["timestamp"] = pd.to_datetime(times, unit="s")
    data = _verified(Interactions.from_clean(frame), (6_040, 3_706, 1_000_209), "be04b65d136e3c6a")
    return data, frame["item_id"].unique()


def _parse_movies(path: Path) -> pd.DataFrame:
    names = ["item_id", "title", "genres"]
    movies = pd.read_csv(path, sep="::", engine="python", names=names, index_col="item_id", encoding="latin-1")
    expect("films", len(movies), 3_883)
    named = movies["title"].str.extract(r"(?P<title>.*?) ?\((?P<year>\d{4})\)$").astype({"year": "Int64"})
    return named.assign(genres=movies["genres"])


def _ml_1m_with_test() -> tuple[Interactions, pd.DataFrame]:
    data, item_ids = ML_1M_RATINGS.read(_parse_ml_1m)

    def parse(path: Path) -> pd.DataFrame:
        numbered = _ncf_pairs(path)
        test = pd.DataFrame({"user_id": numbered["user_id"] + 1, "item_id": item_ids[numbered["item_id"]]})
        found = rows_of(data, among=Interactions.from_clean(test)).sum()
        expect("rows that match a rating in ratings.dat, in its original order", found, data.n_users)
        return test

    return data, ML_1M_TEST.read(parse)


def _pinterest_with_test() -> tuple[Interactions, pd.DataFrame]:
    def parse(path: Path, *allowed: tuple[int, int]) -> pd.DataFrame:
        pairs = _ncf_pairs(path)
        expect("users and rows", (pairs["user_id"].nunique(), len(pairs)), *allowed)
        return pairs

    train = PINTEREST_TRAIN.read(lambda path: parse(path, _PINTEREST_FULL, _PINTEREST_SUBSET))
    n_users = train["user_id"].nunique()
    # The published test file covers all users, so it serves the subset too.
    test = PINTEREST_TEST.read(lambda path: parse(path, *{(size, size) for size in (n_users, _PINTEREST_FULL[0])}))
    test = test[test["user_id"].isin(train["user_id"])]
    note = "" if n_users == _PINTEREST_FULL[0] else f"subset: {n_users:,} of {_PINTEREST_FULL[0]:,} users"
    return replace(Interactions.from_clean(pd.concat([train, test])), note=note), test


def _ncf_pairs(path: Path) -> pd.DataFrame:
    # All four columns are parsed, so that a file cut off inside its last line is noticed.
    table = pd.read_csv(path, sep="\t", header=None, dtype=np.int64)
    return pd.DataFrame({"user_id": table[0], "item_id": table[1]})


def _verified(data: Interactions, sizes: tuple[int, int, int], fingerprint: str) -> Interactions:
    expect("users, items and pairs", (data.n_users, data.n_items, len(data)), sizes)
    expect("fingerprint of the rows", data.pairs_fingerprint, fingerprint)
    return data


LOADERS: dict[str, Callable[[], Interactions]] = {
    SAMPLE: _sample,
    "citeulike-a": lambda: CITEULIKE.read(_parse_citeulike),
    "ml-1m": lambda: ML_1M_RATINGS.read(_parse_ml_1m)[0],
    "pinterest": lambda: _pinterest_with_test()[0],
    "yelp": yelp,
    "tripadvisor": tripadvisor,
    "online-retail": online_retail,
    "deskdrop": deskdrop,
    "amazon-beauty": partial(amazon, "amazon-beauty"),
    "amazon-sports": partial(amazon, "amazon-sports"),
}
PUBLISHED_SPLITS = {"ml-1m": _ml_1m_with_test, "pinterest": _pinterest_with_test}
