"""The page's other tables. A new one is a line in STUDIES, and its two comments on the page."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from tools.blocks import Cells


class Study(NamedTuple):
    folders: tuple[str, ...]  # the published sets that it needs
    table: Callable[[Path], Iterable[Cells]]  # from the folder of all sets, with the heading first


STUDIES: dict[str, Study] = {}
