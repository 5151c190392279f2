"""Lists that some other system made, in the form that the metrics take."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import hstack

from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.interactions import pair_matrix
from ppnw_lib.errors import DataError, first_few
from ppnw_lib.evaluation.protocols import Protocol
from ppnw_lib.recommending.ranking import EMPTY


def served_lists(served: pd.DataFrame, protocol: Protocol) -> tuple[np.ndarray, Protocol]:
    """Each test user's item indices from a frame of ``user_id`` and ``item_id``, and the protocol to measure them by.

    A list is ordered by ``rank``, or else by falling ``score``, or else by row; ties go against test items.
    It is measured as it was served: a seen or repeated item wastes its place, and a test user without a list
    counts as a miss. An item absent from training joins the catalogue as a tail item with one user.
    """
    if protocol.sampled_negatives is not None:
        raise ValueError("Served lists cannot be ranked among sampled negatives. Leave sampled_negatives out.")
    if not {"user_id", "item_id"} <= set(served.columns):
        raise DataError(f"Served lists need the columns user_id and item_id; the frame has {list(served.columns)}.")
    train = protocol.split.train
    rows = pd.Index(protocol.users).get_indexer(train.users.find(served["user_id"]))
    if (rows == UNKNOWN).all():
        examples = first_few(train.users.values[protocol.users[:3]].tolist())
        raise DataError(f"None of the served lists is for a test user. Their ids look like {examples}.")
    served, rows = served[rows != UNKNOWN], rows[rows != UNKNOWN]

    items = train.items.find(served["item_id"])
    absent = items == UNKNOWN
    new_ids, new_idx = Ids.encode(served["item_id"][absent], "item")
    if (new_idx == UNKNOWN).any():
        raise DataError("Some rows of the served lists have no item_id. Drop those rows.")
    items[absent] = train.n_items + new_idx
    protocol = _with_items(protocol, new_ids)

    entries = pd.DataFrame({"row": rows, "item": items, "order": _order(served), "hit": protocol.relevant[rows, items]})
    entries = entries.sort_values(["row", "order", "hit"])
    entries["place"] = entries.groupby("row").cumcount()
    entries = entries[entries["place"] < protocol.k].drop_duplicates(["row", "item"])
    lists = np.full((len(protocol.users), entries["place"].max() + 1), EMPTY, np.int32)
    lists[entries["row"], entries["place"]] = entries["item"]
    return lists, protocol


def _order(served: pd.DataFrame) -> np.ndarray:
    for column, sign in (("rank", 1), ("score", -1)):
        if column in served.columns:
            values = pd.to_numeric(served[column], errors="coerce").to_numpy(float, na_value=np.nan)
            if not np.isfinite(values).all():
                raise DataError(f"The {column} of the served lists must be a finite number in every row.")
            return sign * values
    return np.arange(len(served))


def _with_items(protocol: Protocol, new_ids: Ids) -> Protocol:
    """The protocol with more items at the end of its catalogue."""
    test, novelty, count = protocol.split.test, protocol.novelty, len(new_ids)
    rows = pd.Index(protocol.users).get_indexer(protocol.split.test_pairs()[0])
    columns = new_ids.find(test.items.values)[test.item_idx]
    found = test.positive & (rows != UNKNOWN) & (columns != UNKNOWN)
    wider = copy.copy(protocol)
    new_relevant = pair_matrix(rows[found], columns[found], (len(protocol.users), count))
    wider.relevant = hstack([protocol.relevant, new_relevant], format="csr")
    wider.novelty = replace(
        novelty,
        item=np.append(novelty.item, np.full(count, novelty.absent)),
        in_tail=np.append(novelty.in_tail, np.ones(count, bool)),
    )
    return wider
