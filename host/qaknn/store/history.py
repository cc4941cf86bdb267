"""The site's history, in one SQLite file. docs/history.md has the format."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from qaknn.core.errors import SiteError
from qaknn.core.history import Span, Visit
from qaknn.core.layout_changes import find
from qaknn.store.site import Site, as_site

HISTORY_FILE = "history.sqlite"
_FORMAT = 1
_BUSY_S = 5.0
_FOREVER_MS = 2**62

# Rows are many, so they hold small whole numbers: milliseconds, centimetres and ids.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS wstas (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS labels (id INTEGER PRIMARY KEY, zone TEXT, floor TEXT, status TEXT);
CREATE TABLE IF NOT EXISTS spans (
    wsta, start_ms, length_ms, label, x_cm, y_cm, radius_cm, PRIMARY KEY (wsta, start_ms)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS visits (
    wsta, start_ms, length_ms, label, PRIMARY KEY (wsta, start_ms)
) WITHOUT ROWID;
PRAGMA user_version = {_FORMAT};
"""
# A WSTA's rows do not overlap, so the first that can reach a period is the last to start before it.
_IN_PERIOD = """
SELECT * FROM {table} WHERE wsta = :wsta AND start_ms <= :end AND start_ms + length_ms >= :start
AND start_ms >= (
    SELECT coalesce(max(start_ms), :start) FROM {table} WHERE wsta = :wsta AND start_ms <= :start
) ORDER BY start_ms
"""


class History:
    """Any thread or process may use one, while a server writes to it."""

    def __init__(self, site: Site | str | Path) -> None:
        self.path = as_site(site).path / HISTORY_FILE

    def wstas(self) -> list[str]:
        with self._opened() as db:
            return list(_wsta_ids(db, None))

    def at(self, time: float, wsta: str | None = None) -> list[Span]:
        """Where each WSTA was then. One that was lost is left out."""
        return list({span.wsta: span for span in self._spans(time, time, wsta)}.values())

    def trail(
        self, start: float = -math.inf, end: float = math.inf, wsta: str | None = None
    ) -> list[Span]:
        """By WSTA and then by time, and cut to the period."""
        spans = self._spans(start, end, wsta)
        for span in spans:
            span.start = max(span.start, start)
            span.end = min(span.end, end)
        return spans

    def visits(
        self, start: float = -math.inf, end: float = math.inf, wsta: str | None = None
    ) -> list[Visit]:
        """In the same order, and cut in the same way."""
        visits: list[Visit] = []
        for name, began, ended, (zone, _, _), _ in self._rows("visits", start, end, wsta):
            last = visits[-1] if visits else None
            if last and (last.wsta, last.zone, last.end) == (name, zone, began):
                last.end = min(ended, end)  # its zone was renamed under it
            else:
                visits.append(Visit(name, zone, max(began, start), min(ended, end)))
        return visits

    def write(self, spans: Iterable[Span], visits: Iterable[Visit]) -> None:
        """Each takes the place of the one with its WSTA and start."""
        with self._opened(to_write=True) as db:
            wsta_id = cache(lambda name: _id(db, "wstas", name=name))

            @cache
            def label_id(zone: str | None, floor: object = None, status: str | None = None) -> int:
                return _id(db, "labels", zone=zone, floor=json.dumps(floor), status=status)

            span_rows = [
                (wsta_id(s.wsta), *_period_ms(s), label_id(s.zone, s.floor, s.status), *_cm(s))
                for s in spans
            ]
            visit_rows = [(wsta_id(v.wsta), *_period_ms(v), label_id(v.zone)) for v in visits]
            db.executemany("REPLACE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)", span_rows)
            db.executemany("REPLACE INTO visits VALUES (?, ?, ?, ?)", visit_rows)

    def _spans(self, start: float, end: float, wsta: str | None) -> list[Span]:
        spans = []
        for name, began, ended, label, rest in self._rows("spans", start, end, wsta):
            zone, floor, status = label
            x, y, radius_m = (None if cm is None else cm / 100 for cm in rest)
            spans.append(Span(name, began, ended, x, y, radius_m, floor, zone, status))
        return spans

    def _rows(self, table: str, start: float, end: float, wsta: str | None) -> Iterator[Any]:
        with self._opened() as db:
            labels = {
                label: (zone, json.loads(floor), status)
                for label, zone, floor, status in db.execute("SELECT * FROM labels")
            }
            for name, wsta_id in _wsta_ids(db, wsta).items():
                asked = {"wsta": wsta_id, "start": _ms(start), "end": _ms(end)}
                rows = db.execute(_IN_PERIOD.format(table=table), asked)
                for _, start_ms, length_ms, label, *rest in rows:
                    yield name, start_ms / 1000, (start_ms + length_ms) / 1000, labels[label], rest

    @contextmanager
    def _opened(self, to_write: bool = False) -> Iterator[sqlite3.Connection]:
        """For one transaction. A history that is not there reads as an empty one."""
        if to_write:
            self.path.touch(mode=0o600)  # SQLite gives its other files the same mode
        try:
            file = self.path if self.path.exists() else ":memory:"
            with closing(sqlite3.connect(file, timeout=_BUSY_S)) as db, db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > _FORMAT:
                    raise SiteError(f"{self.path} is from a later qaknn. Upgrade qaknn.")
                if not version:
                    db.executescript(_SCHEMA)
                db.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
                yield db
        except sqlite3.Error as error:
            raise SiteError(f"{self.path} cannot be used: {error}.") from None


def _wsta_ids(db: sqlite3.Connection, wsta: str | None) -> dict[str, int]:
    ids = dict(db.execute("SELECT name, id FROM wstas ORDER BY name"))
    return ids if wsta is None else {(name := find("WSTA", wsta, ids)): ids[name]}


def _id(db: sqlite3.Connection, table: str, **cells: object) -> int:
    """Of the row with these cells, which is added if there is none."""
    matches = " AND ".join(f"{column} IS :{column}" for column in cells)
    if found := db.execute(f"SELECT id FROM {table} WHERE {matches}", cells).fetchone():
        return int(found[0])
    values = ", ".join(f":{column}" for column in cells)
    added = db.execute(f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({values})", cells)
    return added.lastrowid or 0


def _ms(seconds: float) -> int:
    return round(min(max(1000 * seconds, -_FOREVER_MS), _FOREVER_MS))


def _period_ms(kept: Span | Visit) -> tuple[int, int]:
    return _ms(kept.start), _ms(kept.end) - _ms(kept.start)


def _cm(span: Span) -> list[int | None]:
    return [None if m is None else round(100 * m) for m in (span.x, span.y, span.radius_m)]
