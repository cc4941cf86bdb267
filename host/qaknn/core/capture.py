"""A capture: the raw scans of one recording for the survey, and the truth about where it was."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from qaknn.core.names import Floor
from qaknn.core.scan import Array

# The scans of a capture are used in every state. Only a finished one completes its RP.
State = Literal["finished", "partial", "to-redo", "damaged"]


class Column(NamedTuple):
    """A radio that was listened for, and the AP that it was at the time.

    The id ties the column to an AP of the layout, through any rename and any change of board.
    """

    ap_id: str
    name: str
    bssid: str | None


@dataclass(frozen=True)
class AtRp:
    """The WSTA stood still here. The coordinates are the truth, and the name is a label."""

    name: str
    x: float | None  # None where a format 1 site no longer had the RP
    y: float | None
    floor: Floor = None


@dataclass(frozen=True, eq=False)
class AlongPath:
    """The WSTA was carried along. The name is a label, which the parts of one walk share."""

    name: str
    xy: Array  # of each scan
    floor: Floor = None


@dataclass(frozen=True)
class InZone:
    """The WSTA was somewhere in the zone of this name."""

    name: str


Truth = AtRp | AlongPath | InZone


@dataclass(frozen=True, eq=False)
class Capture:
    truth: Truth
    wsta: str  # empty if unknown
    columns: tuple[Column, ...]
    rssi_dbm: Array  # a row for each scan, with NaN where the column's radio was not heard
    times: Array  # NaN where unknown
    state: State = "finished"
    path: Path = Path()  # where it is stored, once it is

    def __len__(self) -> int:
        return len(self.rssi_dbm)

    @property
    def awaits_replacement(self) -> bool:
        return self.state in ("to-redo", "damaged")
