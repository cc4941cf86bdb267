"""What the text of one cell means."""

import math
import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from qaknn.scans import Floor

FORMULA_STARTS = ("=", "+", "-", "@")

_BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "not heard"}
_MINUS_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-"))
_INVISIBLE = str.maketrans(dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\x1a"))
_NUMBER = re.compile(r"'?([+-]?) ?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?) ?([a-z]*)", re.ASCII)
_BSSID = re.compile(
    r"[0-9a-f]{1,2}([:. _-])(?:[0-9a-f]{1,2}\1){4}[0-9a-f]{1,2}"
    r"|(?:0x)?[0-9a-f]{12}|[0-9a-f]{4}([.-])[0-9a-f]{4}\2[0-9a-f]{4}|[0-9a-f]{6}-[0-9a-f]{6}"
)


@lru_cache(maxsize=16384)
def tidy(cell: str) -> str:
    """The cell without stray spacing, or the apostrophe that keeps it text in a spreadsheet."""
    text = " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())
    guarded = text.startswith("'") and text.lstrip("'").startswith(FORMULA_STARTS)
    return text[1:] if guarded else text


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS).casefold()


def is_blank(text: str) -> bool:
    return _plain(text) in _BLANKS


@lru_cache(maxsize=4096)
def number(text: str, unit: str = "") -> float:
    """The number in a cell, which may end in `unit`. NaN if there is none."""
    match = _NUMBER.fullmatch(_plain(text))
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
    """Floors 1, 01 and 1.0 are one floor. Any other text is a floor's name."""
    if is_blank(text):
        return None
    value = number(text)
    return int(value) if value.is_integer() else text


def bssid(text: str) -> str | None:
    """Any spelling of a BSSID as aa:bb:cc:dd:ee:ff, or None if this is not one."""
    text = text.strip().lower()
    if not _BSSID.fullmatch(text):
        return None
    groups = re.split(r"[:. _-]", text.removeprefix("0x"))
    digits = "".join(group.zfill(2) for group in groups)
    return bytes.fromhex(digits).hex(":")


@lru_cache(maxsize=65536)
def name_key(name: str) -> str:
    """Two spellings of one name have the same key: "AP 1" and "ap1", or two forms of a BSSID."""
    return bssid(name) or re.sub(r"(?<=\D) | (?=\D)", "", _plain(name))
