"""Attributes of users and items, given as frames.

A frame has ``user_id``, ``item_id`` or both, and each other column is an attribute. Repeat a row, or put a list in
a cell, for several values. With both ids, a row describes one interaction and counts only if that pair is in the
training data. The column ``friend_id`` links a user to another user.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from ppnw_lib.data.datasets import SAMPLE, load_movies
from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.interactions import Interactions, pair_matrix
from ppnw_lib.data.logs import AMAZON_ATTRIBUTES, amazon_attributes
from ppnw_lib.data.reviews import tripadvisor_attributes, yelp_attributes
from ppnw_lib.errors import DataError, first_few
from ppnw_lib.settings import Settings

FRIEND = "friend_id"
_KEYS = ("user_id", "item_id")

Frames = tuple[pd.DataFrame, ...]


def load_attributes(name: str) -> Frames:
    """The attribute frames of a built-in dataset.

    >>> [list(frame.columns) for frame in load_attributes("movielens-small")]
    [['item_id', 'genre'], ['item_id', 'year']]
    """
    if name in (SAMPLE, "ml-1m"):
        movies = load_movies(name)
        genres = movies["genres"].str.split("|").explode().rename("genre")
        return genres[genres != "(no genres listed)"].reset_index(), movies["year"].dropna().reset_index()
    if name in AMAZON_ATTRIBUTES:
        return amazon_attributes(name)
    loaders = {"yelp": yelp_attributes, "tripadvisor": tripadvisor_attributes}
    if name not in loaders:
        names = ", ".join([SAMPLE, "ml-1m", *loaders, *AMAZON_ATTRIBUTES])
        raise DataError(f"Only {names} have attributes; got {name!r}.")
    return loaders[name]()


@dataclass(frozen=True)
class Links:
    """The attributes of the training data's users and items, as 0/1 matrices on its indices.

    An entity is one value of one attribute. ``user_entities`` and ``item_entities`` have the same columns.
    """

    user_entities: csr_array
    item_entities: csr_array
    #: Users by users, symmetric.
    friends: csr_array
    #: Items by entities, from the frames that describe items alone.
    item_features: csr_array


class WithAttributes(Settings):
    """Adds ``attributes``: a frame, several, or the name of a built-in dataset. Frames are copied, as text."""

    attributes: str | pd.DataFrame | tuple[pd.DataFrame, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.attributes, str):
            self.attributes = _normalised(self.attributes)

    def links(self, train: Interactions) -> Links:
        """The attributes of what is in ``train``. Rows about other ids are ignored."""
        frames = _built_in(self.attributes) if isinstance(self.attributes, str) else _normalised(self.attributes)
        sizes = {"user_id": train.n_users, "item_id": train.n_items}
        owned = {key: [csr_array((size, 0), dtype=np.float32)] for key, size in sizes.items()}
        features, friends = owned["item_id"].copy(), csr_array((train.n_users, train.n_users), dtype=np.float32)
        for frame in frames:
            owners, values = _in_training(frame, train)
            if values.name == FRIEND:
                others = train.users.find(values)
                linked = (others != UNKNOWN) & (others != owners["user_id"])
                friends += pair_matrix(owners["user_id"][linked], others[linked], friends.shape)
                continue
            entities, entity_idx = Ids.encode(values, "item")
            for key, size in sizes.items():
                shape = (size, len(entities))
                owned[key].append(pair_matrix(owners[key], entity_idx, shape) if key in owners else csr_array(shape))
            if "user_id" not in owners:
                features.append(owned["item_id"][-1])
        users, items, described = (hstack(parts, "csr", np.float32) for parts in (*owned.values(), features))
        return Links(users, items, (friends + friends.T).sign(), described)


@lru_cache(maxsize=2)
def _built_in(name: str) -> Frames:
    return _normalised(load_attributes(name))


def _normalised(frames: pd.DataFrame | Frames) -> Frames:
    """One frame of text for each attribute, with its ids first and no blank cell."""
    given = (frames,) if isinstance(frames, pd.DataFrame) else frames
    return tuple(single for frame in given for single in _single_attributes(frame))


def _single_attributes(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    frame = frame.reset_index([key for key in _KEYS if key in frame.index.names and key not in frame.columns])
    frame = frame.rename(columns=str)
    keys = [key for key in _KEYS if key in frame.columns]
    if not keys or len(keys) == frame.shape[1] or frame.columns.has_duplicates:
        raise DataError(
            "A frame of attributes needs user_id, item_id or both, and at least one more column, each named once; "
            f"it has {list(frame.columns)}."
        )
    if FRIEND in frame.columns and keys != ["user_id"]:
        raise DataError(f"{FRIEND} links two users, so its frame needs user_id and no item_id.")
    for name in frame.columns.drop(keys):
        rows = frame[[*keys, name]].explode(name)
        # Values are spelled as ids are, so the year 1995.0 is "1995", and only blanks are missing.
        encoded = {
            key: Ids.encode(cells, "user" if key in ("user_id", FRIEND) else "item") for key, cells in rows.items()
        }
        filled = np.all([codes != UNKNOWN for _, codes in encoded.values()], axis=0)
        yield pd.DataFrame({column: ids.text[codes[filled]] for column, (ids, codes) in encoded.items()})


def _in_training(frame: pd.DataFrame, train: Interactions) -> tuple[dict[str, np.ndarray], pd.Series]:
    """The owners, as indices, and the values of those rows whose user, item or pair is in ``train``."""
    ids = {key: known for key, known in zip(_KEYS, (train.users, train.items), strict=True) if key in frame.columns}
    owners = {key: known.find(frame[key]) for key, known in ids.items()}
    for key, idx in owners.items():
        if len(idx) and (idx == UNKNOWN).all():
            raise DataError(
                f"No {key} of the attribute {frame.columns[-1]!r} is in the training data. Its ids look like "
                f"{first_few(frame[key].unique()[:3].tolist())}, and those in training like "
                f"{first_few(ids[key].values[:3].tolist())}."
            )
    rows = np.flatnonzero(np.all([idx != UNKNOWN for idx in owners.values()], axis=0))
    if len(owners) == 2 and len(rows):
        rows = rows[train.positives[owners["user_id"][rows], owners["item_id"][rows]] > 0]
    return {key: idx[rows] for key, idx in owners.items()}, frame.iloc[rows, -1]
