"""Captures in zones from devices that say, with each scan that they push, where they are.

Nobody says when such a lesson is over. It ends when the device names another zone or none, is
lost, or has taught enough.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import InZone
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.layout_changes import zone_spelling
from qaknn.core.names import bssid, counted, name_key
from qaknn.core.scan import Scan
from qaknn.exchange.ap_matching import capture_columns
from qaknn.live.session import CaptureGone, CaptureSession, radio
from qaknn.store.site import Site

log = logging.getLogger(__name__)

# Learning that is left on goes on in other rooms, so a lesson has an end.
LESSON_S = 300.0
LESSON_SCANS = 100
MOST_SCANS_IN_A_ZONE = 300  # from one device, however often the server restarts
_LONGEST_GAP_S = 60.0  # a longer one is a pause

_APS_FOR_A_ZONE = 20  # the loudest there. Fainter ones come and go.
_LEAST_SHARE_HEARD = 0.3


@dataclass
class _Lesson:
    zone: str  # as the device calls it. The site may rename it meanwhile.
    scans_left: int
    seconds_left: float
    taught_at: float
    session: CaptureSession | None = None
    last_capture: Path | None = None
    adopted: set[str] = field(default_factory=set)  # by this session


class Lessons:
    """For one thread at a time."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._lessons: dict[str, _Lesson] = {}  # by WSTA
        self.finished = 0  # how many captures

    def learn(self, wsta: str, zone: str, scans: Sequence[Scan], now: float) -> bool:
        """Says whether the lesson took them. If so they are on disk, and if it cannot it raises."""
        lesson = self._lessons.get(wsta)
        if lesson is None or name_key(lesson.zone) != name_key(zone):
            self.end(wsta)
            lesson = _Lesson(zone, self._scans_left(wsta, zone), LESSON_S, now)
            self._lessons[wsta] = lesson
        lesson.seconds_left -= min(abs(now - lesson.taught_at), _LONGEST_GAP_S)
        lesson.taught_at = now
        is_open = lesson.scans_left > 0 and lesson.seconds_left >= 0
        if is_open and scans:
            taken = scans[: lesson.scans_left]
            try:
                self._store(wsta, lesson, taken)
            except CaptureGone:
                lesson.session = None
                self._store(wsta, lesson, taken)
            lesson.scans_left -= len(taken)
        if not (is_open and lesson.scans_left):
            self.pause(wsta)
        return is_open

    def pause(self, wsta: str) -> None:
        """Finish its capture. Should that fail, the scans are in use all the same."""
        lesson = self._lessons.get(wsta)
        if lesson and (session := lesson.session):
            with suppress(QaknnError, OSError):
                self._adopt(lesson, session, [])
                session.finish()
                count = counted(len(session.scans), "scan")
                log.warning("Learnt %s from %s of %s.", session.truth.name, count, wsta)
            lesson.last_capture = session.path
            lesson.session = None
            self.finished += 1

    def end(self, wsta: str) -> None:
        self.pause(wsta)
        self._lessons.pop(wsta, None)

    def close(self) -> None:
        for wsta in list(self._lessons):
            self.end(wsta)

    def _scans_left(self, wsta: str, zone: str) -> int:
        snapshot = self._site.snapshot()
        captures = snapshot.captures_by_zone.get(zone_spelling(snapshot.layout, zone), [])
        kept = sum(len(each) for each in captures if each.wsta == wsta)
        return min(max(MOST_SCANS_IN_A_ZONE - kept, 0), LESSON_SCANS)

    def _store(self, wsta: str, lesson: _Lesson, scans: Sequence[Scan]) -> None:
        session = lesson.session
        if session is None:
            snapshot = self._site.snapshot()
            earlier = (each.truth for each in snapshot.captures if each.path == lesson.last_capture)
            zone = next(earlier, InZone(zone_spelling(snapshot.layout, lesson.zone)))
            session = CaptureSession(self._site, zone, wsta, "learning")
            lesson.adopted = set()
        # The choice of APs improves with the scans. It is made again each time that they double.
        count = len(session.scans)
        if (count + len(scans)).bit_length() > count.bit_length() or _names_more(session, scans):
            self._adopt(lesson, session, scans)
        else:
            session.add(scans)
        lesson.session = session

    def _adopt(self, lesson: _Lesson, session: CaptureSession, new: Sequence[Scan]) -> None:
        """Write the whole capture, with the zone and the APs that it needs now."""
        with self._site.locked():
            session.take_in_edits()
            snapshot = self._site.snapshot()
            layout = snapshot.layout
            scans = [*session.scans, *map(session.keyed, new)]
            heard = set().union(*(scan.rssi_dbm for scan in scans))
            wanted = _aps_to_adopt(snapshot, scans)
            in_other_captures = {
                column.ap_id
                for capture in snapshot.captures
                if capture.path != session.path
                for column in capture.columns
            }
            unwanted = {
                ap
                for ap in lesson.adopted.intersection(layout.aps).difference(wanted)
                if layout.columns[ap].ap_id not in in_other_captures
            }
            added = [ap for ap in wanted if layout.ap_named(ap) not in layout.aps]
            # An AP with no BSSID was listened for only by a device that knows it by name.
            kept = [c.name for c in layout.columns.values() if c.bssid or c.ap_id in heard]
            aps = tuple(ap for ap in (*kept, *added) if ap not in unwanted)
            new_columns, ap_changes = capture_columns(layout, aps, {})
            columns = [layout.columns.get(ap, new_columns[ap]) for ap in aps]
            if heard.isdisjoint(map(radio, columns)):
                raise SiteError(
                    f"{session.wsta} hears none of the site's APs. "
                    "Add some that it does hear with `qaknn adopt SITE`."
                )
            changes: dict[str, Any] = {"aps": ap_changes | dict.fromkeys(unwanted)}
            if session.truth.name not in layout.zone_names():
                changes["zones"] = {session.truth.name: {}}
            session.rewrite(scans, columns, changes)
        lesson.adopted = lesson.adopted.union(added) - unwanted


def _names_more(session: CaptureSession, scans: Sequence[Scan]) -> bool:
    """Whether they hear an AP of the site that the capture has no column for."""
    lacking = set(map(radio, session.layout.columns.values())) - set(map(radio, session.columns))
    return any(not lacking.isdisjoint(session.keyed(scan).rssi_dbm) for scan in scans)


def _aps_to_adopt(snapshot: Snapshot, scans: Sequence[Scan]) -> list[str]:
    """None in a site whose APs were chosen: more would slow its boards, and outdate its map."""
    layout = snapshot.layout
    has_boards = any(wsta.board for wsta in layout.wstas.values())
    has_own_aps = any(ap.bssid and not ap.existing for ap in layout.aps.values())
    if has_own_aps or snapshot.survey.stays or (has_boards and layout.bssids):
        return []
    levels: dict[str, list[float]] = defaultdict(list)
    for scan in scans:
        for ap, dbm in scan.rssi_dbm.items():
            levels[ap].append(dbm)
    steady = [
        ap for ap in levels if bssid(ap) and len(levels[ap]) >= _LEAST_SHARE_HEARD * len(scans)
    ]
    loudest = sorted(steady, key=lambda ap: -fmean(levels[ap]))[:_APS_FOR_A_ZONE]
    retired = {ap.bssid for ap in layout.retired_aps.values()}
    return [ap for ap in loudest if ap not in retired]
