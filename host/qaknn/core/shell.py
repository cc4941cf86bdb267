"""Paths and names in the commands that messages suggest, which users paste into a shell."""

import re
import shlex
import sys
from pathlib import Path


def quoted(word: Path | str) -> str:
    """Double quotes, since sh, cmd and PowerShell all take them, and only where they are needed."""
    text = str(word)
    # sh acts on these even between double quotes.
    if sys.platform != "win32" and re.search(r'["$`!\\]', text):
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w./\\:=+-]+", text) else f'"{text}"'
