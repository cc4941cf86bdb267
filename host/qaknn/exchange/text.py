"""From a file to its text."""

import locale
from pathlib import Path

import chardet

from qaknn.core.errors import TableError
from qaknn.core.limits import MAX_FILE_BYTES

# A few accented letters cannot tell thirty code pages apart, so only likely ones compete.
# On Windows the locale's is the one that this user's spreadsheet saves in.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251"]


def check_file(path: Path, max_bytes: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise TableError(f"{path} is not a file. Check the name and the folder.")
    if path.stat().st_size > max_bytes:
        raise TableError(f"{path} is over the limit of {max_bytes // 10**6} MB. Split it up.")


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    check_file(path, max_bytes)
    data = path.read_bytes()
    likely = [*_ENCODINGS, locale.getencoding()]
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=likely)["encoding"]
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeError:
        raise TableError(f"{path} is not text. Save it as CSV (UTF-8) or xlsx.") from None
