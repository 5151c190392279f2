"""Parquet files and frames, whose columns keep their types."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import dataset

from ppnw_lib.data.formats.table import HEAD_ROWS, Table, arrow_frame
from ppnw_lib.data.limits import require_room, require_within_limit


def open_parquet(path: Path) -> Table:
    """One file, or a folder of them as Spark writes it."""
    files = dataset.dataset(path, format="parquet").files
    # Folders such as user=007 hold a column too. Left to guess its type, Arrow would take that user for user=7.
    folders = [folder for file in files[:1] for folder in Path(file).relative_to(path).parts[:-1]]
    keys = pa.schema({folder.partition("=")[0]: pa.string() for folder in folders if "=" in folder})
    parts = dataset.dataset(path, format="parquet", partitioning=dataset.partitioning(keys, flavor="hive"))
    require_room(parts.count_rows())
    names = parts.schema.names
    return Table(
        names,
        arrow_frame(parts.head(HEAD_ROWS, batch_size=HEAD_ROWS, use_threads=False), range(len(names)), 1),
        lambda places: arrow_frame(parts.to_table([names[place] for place in places], use_threads=False), places, 1),
    )


def open_frame(frame: pd.DataFrame) -> Table:
    require_within_limit("row", len(frame))
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    by_place = frame.set_axis(range(frame.shape[1]), axis=1)
    return Table([str(name) for name in frame.columns], by_place.head(HEAD_ROWS), lambda places: by_place[places])
