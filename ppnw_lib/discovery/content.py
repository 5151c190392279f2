"""Items' titles and attributes as TF-IDF vectors."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ppnw_lib.data.ids import UNKNOWN
from ppnw_lib.data.interactions import Interactions, pair_matrix
from ppnw_lib.discovery.similarities import scaled
from ppnw_lib.errors import DataError
from ppnw_lib.unexpectedness.attributes import WithAttributes, load_attributes


def item_attributes(described: WithAttributes) -> list[pd.DataFrame]:
    """Frames of ``item_id`` and one attribute each. Of a built-in dataset's, those about users are passed over."""
    is_named = isinstance(described.attributes, str)
    frames = load_attributes(described.attributes) if isinstance(described.attributes, str) else described.attributes
    of_items = [frame for frame in frames if "user_id" not in frame]
    if not is_named and len(of_items) < len(frames):
        raise DataError("Only attributes of items can be used here. Leave out the frames that have a user_id.")
    return of_items


def item_words(data: Interactions, frames: list[pd.DataFrame]) -> csr_array:
    """Items by the words of their titles and the values of their attributes, in rows of length 1."""
    terms = [_words(pd.Series([] if data.titles is None else data.titles))]
    for frame in frames:
        values = frame.iloc[:, 1].set_axis(data.items.find(frame["item_id"])).astype("str")
        terms.append(_words(values) if values.name == "title" else f"{values.name}=" + values)
    known = pd.concat(terms).drop(UNKNOWN, errors="ignore")
    codes, distinct = pd.factorize(known)
    counts = pair_matrix(known.index.to_numpy(), codes, (data.n_items, len(distinct)))

    items_with = np.bincount(counts.indices, minlength=counts.shape[1])
    # A word of one item links it to no other.
    vectors = scaled(counts, columns=np.log(data.n_items / np.maximum(items_with, 1)) * (items_with > 1))
    vectors.eliminate_zeros()
    return scaled(vectors, 1 / np.sqrt(vectors.power(2).sum(1) + 1e-9))


def _words(titles: pd.Series) -> pd.Series:
    # As objects, since Arrow's patterns take only ASCII letters for words.
    return titles.astype(object).str.lower().str.findall(r"\w\w+").explode().dropna()
