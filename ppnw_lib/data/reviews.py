"""Yelp and TripAdvisor: public stand-ins for the two review datasets of the unexpectedness paper."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sources import GITHUB, Source, expect

#: The paper drops users and items with fewer ratings than this.
MIN_RATINGS = 5

_HIN = f"{GITHUB}/librahu/HIN-Datasets-for-Recommendation-and-Network-Embedding"
# For each file: its rows, the sum of its cells, and its sha256.
_YELP_FILES = {
    "user_business": (198_397, 3_033_496_721, "d57853e95c3f49f0060f31ee9365ab3fffe1010999c76863c3cd9628b91e994d"),
    "business_category": (40_009, 296_292_415, "d3c1499e406c0a842b3c08c478ffe7bf26a8758b630e0b056d0f4bcf18c01a5b"),
    "business_city": (14_267, 102_284_008, "09c009dfa16709aff52de4831b9cb30f45a16dcfce1db06858d54af6ef5f7d1e"),
    "user_compliment": (76_875, 626_565_939, "e7f5c15155bf0843e3bdf9fb4743bb3ebf76826b4108e9e194fd637e0bb05ed6"),
    "user_user": (158_590, 2_630_740_608, "d360f88f66b7ba9a1fd460b8c414dba1bec6489773283083a614a77925bcaaed"),
}
TRIPADVISOR = Source(
    "tripadvisor/Travel_TripAdvisor_v2.zip",
    f"{GITHUB}/irecsys/CARSKit/0a1789fb0804b067cabd223c4b8fd8b4d2f6e881/context-aware_data_sets/"
    "Travel_TripAdvisor_v2.zip",
    "sha256:8d607393b72e30fd1074be03dd8b817c80c8c79df14a597fe5cadf48cfa040e6",
)


def yelp() -> Interactions:
    """The ratings, filtered until every user and business has five."""
    data = Interactions.from_clean(_yelp_table("user_business", "user_id", "item_id", "rating"))
    while len(kept := without_rare(data)) < len(data):
        data = kept
    return replace(data, note="stand-in: the Yelp network of Shi et al., not Challenge round 12")


def yelp_attributes() -> tuple[pd.DataFrame, ...]:
    return (
        _yelp_table("business_category", "item_id", "category"),
        _yelp_table("business_city", "item_id", "city"),
        _yelp_table("user_compliment", "user_id", "compliment"),
        _yelp_table("user_user", "user_id", "friend_id"),
    )


def tripadvisor() -> Interactions:
    """The ratings, filtered once. Filtering until every user and hotel has five would leave none."""
    data = without_rare(Interactions.from_clean(TRIPADVISOR.read(_parse_tripadvisor)))
    return replace(data, note="stand-in: the hotel ratings of Zheng et al., with rare users and hotels dropped once")


def tripadvisor_attributes() -> tuple[pd.DataFrame, ...]:
    stays = TRIPADVISOR.read(_parse_tripadvisor)
    # Two states can have a city of one name.
    stays["city"] += ", " + stays["state"]
    groups = (["item_id", "city", "state"], ["user_id", "home"], ["user_id", "item_id", "trip"])
    return tuple(stays[columns].drop_duplicates(ignore_index=True) for columns in groups)


def without_rare(data: Interactions) -> Interactions:
    """The rows whose user and item each have ``MIN_RATINGS`` rows in ``data``."""
    by_user, by_item = (np.bincount(idx)[idx] for idx in (data.user_idx, data.item_idx))
    return data.take(np.minimum(by_user, by_item) >= MIN_RATINGS)


def _yelp_table(name: str, *columns: str) -> pd.DataFrame:
    rows, total, digest = _YELP_FILES[name]

    def parse(path: Path) -> pd.DataFrame:
        table = pd.read_csv(path, sep="\t", header=None, dtype=np.int64)
        expect("rows and columns", table.shape, (rows, 3))
        expect("sum of the cells", int(table.to_numpy().sum()), total)
        return table.iloc[:, : len(columns)].set_axis(columns, axis=1)

    url = f"{_HIN}/cc05c484b628b08237f0a876fcebf99d736ccbea/Yelp/{name}.dat"
    return Source(f"yelp/{name}.dat", url, f"sha256:{digest}").read(parse)


def _parse_tripadvisor(path: Path) -> pd.DataFrame:
    names = {
        "UserID": "user_id",
        "ItemID": "item_id",
        "Rating": "rating",
        "UserState": "home",
        "ItemCity": "city",
        "ItemState": "state",
        "TripType": "trip",
    }
    with zipfile.ZipFile(path) as archive, archive.open("Travel_TripAdvisor_v2/Data_TripAdvisor_v2.csv") as file:
        stays = pd.read_csv(file, usecols=list(names), keep_default_na=False).rename(columns=names)
    expect("users, hotels and rows", (*stays[["user_id", "item_id"]].nunique(), len(stays)), (2_371, 2_269, 14_175))
    return stays
