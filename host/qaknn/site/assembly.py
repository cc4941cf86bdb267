"""From a layout and its captures to the survey that methods are fitted on."""

import logging
from collections.abc import Sequence
from datetime import date

import numpy as np

from qaknn.site.captures import Capture
from qaknn.site.layout import Layout
from qaknn.site.survey import Place, Stay, Survey
from qaknn.tables.readings import listing
from qaknn.tables.writing import is_date

log = logging.getLogger(__name__)


def assemble(layout: Layout, captures: Sequence[Capture], test: bool = False) -> Survey:
    """The survey of the ordinary RPs, or of the test points, in the layout's order."""
    if strays := sorted({capture.rp for capture in captures} - layout.rps.keys()):
        log.warning("Captures of %s are not used: site.toml has no such RP.", listing(strays))
    by_rp: dict[str, list[Capture]] = {n: [] for n, rp in layout.rps.items() if rp.test == test}
    for capture in captures:
        by_rp.get(capture.rp, []).append(capture)
    aps = tuple(layout.aps) if test else _surveyed_aps(layout, by_rp)
    places: dict[tuple[object, ...], Place] = {}
    stays = []
    for name, rp_captures in by_rp.items():
        rp = layout.rps[name]
        for capture in rp_captures:
            place = places.setdefault((rp.x, rp.y, rp.floor), Place(name, rp.x, rp.y, rp.floor))
            stays.append(Stay(place, capture.scans.columns(aps), _day(capture)))
    xyz = [(layout.aps[ap].x, layout.aps[ap].y, layout.aps[ap].z) for ap in aps]
    positions = np.array(xyz, float).reshape(-1, 3)
    loss = (given.level_1m_dbm, given.exponent) if (given := layout.path_loss) else None
    return Survey(aps, positions, stays, layout.locating.window, layout.room.wsta_height_m, loss)


def _surveyed_aps(layout: Layout, by_rp: dict[str, list[Capture]]) -> tuple[str, ...]:
    """An AP put up after an RP was surveyed is not out of range there: nobody listened for it."""
    late: dict[str, list[str]] = {}
    for rp, captures in by_rp.items():
        if captures and all(capture.wsta for capture in captures):
            for ap in layout.aps.keys() - {ap for capture in captures for ap in capture.scans.aps}:
                late.setdefault(ap, []).append(rp)
    for ap, rps in late.items():
        log.warning("%s is not used until you survey %s again.", ap, listing(rps, 4))
    return tuple(ap for ap in layout.aps if ap not in late)


def _day(capture: Capture) -> str | None:
    start = float(capture.scans.times[0])
    return date.fromtimestamp(start).isoformat() if is_date(start) else None
