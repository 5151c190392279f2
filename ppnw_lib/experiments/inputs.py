"""Everything that jobs can read of a dataset: its rows, and its published split, titles or attributes."""

from pathlib import Path

from ppnw_lib.data.datasets import PUBLISHED_SPLITS, load_dataset, published_split
from ppnw_lib.data.sources import Source, sources_read
from ppnw_lib.errors import DataError
from ppnw_lib.experiments.datasets import load
from ppnw_lib.unexpectedness.attributes import AMAZON_ATTRIBUTES, load_attributes


def load_inputs(name: str) -> dict[str, Path]:
    """Load it all, so that a missing or wrong file is an error now. Returns the raw files, by name."""
    sources: list[Source] = []
    token = sources_read.set(sources)
    try:
        published_split(name) if name in PUBLISHED_SPLITS else load_dataset(name)
        if name in ("ml-1m", "yelp", *AMAZON_ATTRIBUTES):  # Their attributes are in files of their own.
            load_attributes(name)
    finally:
        sources_read.reset(token)
    return {source.name: source.path for source in sources}


def local_fingerprint(name: str) -> str | None:
    """The fingerprint of this machine's copy of a dataset, or ``None`` if it has none. Nothing is downloaded."""
    token = sources_read.set(_OnlyPresent())
    try:
        return load(name).fingerprint
    except (DataError, OSError):
        return None
    finally:
        sources_read.reset(token)


class _OnlyPresent(list[Source]):
    def append(self, source: Source) -> None:
        source.path.stat()  # Raises if the file is missing, before the source can download it.
