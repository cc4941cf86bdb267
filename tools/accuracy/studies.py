"""The page's other tables. A new one is a line in STUDIES, and its two comments on the page."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from tools.accuracy import (
    changed_aps,
    embedded,
    headings,
    paper,
    rooms,
    short_survey,
    unseen,
    zone_changes,
)
from tools.blocks import Cells


class Study(NamedTuple):
    folders: tuple[str, ...]  # the published sets that it needs
    table: Callable[[Path], Iterable[Cells]]  # from the folder of all sets, with the heading first


STUDIES = {
    "unseen": Study(unseen.FOLDERS, unseen.table),
    "paper": Study(("ferreira",), paper.table),
    "headings": Study(tuple(headings.SETS), headings.table),
    "rooms": Study(rooms.FOLDERS, rooms.table),
    "tag_rooms": Study(("tags",), rooms.table_of_tags),
    "embedded": Study(tuple(embedded.SETS), embedded.table),
    "short_survey": Study((), short_survey.table),
    "zone_changes": Study((), zone_changes.table),
    "changed_aps": Study((), changed_aps.table),
}
