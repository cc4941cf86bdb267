"""A table, and its bytes as firmware/wsta/locator.py reads them. See docs/firmware.md."""

import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.core.zones import Zones

FORMAT = 1
MOST_APS = 32  # which keeps the board's sums within its small integers
MOST_SCANS = 30  # in a window, which the board holds on its heap
# A fix takes time in proportion to the spots and to their cells, of which each AP has one.
_MOST_SPOTS = 500
_MOST_CELLS = 8_000

_UNITS_PER_M = 10_000
_FARTHEST_M = 10_000  # from the origin. The ESP8266's floats still tell centimetres apart there.
_LEVEL_SPAN_DB = 64  # a byte of quarters
_COARSE = 2**10  # the step of the costs that are stored
_NEVER = 2**29  # a cost that no reading reaches


def most_spots(aps: int) -> int:
    return min(_MOST_SPOTS, _MOST_CELLS // aps)


@dataclass(frozen=True, kw_only=True)
class Spots:
    """What a window is compared with. The arrays have a row for each spot.

    The cost of a spot is own_cost + sum(heard_cost + precision * (level - level_dbm)^2), over
    the APs that are heard. Those three have a column for each AP.
    """

    xy: Array
    floors: Sequence[Floor]
    own_cost: Array
    level_dbm: Array
    precision: Array  # 1 / dB^2
    heard_cost: Array
    quartiles: Sequence[int]  # which gives each AP's level in a window, or 0 for the fenced mean
    scale: int  # of precisions, which are stored as whole numbers up to 255
    keep: int = 1  # so many of the cheapest spots make the fix
    halving_cost: float = 1.0  # this much more halves the weight of a spot
    step_m: float = 0.0  # between neighbouring spots
    wild_cost: float | None = None  # the most that one AP's level can cost
    offset_precision: float = 0.0  # of an offset that all APs share, or 0 to allow none
    offset_cost: float = 0.0
    thinning: str = ""  # what was given up to fit the board


@dataclass(frozen=True)
class EmbeddedTable:
    id: str
    method: str
    aps: tuple[str, ...]
    spots: int
    notes: tuple[str, ...]  # what the board lacks of the site
    content: bytes


def packed(spots: Spots, zones: Zones, bssids: Sequence[str], about: dict[str, object]) -> bytes:
    if np.abs(spots.xy).max() > _FARTHEST_M:
        raise MethodError(
            f"The site has coordinates beyond {_FARTHEST_M} m, which the board's numbers cannot "
            "hold to the centimetre. Import it again, with its origin at the building."
        )
    unit = 16 * spots.scale  # the board's cost of 1, as it squares quarters of a dB
    about = about | {
        "format": FORMAT,
        "aps": len(bssids),
        "spots": len(spots.xy),
        "keep": spots.keep,
        "step": round(spots.step_m * _UNITS_PER_M),
        "halving_cost": round(spots.halving_cost * unit),
        "wild_cost": round(spots.wild_cost * unit) if spots.wild_cost else _NEVER,
        "offset_precision": int(np.ceil(spots.offset_precision * spots.scale)),
        "offset_cost": round(spots.offset_cost * unit),
    }
    # Each AP's byte is centred on the levels that it has.
    middle_dbm = (spots.level_dbm.max(axis=0) + spots.level_dbm.min(axis=0)) / 2
    origins = _bytes(-middle_dbm - _LEVEL_SPAN_DB / 2)
    levels = _bytes(4 * (-spots.level_dbm - origins))
    precisions = _bytes(spots.precision * spots.scale)
    # What all spots have in common decides nothing.
    heard_costs = _bytes((spots.heard_cost - spots.heard_cost.min(axis=0)) * unit / _COARSE)
    own_costs = ((spots.own_cost - spots.own_cost.min()) * unit / _COARSE).round().clip(0, 0xFFFF)
    cells = np.stack([levels, precisions, heard_costs], axis=-1)

    floors = list(dict.fromkeys(spots.floors))
    labels: dict[tuple[Floor, str | None], int] = {}
    parts = [_line(about), bytes.fromhex("".join(bssids).replace(":", ""))]
    parts += [origins.tobytes(), bytes(spots.quartiles)]
    for (x, y), floor, own_cost, row in zip(spots.xy, spots.floors, own_costs, cells, strict=True):
        label = labels.setdefault((floor, zones.at(x, y, floor)), len(labels))
        place = round(x * _UNITS_PER_M), round(y * _UNITS_PER_M), floors.index(floor), label
        parts.append(struct.pack("<HiiHH", int(own_cost), *place) + row.tobytes())
    return b"".join([*parts, *map(_line, labels)])


def _bytes(values: Array) -> Array:
    return values.round().clip(0, 255).astype(np.uint8)


def _line(content: object) -> bytes:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
