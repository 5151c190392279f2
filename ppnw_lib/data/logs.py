"""The built-in logs with dates or an order, on which the tool is back-tested."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sources import GITHUB, Source, expect

ONLINE_RETAIL = Source(
    "online-retail/online-retail-dataset.csv",
    f"{GITHUB}/databricks/Spark-The-Definitive-Guide/4ba5601eb9b9aed1d01ab79775e3af228216ff6f"
    "/data/retail-data/all/online-retail-dataset.csv",
    "sha256:a2f79bbdd4463df6db8a3f5a50b9c980ae8f645a370bf5e2c0d6097f9e817b05",
)
DESKDROP = Source(
    "deskdrop/users_interactions.csv.zip",
    f"{GITHUB}/dingearteom/recommender_system/5f27736d01b55d5064ed58b529486b5c50613555/data/users_interactions.csv.zip",
    "sha256:81eab5ae058b66510be510928c3e42a2b92635bc82639e67bd243d7203f6038a",
)
_S3REC = f"{GITHUB}/RUCAIBox/CIKM2020-S3Rec/2a81540ae18615d88ef88227b0c066e5b74781e5/data"


def _s3rec(folder: str, name: str, sha256: str) -> Source:
    return Source(f"{folder}/{name}", f"{_S3REC}/{name}", f"sha256:{sha256}")


_beauty, _sports = partial(_s3rec, "amazon-beauty"), partial(_s3rec, "amazon-sports")
AMAZON_PURCHASES = {
    "amazon-beauty": _beauty("Beauty.txt", "226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8"),
    "amazon-sports": _sports(
        "Sports_and_Outdoors.txt", "2a095e0648872beb9982408958290f5d655db5be2911c3756b5446de9f0b8de2"
    ),
}
AMAZON_ATTRIBUTES = {
    "amazon-beauty": _beauty(
        "Beauty_item2attributes.json", "129e40f67486f6877eff0f5318cfa8530ee8ac23d8b0d1de04e1bb7a2ba0b2d4"
    ),
    "amazon-sports": _sports(
        "Sports_and_Outdoors_item2attributes.json", "7fb10733ac4f1811384a52144cdefa7fcc7536fa80a7232c5da9bd789155c34b"
    ),
}
# Users, items and purchases.
_AMAZON_SIZES = {"amazon-beauty": (22_363, 12_101, 198_502), "amazon-sports": (35_598, 18_357, 296_337)}


def online_retail() -> Interactions:
    """A year of a gift wholesaler's invoice lines: those with a customer and a quantity above 0."""

    def parse(path: Path) -> Interactions:
        lines = pd.read_csv(path, dtype={"CustomerID": "Int64", "StockCode": "str"})
        expect("invoice lines", len(lines), 541_909)
        lines = lines[lines["CustomerID"].notna() & (lines["Quantity"] > 0)]
        names = {"CustomerID": "user_id", "StockCode": "item_id", "Quantity": "quantity", "Description": "title"}
        frame = lines[list(names)].rename(columns=names)
        return Interactions.from_frame(
            frame.assign(timestamp=pd.to_datetime(lines["InvoiceDate"], format="%m/%d/%Y %H:%M"))
        )

    packed = Source(f"{ONLINE_RETAIL.name}.xz", ONLINE_RETAIL.url, ONLINE_RETAIL.checksum)
    return (packed if packed.path.exists() else ONLINE_RETAIL).read(parse)


def deskdrop() -> Interactions:
    """A year of views, likes and comments on a company's news platform. Every event counts as interest."""

    def parse(path: Path) -> Interactions:
        events = pd.read_csv(path, usecols=["personId", "contentId", "timestamp"], dtype=np.int64)
        expect("events", len(events), 72_312)
        frame = events.rename(columns={"personId": "user_id", "contentId": "item_id"})
        return Interactions.from_frame(frame.assign(timestamp=pd.to_datetime(frame["timestamp"], unit="s")))

    return DESKDROP.read(parse)


def amazon(name: str) -> Interactions:
    """Each user's purchases in order. There are no dates: ``timestamp`` is the place in the user's sequence."""

    def parse(path: Path) -> Interactions:
        sequences = [list(map(int, line.split())) for line in path.read_text().splitlines()]
        rows = [(user, item, place) for user, *items in sequences for place, item in enumerate(items)]
        data = Interactions.from_frame(pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"]))
        expect("users, items and purchases", (data.n_users, data.n_items, len(data)), _AMAZON_SIZES[name])
        return data

    return AMAZON_PURCHASES[name].read(parse)


def amazon_attributes(name: str) -> tuple[pd.DataFrame]:
    """Each item's brand and categories, as numbers in one column."""

    def parse(path: Path) -> tuple[pd.DataFrame]:
        described = json.loads(path.read_text())
        expect("items", len(described), _AMAZON_SIZES[name][1])
        rows = [(int(item), attribute) for item, attributes in described.items() for attribute in attributes]
        return (pd.DataFrame(rows, columns=["item_id", "attribute"]),)

    return AMAZON_ATTRIBUTES[name].read(parse)
