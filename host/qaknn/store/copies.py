"""Telling a capture from the copies that a sync tool or a file manager makes of it."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from qaknn.core.capture import Capture
from qaknn.store.captures import path_in_state

# What `new_stem` put in a file's name, or in an import's folder with the file's number there.
# Whatever a copy is called, it has that in its path too.
_ORIGIN = re.compile(
    r"(\d{8}-\d{6}-\d{6})-"
    r"(?:import-(\w{4})[^/\\]*[/\\][^/\\]*?(\d{5})-|([\w-]*?-[0-9a-f]{4}))[^/\\]*$"
)


def copies_among(captures: Sequence[Capture], dropped: Iterable[os.DirEntry[str]]) -> list[Path]:
    """All but the fullest of each capture's files, and those whose original has been dropped."""
    by_origin: dict[object, list[Capture]] = {}
    for capture in captures:
        by_origin.setdefault(_origin(str(capture.path)), []).append(capture)
    named_by_hand = by_origin.pop(None, [])
    copies = []
    for entry in dropped:
        for capture in by_origin.get(_origin(entry.path), ()):
            if _length(capture.path) > _length(Path(entry)):
                copies.append(capture.path)
    for group in by_origin.values():
        if len(group) > 1:
            copies += [capture.path for capture in sorted(group, key=_preference)[1:]]
    if named_by_hand:
        seen = {_content(capture) for group in by_origin.values() for capture in group}
        for capture in sorted(named_by_hand, key=_preference):
            if _content(capture) in seen:
                copies.append(capture.path)
            seen.add(_content(capture))
    return sorted(set(copies))


@lru_cache(maxsize=65536)
def _origin(path: str) -> object:
    found = _ORIGIN.search(path)
    return found.groups() if found else None


def _preference(capture: Capture) -> tuple[float, int]:
    is_whole = capture.state in ("finished", "to-redo")
    return -(float("inf") if is_whole else len(capture)), _length(capture.path)


def _length(path: Path) -> int:
    """Of its name and its import's folder. A copy has a longer one."""
    folder = path.parent.name if "-import-" in path.parent.name else ""
    return len(folder + path_in_state(path, "finished").name)


def _content(capture: Capture) -> object:
    return repr(capture.truth), capture.wsta, capture.times.tobytes(), capture.rssi_dbm.tobytes()
