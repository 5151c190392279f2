"""The one place where lists are made, for every model.

A ``Request`` converts the caller's ids to indices and ``Filters``. ``blocks`` cuts the users into pieces that fit in
memory, and ``top_lists`` has a model score each piece and keeps its k best eligible items.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib._kernels.top_k import EMPTY, top_of_products, top_of_scores
from ppnw_lib.data.ids import UNKNOWN, Ids
from ppnw_lib.data.interactions import Interactions, pair_matrix
from ppnw_lib.errors import DataError, DataWarning, first_few

#: The most (user, item) cells scored at once. No step builds a larger users-by-items matrix.
BLOCK_CELLS = 2**22
# A history on this few items may well hold only new ones, without being a mismatch of ids.
_FEW_ITEMS = 4
# With fewer users, or fewer items for each place in a list, scoring a block is as quick as ``product_lists``.
_FEWEST_USERS, _ITEMS_A_PLACE = 16, 100
_NOT_FINITE = (
    "The model gave scores that are NaN or infinite, which cannot be ranked. "
    "If it was trained by gradient descent, lower the learning rate."
)


class Lists(NamedTuple):
    """Ranked lists, as indices. ``EMPTY`` pads a list that ran out of items."""

    users: np.ndarray
    #: (users, k), best first.
    items: np.ndarray
    scores: np.ndarray


class Filters(NamedTuple):
    """What some users may be given: the arguments of ``blocks``, in order. Each matrix has a row for each user."""

    hidden: csr_array
    candidates: csr_array | None = None
    held_out: csr_array | None = None
    allowed: np.ndarray | None = None

    def of_users(self, chosen: np.ndarray) -> "Filters":
        """The filters of the users that a mask marks, or at some positions."""
        if chosen.dtype == bool and chosen.all():
            return self
        hidden, candidates, held_out = (None if pairs is None else pairs[chosen] for pairs in self[:3])
        return Filters(hidden, candidates, held_out, self.allowed)


@dataclass(frozen=True)
class Request:
    """The users to serve, in the order asked for. Each matrix has a row for each, and a column for each known item."""

    ids: Ids
    items: Ids
    #: Each user's index in the training data, or ``UNKNOWN``.
    user_idx: np.ndarray
    #: Training rows and supplied ones together.
    seen: csr_array
    liked: csr_array
    #: Whose positives the supplied rows changed.
    has_new_rows: np.ndarray
    #: The supplied rows themselves, for models that use their times.
    history: Interactions | None = None

    @classmethod
    def of(
        cls,
        train: Interactions,
        users: ArrayLike | None,
        candidates: pd.DataFrame | None,
        history: pd.DataFrame | Interactions | None,
        *,
        welcome_unknown: bool,
    ) -> "Request":
        """Convert user ids to indices, and join each user's supplied rows to their training rows."""
        if candidates is not None:
            _check_candidates(candidates)
        history = None if history is None else _as_interactions(history, train)
        if users is None and candidates is not None:
            users = _encoded(candidates["user_id"])[0].values
        elif users is None and history is not None:
            users = history.users.values
        ids, user_idx = _identify(users, train.users)
        unknown = ids.values[user_idx == UNKNOWN]
        if len(unknown) and (welcome_unknown or history is not None):
            train.users.require_match(ids.values, "the request", may_all_be_new=True)
        if len(unknown) and not welcome_unknown:
            train.users.require(unknown if history is None else unknown[history.users.find(unknown) == UNKNOWN])

        seen = _rows_at(train.seen, user_idx)
        liked = seen if train.positives is train.seen else _rows_at(train.positives, user_idx)
        if history is None:
            return cls(ids, train.items, user_idx, seen, liked, np.zeros(len(ids), bool))

        rows = history.to_frame()
        supplied = _pairs(rows, ids, train.items, "history rows", may_all_be_new=history.n_items <= _FEW_ITEMS)
        # A supplied row is the later one, so it can take back a like.
        now_liked = liked - liked.multiply(supplied) + _pairs(rows[history.positive], ids, train.items)
        has_new_rows = np.diff((now_liked != liked).indptr) > 0
        return cls(ids, train.items, user_idx, seen.maximum(supplied), now_liked, has_new_rows, history)

    def filters(self, candidates: pd.DataFrame | None, allow: Any, block: Any, *, allow_seen: bool) -> Filters:
        """Convert the item filters of ``recommend`` to indices."""
        hidden = hidden_items(self.seen, allow_seen)
        own = None if candidates is None else _pairs(candidates, self.ids, self.items, "candidates")
        allowed = None
        if _is_pairs(allow):
            pairs = _pairs(allow, self.ids, self.items, "allowed items")
            own = pairs if own is None else own.minimum(pairs)
        elif allow is not None:
            allowed = _marks(allow, self.items, "allowed items")
        if _is_pairs(block):
            hidden = hidden.maximum(_pairs(block, self.ids, self.items, "blocked items", may_all_be_new=True))
        elif block is not None:
            unblocked = ~_marks(block, self.items, "blocked items", may_all_be_new=True)
            allowed = unblocked if allowed is None else allowed & unblocked
        return Filters(hidden, own, allowed=allowed)


@dataclass(frozen=True)
class Block:
    """Some users and their candidates, one row a user. The columns are in the order of item indices."""

    users: np.ndarray
    #: Each cell's item index, or None if the columns are the whole catalogue.
    items: np.ndarray | None
    #: False for seen and blocked items, and for padding.
    eligible: np.ndarray
    #: Test items. Only ``top`` reads this, to make them lose ties.
    _held_out: np.ndarray | None = None
    #: Supplied histories, users by items. ``users`` then names the most similar training user of each.
    history: csr_array | None = None

    def by_item(self, values: np.ndarray) -> np.ndarray:
        """Spread one value for each item over the cells."""
        return np.broadcast_to(values, self.eligible.shape) if self.items is None else values[self.items]

    def items_at(self, columns: np.ndarray) -> np.ndarray:
        """The item indices in the given columns of each row, keeping ``EMPTY``."""
        if self.items is None:
            return columns
        return np.where(columns == EMPTY, EMPTY, np.take_along_axis(self.items, columns, 1))

    def top(self, scores: np.ndarray, k: int) -> np.ndarray:
        """The columns of each row's k best eligible cells, best first, padded with ``EMPTY``.

        A tie goes against a held-out item, and otherwise to the earlier item.
        """
        if scores.shape != self.eligible.shape:
            raise ValueError(f"Expected scores of shape {self.eligible.shape}; the model gave {scores.shape}.")
        scores = np.ascontiguousarray(scores, dtype=np.float32 if scores.dtype == np.float32 else np.float64)
        held_out = np.zeros((0, 0), bool) if self._held_out is None else self._held_out
        columns = top_of_scores(scores, np.ascontiguousarray(self.eligible), held_out, k)
        if columns is None:
            raise ValueError(_NOT_FINITE)
        return columns

    def narrowed(self, columns: np.ndarray) -> "Block":
        """The block of only these columns of each row, in their order. ``EMPTY`` ones become padding."""
        held_out = None if self._held_out is None else np.take_along_axis(self._held_out, columns, 1)
        items = np.maximum(self.items_at(columns), 0)
        return replace(self, items=items, eligible=columns != EMPTY, _held_out=held_out)


def hidden_items(seen: csr_array, allow_seen: bool) -> csr_array:
    return csr_array(seen.shape, dtype=np.float32) if allow_seen else seen


def top_lists(
    users: np.ndarray, k: int, parts: Iterable[tuple[np.ndarray, Block]], score: Callable[[Block, int], np.ndarray]
) -> Lists:
    """The k best items of each of ``users``, from their ``blocks``."""
    items, scores = np.full((len(users), k), EMPTY, np.int32), np.zeros((len(users), k))
    for rows, block in parts:
        block_scores = np.asarray(score(block, k))
        columns = block.top(block_scores, k)
        items[rows], scores[rows] = block.items_at(columns), np.take_along_axis(block_scores, columns, 1)
    return Lists(users, items, scores)


def suits_products(filters: Filters, k: int) -> bool:
    """Whether ``product_lists`` can keep to these filters, and is quicker than blocks."""
    n_users, n_items = filters.hidden.shape
    is_plain = filters.candidates is None and filters.allowed is None
    return is_plain and n_users >= _FEWEST_USERS and n_items >= _ITEMS_A_PLACE * k


def product_lists(users: np.ndarray, k: int, queries: np.ndarray, items: np.ndarray, filters: Filters) -> Lists | None:
    """``top_lists`` for the scores ``queries @ items.T``, or None if some of them might not be finite."""
    # Under this bound every score is finite. Blocks check each score, and so deal with the rest.
    if not float(np.abs(queries).max()) * float(np.abs(items).max()) * items.shape[1] < 1e38:
        return None
    held_out = csr_array(filters.hidden.shape) if filters.held_out is None else filters.held_out
    columns, scores = top_of_products(queries, items, filters.hidden, held_out, k)
    return Lists(users, columns, np.where(columns == EMPTY, 0, scores).astype(float))


def require_finite(scores: np.ndarray) -> None:
    if not np.isfinite(scores).all():
        raise ValueError(_NOT_FINITE)


def row_slices(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows of the given width into runs of at most ``BLOCK_CELLS`` cells."""
    step = max(1, BLOCK_CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def blocks(
    users: np.ndarray,
    hidden: csr_array,
    candidates: csr_array | None = None,
    held_out: csr_array | None = None,
    allowed: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, Block]]:
    """Yield positions in ``users`` with their block. Each matrix has one row for each of ``users``.

    ``held_out`` marks the items that lose ties, and ``allowed`` the items that anyone may get.
    """
    if candidates is None:
        return _catalogue_blocks(users, hidden, held_out, allowed)
    if allowed is not None:
        candidates = candidates.multiply(allowed).tocsr()
    return _candidate_blocks(users, hidden, candidates, held_out)


def _catalogue_blocks(
    users: np.ndarray, hidden: csr_array, held_out: csr_array | None, allowed: np.ndarray | None
) -> Iterator[tuple[np.ndarray, Block]]:
    for rows in row_slices(len(users), hidden.shape[1]):
        losers = None if held_out is None else _marked(held_out, rows, True)
        eligible = _marked(hidden, rows, False)
        if allowed is not None:
            eligible &= allowed
        yield np.arange(len(users))[rows], Block(users[rows], None, eligible, losers)


def _candidate_blocks(
    users: np.ndarray, hidden: csr_array, candidates: csr_array, held_out: csr_array | None
) -> Iterator[tuple[np.ndarray, Block]]:
    # 1 for each candidate that is not hidden, and 2 if it is held out as well.
    candidates = (candidates > hidden).astype(np.int8)
    if held_out is not None:
        candidates = candidates + candidates.multiply(held_out)
    candidates.sort_indices()
    lengths = np.diff(candidates.indptr)
    # Longest first, so that one user with many candidates does not widen every block.
    waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(waiting):
        width = lengths[waiting[0]]
        similar = np.count_nonzero(2 * lengths[waiting] >= width)
        positions, waiting = np.split(waiting, [min(similar, max(1, BLOCK_CELLS // width))])
        eligible = np.arange(width) < lengths[positions, None]
        items, marks = np.zeros(eligible.shape, np.int32), np.zeros(eligible.shape, np.int8)
        chosen = candidates[positions]
        items[eligible], marks[eligible] = chosen.indices, chosen.data
        yield positions, Block(users[positions], items, eligible, marks > 1)


def _marked(pairs: csr_array, rows: slice, mark: bool) -> np.ndarray:
    """Some rows, dense, with ``mark`` at the pairs and its opposite elsewhere."""
    # From the raw arrays, because making a sparse matrix of a few rows takes longer than scoring them.
    bounds = pairs.indptr[rows.start : rows.stop + 1]
    entries = slice(bounds[0], bounds[-1])
    cells = np.full((len(bounds) - 1, pairs.shape[1]), not mark)
    owners = np.repeat(np.arange(len(cells)), np.diff(bounds))
    cells[owners, pairs.indices[entries]] = pairs.data[entries].astype(bool) == mark
    return cells


def listed_in(relevant: csr_array, items: np.ndarray) -> np.ndarray:
    """Mark the places of each user's list whose item is in that user's row of ``relevant``."""
    is_filled, rows = items != EMPTY, np.repeat(np.arange(len(items)), items.shape[1])
    return is_filled & (relevant[rows, (items * is_filled).ravel()].reshape(items.shape) > 0)


def _is_pairs(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) and {"user_id", "item_id"} <= set(value.columns)


def score_like_columns(frame: pd.DataFrame) -> list[str]:
    """The columns, besides the ids and times, that hold differing numbers and so may be meant to order the rows."""
    others = frame.drop(columns=["user_id", "item_id", "timestamp"], errors="ignore")
    numbers = (
        (name, pd.to_numeric(column.dropna(), errors="coerce"))
        for name, column in others.items()
        if column.dtype.kind not in "bmM"
    )
    return [str(name) for name, values in numbers if values.notna().all() and values.nunique() > 1]


def _check_candidates(candidates: pd.DataFrame) -> None:
    if not _is_pairs(candidates):
        raise DataError("candidates must be a frame with the columns user_id and item_id.")
    # Ratings come with the rows of a test set, and nobody expects those to order a list.
    if unused := [name for name in score_like_columns(candidates) if name != "rating"]:
        raise DataError(
            f"candidates has numbers in {first_few(unused)}, but a model orders candidates by its own scores alone. "
            'Pass candidates[["user_id", "item_id"]], or wrap your scores in a Recommender.'
        )


def _as_interactions(history: Any, train: Interactions) -> Interactions:
    """The history, with its likes decided as the training data's were."""
    if hasattr(history, "__arrow_c_stream__"):  # A pandas, polars or Arrow table.
        return train.read_alike(history) if len(history) else train.take(np.arange(0))
    if not isinstance(history, Interactions):
        raise DataError("history must be Interactions, or a frame with the columns user_id and item_id.")
    if train.min_rating is None or history.min_rating is not None or history.rating is None:
        return history
    liked = history.positive & (history.rating >= train.min_rating)
    return replace(history, positive=liked, min_rating=train.min_rating)


def _identify(users: ArrayLike | None, trained: Ids) -> tuple[Ids, np.ndarray]:
    """The distinct users in the order given, by default all, and their indices in the training data.

    The ids have the training data's type, or are text if a new one is not of that type.
    """
    users = list(users) if isinstance(users, Iterator) else users
    found = np.arange(len(trained)) if users is None else pd.unique(trained.find(users))
    if (found != UNKNOWN).all():
        return Ids(trained.values[found], "user"), found
    ids, codes = _encoded(users)
    are_integers = ids.values.dtype != object and trained.values.dtype != object
    values = (ids.values if are_integers else ids.text.to_numpy(object))[pd.unique(codes)]
    return Ids(values, "user"), trained.find(values)


def _encoded(users: Any) -> tuple[Ids, np.ndarray]:
    ids, codes = Ids.encode(users, "user")
    if (codes == UNKNOWN).any():
        raise DataError("Unknown user ids: some are blank.")
    return ids, codes


def _rows_at(pairs: csr_array, user_idx: np.ndarray) -> csr_array:
    """``pairs[user_idx]``, with an empty row for each ``UNKNOWN``."""
    known = user_idx != UNKNOWN
    if len(user_idx) == 1 and known[0]:
        # SciPy's indexing takes as long as scoring one user.
        bounds = pairs.indptr[user_idx[0] : user_idx[0] + 2]
        own = slice(*bounds)
        return csr_array((pairs.data[own].copy(), pairs.indices[own].copy(), bounds - bounds[0]), (1, pairs.shape[1]))
    rows = pairs[user_idx[known]]
    starts = rows.indptr[np.append(0, known.cumsum())]
    return csr_array((rows.data, rows.indices, starts), shape=(len(user_idx), pairs.shape[1]))


def _pairs(
    frame: pd.DataFrame, users: Ids, items: Ids, what: str | None = None, *, may_all_be_new: bool = False
) -> csr_array:
    """A frame's pairs as a matrix. Rows about other users are left out."""
    rows, columns = users.find(frame["user_id"]), _known_items(frame["item_id"], items, what, may_all_be_new)
    if what and (rows == UNKNOWN).any():
        users.require_match(frame["user_id"], f"the {what}", may_all_be_new=True)
    kept = (rows != UNKNOWN) & (columns != UNKNOWN)
    return pair_matrix(rows[kept], columns[kept], (len(users), len(items)))


def _marks(item_ids: Any, items: Ids, what: str, *, may_all_be_new: bool = False) -> np.ndarray:
    """Item ids as a mask over the catalogue."""
    if isinstance(item_ids, pd.DataFrame) and list(item_ids.columns) == ["item_id"]:
        item_ids = item_ids["item_id"]
    if isinstance(item_ids, pd.DataFrame | Mapping):
        raise DataError(f"Give the {what} as item ids, or as a frame with the columns user_id and item_id.")
    return np.isin(np.arange(len(items)), _known_items(item_ids, items, what, may_all_be_new))


def _known_items(item_ids: ArrayLike, items: Ids, what: str | None, may_all_be_new: bool) -> np.ndarray:
    """The items' indices. If ``what`` names them, some unknown ones are a warning and a mismatch is an error."""
    given, codes = Ids.encode(item_ids, "item")
    found = items.find(given.values)
    if what and (found == UNKNOWN).any():
        items.require_match(given.values, f"the {what}", may_all_be_new=may_all_be_new)
        unknown = first_few(given.values[found == UNKNOWN].tolist())
        warnings.warn(f"Left out {what} that are absent from the training data: {unknown}.", DataWarning, stacklevel=5)
    return np.append(found, UNKNOWN)[codes]
