"""Captures in zones from devices that say, with each scan that they push, where they are.

Nobody says when such a lesson is over. So its scans are held, and saved as one capture and one
step to undo when the device names another zone or none, falls silent, or has taught enough.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import Capture, InZone
from qaknn.core.errors import QaknnError
from qaknn.core.layout_changes import zone_spelling
from qaknn.core.names import bssid, counted, name_key
from qaknn.core.scan import Scan, Scans
from qaknn.exchange.ap_matching import capture_columns
from qaknn.live.hub import Hub
from qaknn.store.edits import Editor
from qaknn.store.site import Site

log = logging.getLogger(__name__)

# Learning that is left on goes on in other rooms, so a lesson has an end.
LESSON_S = 300.0
LESSON_SCANS = 100
MOST_SCANS_IN_A_ZONE = 300  # from one device, however often the server restarts
_LONGEST_GAP_S = 60.0  # a longer one is a pause, and says nothing of the device's pace
_FIRST_GAP_S = 30.0
_SHORTEST_SILENCE_S = 2.0
_LOOK_S = 0.5

_APS_FOR_A_ZONE = 20  # the loudest there. Fainter ones come and go.
_LEAST_SHARE_HEARD = 0.3


@dataclass(eq=False)
class _Lesson:
    wsta: str
    zone: str
    room_for: int  # more scans
    heard_at: float = field(default_factory=time.monotonic)
    gaps_s: list[float] = field(default_factory=list)
    unsaved: list[Scan] = field(default_factory=list)

    def add(self, scans: Sequence[Scan]) -> None:
        taken = scans[: self.room_for]
        self.unsaved += taken
        self.room_for -= len(taken)

    def note_report(self) -> None:
        now = time.monotonic()
        self.gaps_s.append(min(now - self.heard_at, _LONGEST_GAP_S))
        self.heard_at = now
        if sum(self.gaps_s) > LESSON_S:
            self.room_for = 0

    def is_due(self) -> bool:
        silence_s = max(3 * max(self.gaps_s, default=_FIRST_GAP_S), _SHORTEST_SILENCE_S)
        return not self.room_for or time.monotonic() - self.heard_at > silence_s


class Learner:
    """Use it in a `with` block, whose end saves what is held."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._lessons: dict[str, _Lesson] = {}  # by WSTA
        self._held: list[_Lesson] = []  # with unsaved scans
        self._failure: str | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        with self._lock:
            self._lessons.clear()
            self._save_due()

    def learn(self, wsta: str, zone: str, scans: Sequence[Scan]) -> bool:
        """Says whether the lesson still takes scans."""
        with self._lock:
            lesson = self._lessons.get(wsta)
            if lesson is None or name_key(lesson.zone) != name_key(zone):
                self._end(wsta)
                lesson = self._lessons[wsta] = _Lesson(wsta, zone, self._room_for(wsta, zone))
            elif lesson.room_for:
                lesson.note_report()
            is_open = lesson.room_for > 0
            if is_open and scans and not lesson.unsaved:
                self._held.append(lesson)
            lesson.add(scans)
            return is_open

    def end(self, wsta: str) -> None:
        """It has pushed a scan with no zone. That scan's fix may then use the lesson."""
        if wsta in self._lessons:
            with self._lock:
                self._end(wsta)

    def _end(self, wsta: str) -> None:
        if self._lessons.pop(wsta, None):
            self._save_due()

    def _room_for(self, wsta: str, zone: str) -> int:
        snapshot = self._hub.site.snapshot()
        captures = snapshot.captures_by_zone.get(zone_spelling(snapshot.layout, zone), [])
        kept = sum(len(each) for each in captures if each.wsta == wsta)
        return min(max(MOST_SCANS_IN_A_ZONE - kept, 0), LESSON_SCANS)

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_S):
            with self._lock:
                self._save_due()

    def _save_due(self) -> None:
        """What cannot be saved, as with a typo in site.toml, is held until it can."""
        for lesson in list(self._held):
            if lesson.is_due() or self._lessons.get(lesson.wsta) is not lesson:
                try:
                    news = _save(self._hub.site, lesson)
                except (QaknnError, OSError) as error:
                    if str(error) != self._failure:
                        log.warning("What %s has learnt is not saved yet: %s", lesson.wsta, error)
                    self._failure = str(error)
                    return
                log.warning("%s", news)
                self._failure = None
                self._held.remove(lesson)
                lesson.unsaved = []
                if not self._closed.is_set():
                    self._hub.refresh()


def _save(site: Site, lesson: _Lesson) -> str:
    """With the zone and the APs that it needs. Returns what to tell the user."""
    with site.locked():
        snapshot = site.snapshot()
        layout = snapshot.layout
        zone = zone_spelling(layout, lesson.zone)
        aps = (*layout.aps, *_aps_to_adopt(snapshot, lesson.unsaved))
        named = [
            replace(scan, rssi_dbm={layout.ap_named(ap): dbm for ap, dbm in scan.rssi_dbm.items()})
            for scan in lesson.unsaved
        ]
        heard = {ap for scan in named for ap in scan.rssi_dbm}
        if heard.isdisjoint(aps):
            return f"{lesson.wsta} heard none of the site's APs in {zone}, so nothing was learnt."
        # An AP with no BSSID was listened for only by a device that knows it by name.
        aps = tuple(ap for ap in aps if ap in heard or layout.aps[ap].bssid)
        columns, ap_changes = capture_columns(layout, aps, {})
        recorded = tuple(layout.columns.get(ap, columns[ap]) for ap in aps)
        table = Scans.of(named, aps)
        capture = Capture(InZone(zone), lesson.wsta, recorded, table.rssi_dbm, table.times)
        changes = {"aps": ap_changes}
        if zone not in layout.zone_names():
            changes["zones"] = {zone: {}}
        Editor(site).add_captures(f"learning {zone}", changes, [capture])
    return f"Learnt {zone} from {counted(len(table), 'scan')} of {lesson.wsta}."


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
    loudest = sorted(steady, key=lambda ap: -sum(levels[ap]) / len(levels[ap]))[:_APS_FOR_A_ZONE]
    retired = {ap.bssid for ap in layout.retired_aps.values()}
    return [ap for ap in loudest if layout.ap_named(ap) not in layout.aps and ap not in retired]
