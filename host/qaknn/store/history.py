"""The site's history: asking it, adding to it and forgetting."""

import json
import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from qaknn.core.errors import SiteError
from qaknn.core.history import Span, SpanOrVisit, Visit
from qaknn.core.history_edits import HistoryEdit, Label, edited_since
from qaknn.core.layout_changes import find
from qaknn.core.names import Floor, name_key
from qaknn.store.history_file import (
    HISTORY_FILE,
    Period,
    add,
    cut,
    gaps_in,
    opened,
    periods_of,
    read_edits,
    row_id,
    rows_in,
    rows_over,
)
from qaknn.store.site import Site, as_site

_FOREVER_MS = 2**62
_FORGOTTEN_MS = 86_400_000  # for so long a server may hold fixes that it has not written
_LAST_SPAN = "SELECT * FROM spans WHERE wsta = ? AND {} ORDER BY start_ms DESC LIMIT 1"
_HAS_A_PLACE = "(x_cm NOT NULL OR label IN (SELECT id FROM labels WHERE zone NOT NULL))"


class History:
    """Any thread or process may use one, while a server writes to it."""

    def __init__(self, site: Site | str | Path) -> None:
        self._site = as_site(site)
        self.path = self._site.path / HISTORY_FILE
        self._written_ids: dict[str, int] = {}  # for a forgotten WSTA has no name in the file

    def wstas(self) -> list[str]:
        with opened(self.path) as db:
            return list(_wsta_ids(db, None))

    def period(self, wsta: str | None = None) -> tuple[float, float] | None:
        """From the first moment that is kept to the last."""
        first = "SELECT * FROM spans WHERE wsta = ? ORDER BY start_ms LIMIT 1"
        with opened(self.path) as db:
            periods = periods_of(
                row
                for wsta_id in _wsta_ids(db, wsta).values()
                for query in (first, _LAST_SPAN.format("TRUE"))
                for row in db.execute(query, [wsta_id])
            )
        return (min(periods)[0] / 1000, max(end for _, end in periods) / 1000) if periods else None

    def last_moment(self, until: float) -> float | None:
        """The latest that is kept, of those up to that time."""
        query = _LAST_SPAN.format("start_ms <= ?")
        with opened(self.path) as db:
            ids = _wsta_ids(db, None).values()
            periods = periods_of(row for i in ids for row in db.execute(query, [i, 1000 * until]))
        return min(max(end for _, end in periods) / 1000, until) if periods else None

    def at(self, time: float, wsta: str | None = None) -> list[Span]:
        """Where each WSTA was then. One that was lost is left out."""
        return self._spans(time, time, wsta)

    def last_seen(self, wsta: str | None = None) -> list[Span]:
        """Each WSTA's last span with a position or a zone."""
        with opened(self.path) as db:
            labels = self._labels(db)
            return [
                labels[label].span(name, start_ms / 1000, (start_ms + length_ms) / 1000, cm)
                for name, wsta_id in _wsta_ids(db, wsta).items()
                for _, start_ms, length_ms, label, *cm in db.execute(
                    _LAST_SPAN.format(_HAS_A_PLACE), [wsta_id]
                )
            ]

    def trail(
        self, start: float = -math.inf, end: float = math.inf, wsta: str | None = None
    ) -> list[Span]:
        """By WSTA and then by time, and cut to the period."""
        return _cut_to(self._spans(start, end, wsta), start, end)

    def visits(
        self, start: float = -math.inf, end: float = math.inf, wsta: str | None = None
    ) -> list[Visit]:
        """In the same order, and cut in the same way."""
        visits: list[Visit] = []
        period = _ms(start, end)
        with opened(self.path) as db:
            zones = {label_id: label.zone or "" for label_id, label in self._labels(db).items()}
            for name, wsta_id in _wsta_ids(db, wsta).items():
                last = None  # a visit has several rows if the site was edited during it
                for _, start_ms, length_ms, label in rows_over(db, "visits", wsta_id, period):
                    began = start_ms / 1000
                    ended = (start_ms + length_ms) / 1000
                    if last and last.end == began and last.zone == zones[label]:
                        last.end = ended
                    else:
                        last = Visit(name, zones[label], began, ended)
                        visits.append(last)
        return _cut_to(visits, start, end)

    def edits(self) -> list[HistoryEdit]:
        return read_edits(self._site.path)

    def fill(self, spans: Iterable[Span], visits: Iterable[Visit]) -> int:
        """As `write`, unless the site keeps no history."""
        return self.write(spans, visits) if self._site.layout.history.days else 0

    def write(
        self,
        spans: Iterable[Span],
        visits: Iterable[Visit],
        edits: Sequence[HistoryEdit] | None = None,
    ) -> int:
        """Add the parts that fall in gaps. Gives the number of spans that had such a part.

        `edits` are those that a server had taken in when it made these. It may have made them
        before a `forget`, so what that covered is left out.
        """
        last_edit = max((edit.id for edit in (self.edits() if edits is None else edits)), default=0)
        spans = list(spans)
        floors = {(span.wsta, span.zone): span.floor for span in spans}
        if not self.path.exists():
            self._site.keep_out_of_git()
            self._written_ids = {}
        with opened(self.path, to_write=True) as db:
            forgotten = [] if edits is None else db.execute("SELECT * FROM forgotten").fetchall()
            _respell(db, {span.wsta for span in spans})
            ids = _wsta_ids(db, None)

            @cache
            def label_id(zone: str | None, floor: Floor, status: str = "") -> int:
                cells = {"zone": zone, "floor": json.dumps(floor), "status": status}
                return row_id(db, "labels", **cells, last_edit=last_edit)

            def put(table: str, kept: Span | Visit, *cells: int | None) -> bool:
                name = kept.wsta
                period = _ms(kept.start, kept.end)
                its_ids = None, ids.get(name), self._written_ids.get(name)
                taken: list[Period] = [row[1:3] for row in forgotten if row[0] in its_ids]
                for other in {"spans", table}:
                    taken += periods_of(rows_in(db, other, ids.get(name, 0), period))
                gaps = gaps_in(period, taken)
                for gap in gaps:
                    ids[name] = ids.get(name) or row_id(db, "wstas", name=name)
                    add(db, table, ids[name], gap, cells)
                return bool(gaps)

            for visit in visits:  # first, while the gaps between the spans are still there
                put("visits", visit, label_id(visit.zone, floors.get((visit.wsta, visit.zone))))
            new = [put("spans", s, label_id(s.zone, s.floor, s.status), *_cm(s)) for s in spans]
        self._written_ids |= ids
        return sum(new)

    def forget(
        self, wsta: str | None = None, start: float = -math.inf, end: float = math.inf
    ) -> int:
        """For good. Gives the number of spans that were deleted or shortened."""
        with opened(self.path, to_write=self.path.exists()) as db:
            ids = _wsta_ids(db, wsta).values()
            count = _cut_out(db, ids, _ms(start, end))
            now = time.time()
            record = None if wsta is None else min(ids), *_ms(start, min(end, now)), 1000 * now
            if start < min(end, now):
                db.execute("INSERT INTO forgotten VALUES (?, ?, ?, ?)", record)
            db.execute("DELETE FROM labels WHERE NOT EXISTS (SELECT * FROM wstas)")
            db.executescript("VACUUM")  # pages can hold stale copies of rows that were moved
            is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise SiteError(
                f"It is forgotten, but traces stay in {self.path} while another program is "
                "reading that. Close the program."
            )
        return count

    def prune(self, before: float) -> None:
        """Delete what is older, and give its space back. A writer waits for one WSTA at most."""
        for name in self.wstas():
            with opened(self.path, to_write=True) as db:
                if wsta_id := _wsta_ids(db, None).get(name):
                    _cut_out(db, [wsta_id], _ms(-math.inf, before))
        with opened(self.path, to_write=True) as db:
            stale = "DELETE FROM forgotten WHERE abs(asked_ms - ?) > ?"
            db.execute(stale, (1000 * time.time(), _FORGOTTEN_MS))
            db.executescript("PRAGMA incremental_vacuum")

    def _spans(self, start: float, end: float, wsta: str | None) -> list[Span]:
        with opened(self.path) as db:
            labels = self._labels(db)
            period = _ms(start, end)
            return [
                labels[label].span(name, start_ms / 1000, (start_ms + length_ms) / 1000, cm)
                for name, wsta_id in _wsta_ids(db, wsta).items()
                for _, start_ms, length_ms, label, *cm in rows_over(db, "spans", wsta_id, period)
            ]

    def _labels(self, db: sqlite3.Connection) -> dict[int, Label]:
        edits = self.edits()
        return {
            label_id: edited_since(Label(zone, json.loads(floor), status), last_edit, edits)
            for label_id, zone, floor, status, last_edit in db.execute("SELECT * FROM labels")
        }


def _wsta_ids(db: sqlite3.Connection, wsta: str | None) -> dict[str, int]:
    ids = dict(db.execute("SELECT name, id FROM wstas ORDER BY name"))
    return ids if wsta is None else {(name := find("WSTA", wsta, ids)): ids[name]}


def _respell(db: sqlite3.Connection, names: set[str]) -> None:
    """Phone and phone are one WSTA, which goes by its latest spelling."""
    kept = {name_key(name): name for name in _wsta_ids(db, None)}
    for name in names - set(kept.values()):
        if old := kept.get(name_key(name)):
            db.execute("UPDATE OR IGNORE wstas SET name = ? WHERE name = ?", (name, old))


def _cut_to(stays: list[SpanOrVisit], start: float, end: float) -> list[SpanOrVisit]:
    for stay in stays:
        if stay.start < start:
            stay.start = start
        if stay.end > end:
            stay.end = end
    return stays


def _cut_out(db: sqlite3.Connection, wsta_ids: Iterable[int], period: Period) -> int:
    """A WSTA's name goes with its last row."""
    count = 0
    unused = """DELETE FROM wstas WHERE id = :id AND NOT EXISTS (
        SELECT 1 FROM spans WHERE wsta = :id UNION ALL SELECT 1 FROM visits WHERE wsta = :id
    )"""
    for wsta_id in wsta_ids:
        count += cut(db, "spans", wsta_id, period)
        cut(db, "visits", wsta_id, period)
        db.execute(unused, {"id": wsta_id})
    return count


def _ms(start: float, end: float) -> Period:
    first, last = (round(min(max(1000 * s, -_FOREVER_MS), _FOREVER_MS)) for s in (start, end))
    return first, last


def _cm(span: Span) -> list[int | None]:
    return [None if m is None else round(100 * m) for m in (span.x, span.y, span.radius_m)]
