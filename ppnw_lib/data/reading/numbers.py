"""Numbers and yes-or-no flags, as exports spell them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ppnw_lib.data.reading.options import Decimal
from ppnw_lib.data.wording import option, refuse_cells, without

# A spreadsheet writes its booleans in the language it runs in.
_YES = ["true", "yes", "y", "t", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"]
_NO = ["false", "no", "n", "f", "falsch", "faux", "falso", "onwaar"]
_YES += ["like", "liked", "thumbs up", "thumbs_up", "upvote"]
_NO += ["dislike", "disliked", "thumbs down", "thumbs_down", "downvote"]
#: What stands for "no value" in a column of numbers or times. In a column of ids, these are ids.
BLANKS = ["", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "0000-00-00", "0000-00-00 00:00:00"]
_SPELLING = {
    ".": r"[+-]?(\d+\.?\d*|\.\d+|[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?)(e[+-]?\d+)?",
    ",": r"[+-]?(\d+,?\d*|,\d+|[1-9]\d{0,2}([. ']\d{3})+(,\d*)?)(e[+-]?\d+)?",
}


def parse_numbers(column: pd.Series, decimal: Decimal) -> np.ndarray:
    """Floats, NaN where blank. Anything else that is not a finite number is an error."""
    numbers = to_numbers(column, decimal)
    advice = f"Correct it, choose another column with {option('rating')}, or pass {without('rating')}."
    refuse_cells(column, np.isinf(numbers), "but ratings and quantities must be numbers", advice)
    return numbers


def to_numbers(column: pd.Series, decimal: Decimal = None, *, ask: bool = True) -> np.ndarray:
    """Floats: NaN where a cell is blank, and infinity where it holds no number. Unasked, 1,250 is over a thousand.

    >>> to_numbers(pd.Series(["4,5", "1.200", "yes", "n/a", "good"])).tolist()
    [4.5, 1200.0, 1.0, nan, inf]
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    text = column.astype("str")
    if decimal != "," and (plain := cast(text, pa.float64())) is not None:
        return plain

    codes, distinct = pd.factorize(text)
    spelled = pd.Series(distinct).str.normalize("NFKC").str.strip().str.lower().str.replace("−", "-")
    fits = {mark: spelled.str.fullmatch(pattern).to_numpy() for mark, pattern in _SPELLING.items()}
    needed = [mark for mark, other in ((".", ","), (",", ".")) if (fits[mark] & ~fits[other]).any()]
    marks = decimal or "".join(needed)
    if len(marks) != 1 and ask:
        unclear = fits["."] & fits[","] & spelled.str.contains(",").to_numpy()
        advice = f"Give the decimal mark with {option('decimal')}."
        refuse_cells(column, np.append(unclear, False)[codes], "whose comma could mark decimals or thousands", advice)

    numbers = np.select([spelled.isin(BLANKS), spelled.isin(_YES), spelled.isin(_NO)], [np.nan, 1, 0], np.inf)
    # A column typed by several people has both 4.5 and 4,5. A cell that fits both marks takes the point, read last.
    for mark in marks if len(marks) == 1 else ",.":
        digits = spelled[fits[mark]].str.replace(rf"[^\de+\-{mark}]", "", regex=True).str.replace(",", ".")
        numbers[fits[mark]] = digits.astype(np.float64)
    # The extra last entry is where the code of a missing value, -1, lands.
    return np.append(numbers, np.nan)[codes]


def cast(text: pd.Series, kind: pa.DataType) -> np.ndarray | None:
    """The column as Arrow reads it, which is quick, or None unless every cell has the standard spelling."""
    strings = pa.array(text)
    try:
        strings[:100].cast(kind)  # A failing cast visits every row, so the usual failures are found here.
        return np.asarray(strings.cast(kind))
    except pa.ArrowInvalid:
        return None
