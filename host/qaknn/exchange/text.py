"""From a file to its text."""

import logging
import re
from pathlib import Path

from turbohtml.detect import detect

from qaknn.core.errors import TableError
from qaknn.core.limits import MAX_FILE_BYTES, MAX_NAME_LENGTH
from qaknn.core.names import listing

log = logging.getLogger(__name__)

_MOST_NAMES_SHOWN = 24


def check_file(path: Path) -> None:
    if not path.is_file():
        raise TableError(f"{path} is not a file. Check the name and the folder.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TableError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB. Split it up.")


def read_text(path: Path, shows_guess: bool = False) -> str:
    """Decoded as Firefox would, whose detector is made for text with few letters beyond ASCII.

    With `shows_guess`, which is not for secrets, a note has the names that rest on a guess.
    """
    check_file(path)
    data = path.read_bytes()
    encoding = detect(data)
    text = data.decode(encoding.codec or "utf-8").removeprefix("\ufeff")
    is_guess = not (text.isascii() or str(encoding.encoding).startswith("UTF"))
    if shows_guess and is_guess and "\0" not in text:
        _note_names(path, text)
    return text


def _note_names(path: Path, text: str) -> None:
    lines = (line for line in text.split("\n") if not line.isascii())
    cells = (cell.strip() for line in lines for cell in re.split(r'[,;\t|"]', line))
    names = dict.fromkeys(cell[:MAX_NAME_LENGTH] for cell in cells if not cell.isascii())
    shown = [name if name.isprintable() else repr(name) for name in names]
    log.warning(
        "%s is not UTF-8, so the letters of these are a guess: %s. If any is wrong, save the file "
        'as "CSV UTF-8" and use that instead, after `qaknn undo` if this was an import.',
        path.name,
        listing(shown, _MOST_NAMES_SHOWN),
    )
