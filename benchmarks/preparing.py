"""Reading and splitting."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
from scipy.sparse import csr_matrix

import ppnw_lib as ppnw
from benchmarks.inputs import export, load
from benchmarks.results import Measure
from benchmarks.timing import in_new_process, peak_gigabytes, seconds, timed


def read(name: str) -> Iterator[Measure]:
    """An export into distinct, indexed, dated pairs, beside the same work done with pandas."""
    with export(name) as csv:
        lines = csv.with_suffix(".jsonl")
        pd.read_csv(csv, keep_default_na=False).to_json(lines, orient="records", lines=True)
        for form, path in (("CSV", csv), ("JSON Lines", lines)):
            pairs, ours, our_peak = in_new_process(_reading_costs, _with_ppnw, path)
            peer_pairs, peer, peer_peak = in_new_process(_reading_costs, _with_pandas, path)
            note = f"{path.stat().st_size / 1e6:,.0f} MB; {pairs:,} pairs, and the peer's {peer_pairs:,}"
            yield Measure(f"Read a {form} export", ours, peers={"pandas": peer}, note=note)
            yield Measure(f"Peak memory, {form}", our_peak, "GB", {"pandas": peer_peak})


def split(name: str) -> Iterator[Measure]:
    from implicit.evaluation import leave_k_out_split

    data = load(name)
    peer = seconds(leave_k_out_split, csr_matrix(data.positives), random_state=0)
    yield Measure("Leave one out", seconds(ppnw.leave_one_out, data), peers={"implicit": peer})
    yield Measure("Hold out 20% of each user", seconds(ppnw.holdout, data))
    yield Measure("Five folds", seconds(ppnw.k_fold, data))
    yield Measure("Leave the last out", seconds(ppnw.leave_one_out, data, pick="last"))
    yield Measure("Split by time", seconds(ppnw.split_by_time, data))


def _reading_costs(reader: Callable[[Path], int], path: Path) -> tuple[int, float, float]:
    return *timed(reader, path), peak_gigabytes()


def _with_ppnw(path: Path) -> int:
    return len(ppnw.read_interactions(path))


def _with_pandas(path: Path) -> int:
    ids = ["user_id", "item_id"]
    as_text = dict.fromkeys(ids, str)
    if path.suffix == ".csv":
        frame = pd.read_csv(path, usecols=lambda column: column != "channel", dtype=as_text, keep_default_na=False)
    else:
        frame = pd.read_json(path, lines=True, dtype=as_text, convert_dates=False)
    for column in ids:
        frame[column] = pd.factorize(frame[column])[0]
    if "timestamp" in frame:
        frame = frame.assign(timestamp=pd.to_datetime(frame["timestamp"])).sort_values("timestamp", kind="stable")
    return len(frame.drop_duplicates(ids, keep="last"))
