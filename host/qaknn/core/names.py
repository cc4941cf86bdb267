"""Names of things: when two spellings mean the same, and how they are put in a sentence."""

import re
import shlex
import sys
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

Floor = int | str | None

_MINUS_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-"))
_CODE_PAGES = (
    *(f"cp{number}" for number in (866, 874, 932, 936, 949, 950, *range(1250, 1259))),
    *(f"iso8859-{number}" for number in (2, 4, 5, 6, 7, 8, 13)),
    "koi8-u",
)
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,9})(?:[.,]0*)?", re.ASCII)
_BSSID = re.compile(
    r"[0-9a-f]{1,2}([:. _-])(?:[0-9a-f]{1,2}\1){4}[0-9a-f]{1,2}"
    r"|(?:0x)?[0-9a-f]{12}|[0-9a-f]{4}([.-])[0-9a-f]{4}\2[0-9a-f]{4}|[0-9a-f]{6}-[0-9a-f]{6}"
)


def plain(text: str) -> str:
    """The text in lower case, without typographic variants."""
    return unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS).casefold()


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
    return bssid(name) or re.sub(r"(?<=\D) | (?=\D)", "", plain(name))


def as_meant(name: str, known: Collection[Floor]) -> str:
    """A short name in a code page is often misread, as Stue-ř for Stue-ø. Its bytes still match."""
    if name.isascii() or name in known:
        return name
    alike = [each for each in map(str, known) if _in_code_pages(each) & _in_code_pages(name)]
    return alike[0] if len(alike) == 1 else name


@lru_cache(maxsize=65536)
def _in_code_pages(name: str) -> frozenset[bytes]:
    spellings = set()
    for page in () if name.isascii() else _CODE_PAGES:
        with suppress(UnicodeEncodeError):
            spellings.add(name.encode(page))
    return frozenset(spellings)


def floor_named(spelling: object) -> Floor:
    """Floors 1, 01 and 1.0 are one floor. Any other text is a floor's name."""
    text = "" if spelling is None else str(spelling).strip()
    if number := _WHOLE_NUMBER.fullmatch(plain(text)):
        return int(number[1])
    return text or None


def listing(names: Collection[object], most: int = 12) -> str:
    shown = ", ".join(map(str, list(names)[:most]))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(word: Path | str) -> str:
    """Double quotes, since sh, cmd and PowerShell all take them, and only where they are needed."""
    text = str(word)
    # sh acts on these even between double quotes.
    if sys.platform != "win32" and re.search(r'["$`!\\]', text):
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w./\\:=+-]+", text) else f'"{text}"'
