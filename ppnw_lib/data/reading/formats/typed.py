"""Parquet files and frames, whose columns keep their types."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import dataset

from ppnw_lib.data.reading.formats.table import HEAD_ROWS, Table, arrow_frame


def open_parquet(path: Path) -> Table:
    file = dataset.dataset(path.resolve(), format="parquet")
    names = file.schema.names
    return Table(
        names,
        arrow_frame(file.head(HEAD_ROWS, batch_size=HEAD_ROWS, use_threads=False), range(len(names)), 1),
        lambda places: arrow_frame(file.to_table([names[place] for place in places], use_threads=False), places, 1),
        file.count_rows(),
    )


def open_frame(frame: Any) -> Table:
    """A pandas frame, or any that Arrow can take over, such as one of polars."""
    if not isinstance(frame, pd.DataFrame):
        table = pa.table(frame)
        frame = arrow_frame(table, range(table.num_columns), 0).set_axis(table.column_names, axis=1)
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    by_place = frame.set_axis(range(frame.shape[1]), axis=1)
    names = [str(name) for name in frame.columns]
    return Table(names, by_place.head(HEAD_ROWS), lambda places: by_place[places], len(frame))
