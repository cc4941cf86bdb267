"""The part of a site in which a WSTA is looked for."""

from collections.abc import Collection

from qaknn.core.layout import Layout
from qaknn.core.names import Floor
from qaknn.core.survey import Area, Outline, Place

_BEYOND_THE_APS_M = 0.5  # so that APs in a line still leave some floor


def area_of(layout: Layout, walked_floors: Collection[Floor] = ()) -> Area:
    """The RPs, the room and the zones. Where there are none, the space between the APs."""
    rps = [Place(name, rp.x, rp.y, rp.floor) for name, rp in layout.rps.items() if not rp.test]
    aps = [ap for ap in layout.aps.values() if ap.x is not None]
    zones = [zone for _, zone in layout.outlines()]
    floors = list(dict.fromkeys([*(rp.floor for rp in rps), *walked_floors]))
    if None not in floors:
        floors += [ap.floor for ap in aps] + [zone.floor for zone in zones]
        floors = [floor for floor in dict.fromkeys(floors) if floor is not None] or [None]

    outlines = []
    room = layout.room
    for floor in floors:
        drawn = [zone for zone in zones if floor is None or zone.floor in (None, floor)]
        outlines += [Outline(floor, tuple(zone.polygon)) for zone in drawn]
        if room.width_m and room.depth_m:
            outlines.append(_rectangle(floor, [0, room.width_m], [0, room.depth_m], 0))
        elif aps and not drawn and all(rp.floor != floor for rp in rps):
            xs = [ap.x or 0 for ap in aps]
            ys = [ap.y or 0 for ap in aps]
            outlines.append(_rectangle(floor, xs, ys, _BEYOND_THE_APS_M))
    return Area(tuple(rps), tuple(outlines))


def _rectangle(floor: Floor, xs: list[float], ys: list[float], margin_m: float) -> Outline:
    left = min(xs) - margin_m
    right = max(xs) + margin_m
    bottom = min(ys) - margin_m
    top = max(ys) + margin_m
    return Outline(floor, ((left, bottom), (right, bottom), (right, top), (left, top)))
