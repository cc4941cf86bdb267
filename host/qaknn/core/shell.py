"""Paths in the commands that messages suggest, which users paste into a shell."""

import re
from pathlib import Path


def quoted(path: Path) -> str:
    """Double quotes, since sh, cmd and PowerShell all take them, and only where they are needed."""
    return f'"{path}"' if re.search(r"[\s'&();|<>]", str(path)) else str(path)
