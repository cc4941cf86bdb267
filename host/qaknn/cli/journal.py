"""systemd's journal, which other accounts can read. So no token may be written to it."""

import os
from contextlib import suppress
from typing import TextIO

ERROR = 3  # as syslog numbers them
WARNING = 4

_VARIABLE = "JOURNAL_STREAM"


def is_journal(stream: TextIO) -> bool:
    """A desktop's terminal may inherit the variable, so the stream itself is compared."""
    with suppress(OSError, ValueError):
        status = os.fstat(stream.fileno())
        return os.environ.get(_VARIABLE) == f"{status.st_dev}:{status.st_ino}"
    return False


def may_reach_journal(stream: TextIO) -> bool:
    """A pipe counts too, as it may lead there."""
    return _VARIABLE in os.environ and not stream.isatty()


def at_priority(priority: int, text: str, stream: TextIO) -> str:
    """So that `journalctl -p warning` finds it."""
    return f"<{priority}>{' '.join(text.splitlines())}" if is_journal(stream) else text
