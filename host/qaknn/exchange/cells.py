"""What the text of one cell means."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import Any

from qaknn.core.names import Floor, floor_named, plain
from qaknn.core.scan import WEAKEST_DBM

FORMULA_STARTS = ("=", "+", "-", "@")
NOT_ASKED = "not asked"  # in an AP's column, where an empty cell would mean not heard
LOUDEST_USUAL_DBM = -10

_BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "not heard"}
_LONGEST_BLANK = max(map(len, _BLANKS))
_INVISIBLE = str.maketrans(dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\x1a"))
_NUMBER = re.compile(r"'?([+-]?) ?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?) ?([a-z]*)", re.ASCII)
# Thousands marks that cannot be decimal ones: 1 250, 1'250, 1,250.5, 1.250,5 and 1,250,000.
_GROUPED = re.compile(
    r"-?[1-9]\d{0,2}(?:([ '’])\d{3}(?:\1\d{3})*|([.,])\d{3}(?:(?:\2\d{3})+|(?=(?!\2)[.,]\d)))(?!\d)"
)


@lru_cache(maxsize=16384)
def tidy(cell: str) -> str:
    """The cell without stray spacing, or the apostrophe that keeps it text in a spreadsheet."""
    text = " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())
    guarded = text.startswith("'") and text.lstrip("'").startswith(FORMULA_STARTS)
    return text[1:] if guarded else text


def is_blank(text: str) -> bool:
    return len(text) <= _LONGEST_BLANK and plain(text) in _BLANKS


def is_not_asked(text: str) -> bool:
    return len(text) == len(NOT_ASKED) and plain(text) == NOT_ASKED


@lru_cache(maxsize=4096)
def number(text: str, unit: str = "") -> float:
    """The number in a cell, which may end in `unit`. NaN if there is none."""
    text = plain(text)
    if grouped := _GROUPED.match(text):
        text = grouped[0].replace(grouped[1] or grouped[2], "") + text[grouped.end() :]
    match = _NUMBER.fullmatch(text)
    if not match or match[3] not in ("", unit):
        return math.nan
    value = float(match[1] + match[2].replace(",", "."))
    return value if math.isfinite(value) else math.nan


def is_level(value: Any) -> Any:
    """Whether a number, or each of an array, is like a level in dBm."""
    return (value >= WEAKEST_DBM) & (value <= LOUDEST_USUAL_DBM)


def floor(text: str) -> Floor:
    return None if is_blank(text) else floor_named(text)
