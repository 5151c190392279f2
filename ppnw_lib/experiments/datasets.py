"""The datasets and splits that stored results are computed on, each loaded once in a process."""

from dataclasses import replace
from functools import lru_cache

from ppnw_lib.data.datasets import LOADERS, PUBLISHED_SPLITS, load_dataset, published_split
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.splits import Split, holdout, leave_one_out
from ppnw_lib.experiments.keys import Reach


def load(name: str) -> Interactions:
    """``load_dataset``, but the same for every copy of a dataset."""
    return _load(name, Reach(LOADERS.get(name)).description)


def paper_split(name: str, split: str = "leave-one-out", on: str = "test", seed: int = 0) -> Split:
    """The split behind the PPNW paper's tables or, for validation, a random one of its training rows.

    Leave-one-out uses the published test items where a dataset has them, and otherwise random ones,
    as ``"random item"`` always does.
    """
    if split == "leave-one-out" and on == "test" and name in PUBLISHED_SPLITS:
        return _published_split(name)
    return _random_split(load(name) if on == "test" else paper_split(name, split, "test", seed).train, split, seed)


@lru_cache(maxsize=4)
def _load(name: str, loader: str) -> Interactions:
    """``loader`` only keys the cache, so that a loader which is redefined in a cell runs again."""
    return _as_every_copy(load_dataset(name), name)


@lru_cache(maxsize=2)
def _published_split(name: str) -> Split:
    split = published_split(name)
    return Split(_as_every_copy(split.train, name), _as_every_copy(split.test, name))


@lru_cache(maxsize=4)
def _random_split(data: Interactions, split: str, seed: int) -> Split:
    return holdout(data, seed=seed) if split == "80/20" else leave_one_out(data, seed=seed)


def _as_every_copy(data: Interactions, name: str) -> Interactions:
    # Some copies of ML-1M have no timestamps, and no result may depend on which copy one has.
    return replace(data, timestamp=None, log=None) if name == "ml-1m" else data
