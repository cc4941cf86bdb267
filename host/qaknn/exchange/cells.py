"""What the text of one cell means."""

import math
import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from qaknn.core.names import Floor, floor_named, plain

FORMULA_STARTS = ("=", "+", "-", "@")
NOT_ASKED = "not asked"  # in an AP's column, where an empty cell would mean not heard

_BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "not heard"}
_INVISIBLE = str.maketrans(dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\x1a"))
_NUMBER = re.compile(r"'?([+-]?) ?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?) ?([a-z]*)", re.ASCII)


@lru_cache(maxsize=16384)
def tidy(cell: str) -> str:
    """The cell without stray spacing, or the apostrophe that keeps it text in a spreadsheet."""
    text = " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())
    guarded = text.startswith("'") and text.lstrip("'").startswith(FORMULA_STARTS)
    return text[1:] if guarded else text


def is_blank(text: str) -> bool:
    return plain(text) in _BLANKS


def is_not_asked(text: str) -> bool:
    return plain(text) == NOT_ASKED


@lru_cache(maxsize=4096)
def number(text: str, unit: str = "") -> float:
    """The number in a cell, which may end in `unit`. NaN if there is none."""
    match = _NUMBER.fullmatch(plain(text))
    if not match or match[3] not in ("", unit):
        return math.nan
    value = float(match[1] + match[2].replace(",", "."))
    return value if math.isfinite(value) else math.nan


def seconds(text: str) -> float:
    """Seconds, an ISO 8601 moment or a time of day, as seconds. NaN for anything else."""
    if not math.isnan(value := number(text, "s")):
        return value
    if clock := re.fullmatch(r"(\d{1,3}):(\d\d):(\d\d(?:[.,]\d+)?)", text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + number(clock[3])
    try:
        moment = datetime.fromisoformat(text.replace("/", "-").removesuffix(" UTC"))
    except ValueError:
        return math.nan
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 6)


def floor(text: str) -> Floor:
    return None if is_blank(text) else floor_named(text)
