"""Reading a CSV export into distinct, indexed, dated pairs, beside the same work done with pandas.

    python benchmarks/reading.py [ROWS]

Each reader runs on one thread in a process of its own, and is timed by CPU time after its imports.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from ppnw_lib.data.reading import read_interactions


def write_export(path: Path, n_rows: int) -> None:
    """A user for every 50 rows and an item for every 100, with skewed popularity, in no order."""
    rng = np.random.default_rng(0)
    users, items = (pa.array([f"{tag}{n:07}" for n in range(n_rows // each)]) for tag, each in (("C", 50), ("S", 100)))
    columns = {
        "customer_id": users.take(rng.integers(len(users), size=n_rows)),
        "sku": items.take((len(items) * rng.random(n_rows) ** 3).astype(int)),
        "rating": rng.integers(1, 11, n_rows) / 2,
        "date": rng.integers(1_600_000_000, 1_700_000_000, n_rows).astype("datetime64[s]"),
        "channel": pa.array(["web", "app", "shop"]).take(rng.integers(3, size=n_rows)),
    }
    csv.write_csv(pa.table(columns), path)


def with_ppnw(path: Path) -> int:
    return len(read_interactions(path))


def with_pandas(path: Path) -> int:
    ids = ["customer_id", "sku"]
    frame = pd.read_csv(
        path,
        usecols=[*ids, "rating", "date"],
        dtype=dict.fromkeys(ids, str),
        keep_default_na=False,
        parse_dates=["date"],
    )
    for name in ids:
        frame[name] = pd.factorize(frame[name])[0]
    return len(frame.sort_values("date", kind="stable").drop_duplicates(ids, keep="last"))


def measure(reader: Callable[[Path], int], path: Path) -> tuple[int, float, float]:
    pa.set_cpu_count(1)
    started = time.process_time()
    pairs = reader(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return pairs, time.process_time() - started, peak


if __name__ == "__main__":
    n_rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        path = Path(folder, "export.csv")
        pool.submit(write_export, path, n_rows).result()
        print(f"{n_rows:,} rows, {path.stat().st_size / 2**20:.0f} MB")
        for name, reader in (("read_interactions", with_ppnw), ("pandas", with_pandas)):
            pairs, seconds, peak = pool.submit(measure, reader, path).result()
            print(f"{name:18} {seconds:5.1f} s  {peak:4.2f} GB at most  {pairs:,} pairs")
