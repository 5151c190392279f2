"""The user's own ids, and the 0-based indices that stand for them inside the library."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ppnw_lib.data.limits import require_within_limit
from ppnw_lib.errors import DataError, first_few

UNKNOWN = -1


class Ids:
    """Distinct ids, integers or strings, in the order of their indices.

    Lookup is by text form: 42 finds "42", and 7 never finds "007".

    >>> ids, codes = Ids.encode(["42", "007", "42", ""], "user")
    >>> codes, ids.find([42, 7])
    (array([ 0,  1,  0, -1], dtype=int32), array([ 0, -1], dtype=int32))
    """

    def __init__(self, values: np.ndarray, kind: str) -> None:
        self.values = values
        self.kind = kind

    @classmethod
    def encode(cls, column: ArrayLike, kind: str) -> tuple["Ids", np.ndarray]:
        """The ids in a column, and each row's index; a blank gets ``UNKNOWN``."""
        codes, distinct = _factorize(column, kind)
        text = _text(distinct)
        # Ordered by text alone, so that neither row order nor a file's id type changes any result.
        spelled = pd.DataFrame({"length": text.str.len(), "text": text})[text.str.strip() != ""]
        order = spelled.drop_duplicates("text").sort_values(["length", "text"]).index.to_numpy()
        ids = cls(distinct[order], kind)
        return ids, ids._find_distinct(distinct)[codes]

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def text(self) -> pd.Index:
        return _text(self.values)

    def find(self, ids: ArrayLike) -> np.ndarray:
        """The index of each id, ``UNKNOWN`` where there is none."""
        # For a few plain ids, as in one user's request, setting pandas up takes far longer than looking them up.
        few = ids.tolist() if isinstance(ids, np.ndarray) and ids.size <= 16 and ids.dtype.kind in "iuOU" else ids
        if isinstance(few, list | tuple) and len(few) <= 16 and all(type(one) in (int, str) for one in few):
            found = [self.text.get_loc(one) if one in self.text else UNKNOWN for one in map(str, few)]
            return np.array(found, np.int32)
        codes, distinct = _factorize(ids, self.kind)
        return self._find_distinct(distinct)[codes]

    def require(self, ids: ArrayLike) -> np.ndarray:
        """The index of each id; unknown ids are an error."""
        found = self.find(ids)
        if (found == UNKNOWN).any():
            unknown = _column(ids)[found == UNKNOWN].drop_duplicates().tolist()
            raise DataError(
                f"Unknown {self.kind} ids, absent from the training data: {first_few(unknown)}. "
                f"Known ids look like {first_few(self.values[:3].tolist())}."
            )
        return found

    def require_match(self, ids: ArrayLike, source: str, *, may_all_be_new: bool = False) -> None:
        """Refuse ids from another ``source`` if they are these ids respelled, or if none of them is among these.

        Some unknown ids are fine. Pass ``may_all_be_new`` where all may be, as with the users of a history.

        >>> Ids.encode(["0011", "0012"], "item")[0].require_match([11, 12], "the lists")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        ppnw_lib.errors.DataError: The item ids in the lists do not match the training data: '11' there is '0011' ...
        """
        if (self.find(ids) != UNKNOWN).all():
            return
        given = _text(_factorize(ids, self.kind)[1])
        found = self.text.get_indexer(given)
        unknown = given[found == UNKNOWN]
        if unknown.empty or not len(self):
            return
        problem = f"The {self.kind} ids in {source} do not match the training data"
        advice = "Spell them alike on both sides; with pandas, read ids with dtype=str."
        spellings, owners = self._spellings
        twins = np.append(owners, UNKNOWN)[spellings.get_indexer(_loosely_spelled(unknown))]
        # An id that comes beside its twin is another id. So may a few be: 85123a can be a new product beside 85123A.
        respelled = ~np.isin(twins, found)
        if respelled.mean() > 0.5 and respelled.sum() >= 0.05 * len(given):
            theirs, ours = unknown[respelled][0], self.text[twins[respelled][0]]
            raise DataError(f"{problem}: {theirs!r} there is {ours!r} in training. {advice}")
        if len(unknown) == len(given) and not may_all_be_new:
            raise DataError(
                f"{problem}: none is known. They look like {unknown[0]!r}, and those in training like "
                f"{self.text[0]!r}. Check the column. {advice}"
            )

    def union(self, other: "Ids") -> "Ids":
        """The ids of both. Integers become text if the other side's ids are text."""
        dtype = None if self.values.dtype == other.values.dtype else object
        return Ids.encode(np.concatenate([self.values, other.values], dtype=dtype), self.kind)[0]

    @cached_property
    def _spellings(self) -> tuple[pd.Index, np.ndarray]:
        """The distinct loose spellings, and for each the index of an id that has it."""
        spellings = _loosely_spelled(self.text)
        first = np.flatnonzero(~spellings.duplicated())
        return spellings[first], first

    def _find_distinct(self, distinct: np.ndarray) -> np.ndarray:
        # The extra last entry is where the code of a missing value, -1, lands.
        return np.append(self.text.get_indexer(_text(distinct)), UNKNOWN).astype(np.int32)


def blank_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Mark the cells that are missing or hold only spaces."""
    return pd.DataFrame({name: column.astype("str").str.strip().fillna("") == "" for name, column in frame.items()})


def _column(ids: Any) -> pd.Series:
    if hasattr(ids, "detach"):  # A torch tensor, whose elements would otherwise each be a tensor.
        ids = ids.tolist()
    if isinstance(ids, pd.Series | pd.Index | np.ndarray):
        return pd.Series(ids)
    # As objects, because one missing value would otherwise round long integers through floats.
    return pd.Series(list(ids) if pd.api.types.is_list_like(ids) else [ids], dtype=object)


def _factorize(column: ArrayLike, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Codes, and the distinct values as an array of integers or of strings."""
    try:
        codes, uniques = pd.factorize(_column(column))
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Each {kind} id must be one number or text ({error}).") from error
    require_within_limit(kind, len(uniques))
    distinct = np.asarray(uniques)
    if distinct.dtype.kind in "iu" or isinstance(uniques.dtype, pd.StringDtype):
        return codes, distinct
    plain = [_plain_id(value, kind) for value in (pd.Index(distinct) if distinct.dtype.kind == "M" else distinct)]
    if plain and all(type(value) is int and abs(value) < 2**63 for value in plain):
        return codes, np.array(plain, dtype=np.int64)
    return codes, np.array([str(value) for value in plain], dtype=object)


def _plain_id(value: Any, kind: str) -> Any:
    """Undo the conversion to floats that a blank cell forces on a column of integers."""
    exact_below = 2**24 if isinstance(value, np.float32) else 2**53
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if not isinstance(value, float):
        return value
    if abs(value) >= exact_below:
        raise DataError(
            f"The {kind} id {value!r} is a float too large to be exact, so different ids may have merged. "
            "Read the column as text or as integers."
        )
    return int(value) if value.is_integer() else value


def _text(values: np.ndarray) -> pd.Index:
    return pd.Index(values).astype("str")


def _loosely_spelled(text: pd.Index) -> pd.Index:
    """Ids without what is lost or gained between programs: case, outer spaces, leading zeros and a closing ``.0``."""
    return text.str.strip().str.lower().str.replace(r"^0*(\d+)(?:\.0+)?$", r"\1", regex=True)
