"""The usual names of an export's columns, and how names are compared."""

import re
import unicodedata
from collections.abc import Sequence

# All patterns match a name in lower case, without spaces or punctuation between its words.
NOUNS = {
    "user": "user|customer|cust|client|member|visitor|account|shopper|buyer|consumer|subscriber|reviewer|reader|viewer"
    "|listener|player|student|learner|person|profile|uid",
    "item": "item|product|prod|sku|article|stockcode|asin|isbn|upc|ean|movie|film|video|book|song|track|game|anime"
    "|content|course|recipe|listing|business|hotel|iid",
}
ID = "id|uuid|guid|no|nr|num|number|code|key|idx|sku"
TITLE = f"title|description|({NOUNS['item']})(name|title)"
LAST_RESORT = {
    "user": f"(session|cookie|device|userpseudo)id|session|email(address)?|({NOUNS['user']})(name|email)",
    "item": f"(?!description)({TITLE})|(artist|album|page|post)(id)?|url|lineitemsku",
}
RATING = "(user|customer|review|star|book|movie)?(ratings?|stars)|(review)?score|overall"
ACTION = (
    "(is|was|has|did)?(click|like|purchase|buy|bought|ordered|view|watch|play|listen|read|convert|conversion|engage"
    "|interact|interaction|favou?rite|save|select|recommend|relevant|relevance|positive|label|target|feedback|response)"
    "(e?d)?(flag)?"
)
AMOUNT = "quantity|qty|units|weight|count|(click|view|play|listen|purchase|order|like)(s|count)"
#: Flags that describe the circumstances of a row, and say nothing of liking.
CIRCUMSTANCE = "mobile|desktop|weekend|holiday|gift|promo|discount|coupon|sale|stock|member|premium|verified|reorder|^$"
_EVENT = "event|order|purchased?|transaction|invoice|sale|review|rating|rated|click(ed)?|view(ed)?|visit|interaction"
#: From the surest name to the least sure.
TIMES = (
    f"({_EVENT}|unix)?(timestamp|datetime|ts|epoch)(utc|ms|s)?|unix(review)?time",
    f"({_EVENT}|created?)?(date|time)(utc)?|({_EVENT}|ordered|watched|played)(at|on)",
    "created(at|on)?",
)
#: What may follow a name, as in "Rating (1-5)", "Clicked?" and "rating:float". Not a unit: "Time (s)" is a duration.
_REMARK = re.compile(r"(\((.*\d.*|utc|gmt|local|y/n|yes/no)\)|:token|:float|[?*:])$")


def name_key(name: str) -> str:
    return re.sub(r"[\s_.#\-\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


def matching(pattern: str, names: Sequence[str]) -> list[int]:
    """The places of the names that fit one of the patterns above."""
    return [place for place, name in enumerate(names) if re.fullmatch(pattern, _REMARK.sub("", name_key(name)))]


def named(given: str, names: Sequence[str]) -> list[int]:
    """The places of the name that the caller gave: spelled exactly so or, failing that, alike."""
    exact = [place for place, name in enumerate(names) if name == given]
    return exact or [place for place, name in enumerate(names) if name_key(name) == name_key(given) != ""]
