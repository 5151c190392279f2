"""Signs that ids are not what they seem. The summary points them out, and the ids are kept as given."""

import numpy as np

from ppnw_lib.data.ids import Ids
from ppnw_lib.data.wording import counted, option

_PLACEHOLDER = r"[(<\[]?(null|\\n|nan|none|#?n/a|undefined|unknown|not[ _]?set|guest|anonymous|deleted|-)[)>\]]?"
#: A user is dominant with this share of the rows, and this many times the rows of the median user.
_DOMINANT_SHARE, _DOMINANT_TIMES = 0.05, 10


def oddities(users: Ids, items: Ids, row_users: np.ndarray, pair_items: np.ndarray) -> list[str]:
    """A sentence for each sign, given the user of each row and the item of each pair."""
    lines = _damaged(users) + _damaged(items)
    rows = np.bincount(row_users)
    for user in np.argsort(-rows, kind="stable")[:3]:
        name, times = users.text[user], rows[user] / np.median(rows)
        has = f"User {name!r} has {rows[user] / len(row_users):.0%} of the rows"
        if name.strip("0.") in ("", "-1") and rows[user] == rows.max() and times >= 2:
            lines.append(f"{has}, and may be a placeholder for all guests.")
        elif rows[user] >= _DOMINANT_SHARE * len(row_users) and times >= _DOMINANT_TIMES:
            lines.append(f"{has}, {times:,.0f} times a typical user's, and may be a bot or a shared account.")
    if len(items) == len(pair_items) >= 20 and len(users) > 1:
        lines.append(f"No two users share an item. If the item column numbers the rows, choose {option('item')}.")
    return lines


def _damaged(ids: Ids) -> list[str]:
    if ids.values.dtype != object:
        return []
    signs = {
        "with spaces at an end": ids.text != ids.text.str.strip(),
        "that may stand for a missing value": ids.text.str.lower().str.fullmatch(_PLACEHOLDER),
        "that may be whole numbers written as decimals": ids.text.str.fullmatch(r"\d+\.0"),
        "that a spreadsheet seems to have rounded": ids.text.str.fullmatch(r"\d[.,]\d+[Ee]\+\d\d"),
    }
    return [
        f"Kept as given {counted(found.sum(), f'{ids.kind} id')} {sign}, such as {ids.values[found][0]!r}."
        for sign, found in signs.items()
        if found.any()
    ]
