"""The built-in datasets, and seeded synthetic data of any size, in memory or as a CSV export."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import ppnw_lib as ppnw
from benchmarks.timing import in_new_process

_SYNTHETIC = re.compile(r"(synthetic|catalogue)-([1-9]\d*)([km])")


@cache
def load(name: str) -> ppnw.Interactions:
    return ppnw.Interactions.from_frame(_frame(name)) if _SYNTHETIC.fullmatch(name) else ppnw.load_dataset(name)


@contextmanager
def export(name: str) -> Iterator[Path]:
    """The input as a CSV file, alone in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.csv")
        in_new_process(_write, name, path)
        yield path


def some_users(data: ppnw.Interactions, count: int) -> np.ndarray:
    """A seeded sample of user indices."""
    return np.random.default_rng(0).choice(data.n_users, min(count, data.n_users), replace=False)


def _write(name: str, path: Path) -> None:
    csv.write_csv(pa.Table.from_pandas(_frame(name), preserve_index=False), path)


def _frame(name: str) -> pd.DataFrame:
    size = _SYNTHETIC.fullmatch(name)
    if size is None:
        return ppnw.load_dataset(name).to_frame()
    return _synthetic(int(size[2]) * {"k": 1000, "m": 1_000_000}[size[3]], 100 if size[1] == "synthetic" else 3)


def _synthetic(n_rows: int, rows_an_item: int) -> pd.DataFrame:
    """Distinct pairs in no order, with a user for every 50 and an item for every ``rows_an_item``.

    Activity and popularity are skewed, and half of a user's draws come from the items of their club.
    """
    rng = np.random.default_rng(0)
    n_users, n_items, n_clubs, drawn = n_rows // 50, n_rows // rows_an_item, -(-n_rows // 50_000), int(1.5 * n_rows)
    activity = rng.lognormal(0, 1, n_users)
    users = rng.choice(n_users, drawn, p=activity / activity.sum())
    items = (n_items * rng.random(drawn) ** 3).astype(int)
    items = np.where(rng.random(drawn) < 0.5, items, items - items % n_clubs + users % n_clubs)
    users, items = np.divmod(pd.unique(users * drawn + items)[:n_rows], drawn)

    def named(letter: str, idx: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(idx, [f"{letter}{number:07}" for number in range(idx.max() + 1)])

    return pd.DataFrame(
        {
            "user_id": named("C", users),
            "item_id": named("S", items),
            "rating": rng.integers(1, 11, len(users)) / 2,
            "timestamp": rng.integers(1_600_000_000, 1_700_000_000, len(users)).astype("datetime64[s]"),
            "channel": pd.Categorical.from_codes(rng.integers(3, size=len(users)), ["web", "app", "shop"]),
        }
    )
