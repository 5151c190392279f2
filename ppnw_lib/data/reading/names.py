"""The usual names of an export's columns, and how names are compared."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from ppnw_lib.data.reading.options import Options

# All patterns match a name in lower case, without spaces or punctuation between its words.
USER = (
    "user|customer|cust|client|member|visitor|account|shopper|buyer|consumer|subscriber|reviewer|reader|viewer"
    "|listener|player|student|learner|person|profile|uid"
)
ITEM = (
    "item|product|prod|sku|article|stockcode|asin|isbn|upc|ean|movie|film|video|book|song|track|game|anime"
    "|content|course|recipe|listing|business|hotel|iid"
)
ID = "id|uuid|guid|no|nr|num|number|code|key|idx|sku"
RATING = "(user|customer|review|star|book|movie)?(ratings?|stars)|(review)?score|overall"
ACTION = (
    "(is|was|has|did)?(click|like|purchase|buy|bought|ordered|view|watch|play|listen|read|convert|conversion|engage"
    "|interact|interaction|favou?rite|save|select|recommend|relevant|relevance|positive|label|target|feedback|response)"
    "(e?d)?(flag)?"
)
AMOUNT = (
    "(lineitem|item|product|order|sales?)?(quantity|qty)(ordered|sold|purchased)?|units|weight|count"
    "|(click|view|play|listen|purchase|order|like)(s|count)"
)
KIND = "(event|action|activity|interaction|behaviou?r|feedback)(type|name|kind)?|transaction(type|kind)"
#: Names that hold kinds of event in some exports, and something else in others.
MAYBE_KIND = "type|kind|verb|(order)?status"
#: Flags that mark a row as undone.
UNDONE = "(is|was)?(return|refund|cancell?|void)(ed)?(flag)?"
#: Flags that describe the circumstances of a row, and say nothing of liking.
CIRCUMSTANCE = (
    "mobile|desktop|weekend|holiday|gift|promo|discount|coupon|sale|stock|member|premium|verified|reorder|marketing"
    "|consent|tax|shipping|^$"
)
_EVENT = "event|order|purchased?|transaction|invoice|sale|review|rating|rated|click(ed)?|view(ed)?|visit|interaction"
DATE = f"({_EVENT}|created?)?(date|time)(utc)?|({_EVENT}|ordered|watched|played)(at|on)"
#: For each role, its names from the surest to the least sure.
USUAL = {
    "user": (
        f"({USER})({ID})?|id({USER})",
        f"(session|cookie|device|userpseudo|anonymous)id|session|email(address)?|({USER})(name|email)",
    ),
    "item": (
        f"(parent|master)?({ITEM})({ID})?|id({ITEM})",
        f"title|({ITEM})(name|title)|(artist|album|page|post)(id)?|url|lineitemsku",
    ),
    "rating": (f"{RATING}|{ACTION}|{AMOUNT}|{KIND}",),
    "timestamp": (
        f"({_EVENT}|unix)?(timestamp|datetime|ts|epoch)(utc|ms|s)?|unix(review)?time",
        DATE,
        "created(at|on)?",
    ),
    "title": (f"(lineitem|{ITEM})(name|title)", "title", f"({ITEM})?description"),
}
ID_ROLES = ("user", "item")
#: What may follow a name, as in "Rating (1-5)", "Clicked?" and "rating:float". Not a unit: "Time (s)" is a duration.
_REMARK = re.compile(r"(\((.*\d.*|utc|gmt|local|y/n|yes/no)\)|:token|:float|[?*:])$")


@lru_cache(4096)
def name_key(name: str) -> str:
    return re.sub(r"[\s_.#\-\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


def matching(pattern: str, names: Sequence[str]) -> list[int]:
    """The places of the names that fit one of the patterns above."""
    return [place for place, name in enumerate(names) if re.fullmatch(pattern, _REMARK.sub("", name_key(name)))]


def named(given: str, names: Sequence[str]) -> list[int]:
    """The places of the name that the caller gave: spelled exactly so or, failing that, alike."""
    exact = [place for place, name in enumerate(names) if name == given]
    return exact or [place for place, name in enumerate(names) if name_key(name) == name_key(given) != ""]


def candidates(role: str, names: Sequence[str], options: Options) -> list[list[int]]:
    """The places whose names fit a role, in groups from the surest to the least sure. No group is empty."""
    if (given := getattr(options, role)) is not None:
        return [found] if given and (found := named(given, names)) else []
    others = (getattr(options, other) for other in USUAL)
    taken = {place for other in others if other for place in named(other, names)}
    groups = [[place for place in matching(pattern, names) if place not in taken] for pattern in USUAL[role]]
    if role in ID_ROLES and len(groups[0]) > 1:
        # Beside "Product ID", "Product" is that thing's name and no rival.
        bare = matching(f"{USER}|{ITEM}", names)
        longer = " ".join(
            name_key(names[place]) for place in matching(f"({USER}|{ITEM})({ID})|id({USER}|{ITEM})", names)
        )
        groups[0] = [place for place in groups[0] if place not in bare or name_key(names[place]) not in longer]
    return [group for group in groups if group]


def surest(roles: Sequence[str], names: Sequence[str], options: Options) -> list[int]:
    """The places in the first group of each role's ``candidates``."""
    return [place for role in roles for group in candidates(role, names, options)[:1] for place in group]
