"""The history's files, and the rows in them. docs/files.md has the format."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from qaknn.core.errors import SiteError
from qaknn.core.history_edits import HistoryEdit

HISTORY_FILE = "history.sqlite"
EDITS_FILE = "history-edits.json"  # apart, so that it changes in one commit with site.toml

Period = tuple[int, int]  # in milliseconds since 1970

_FORMAT = 1
_BUSY_S = 5.0
_EDITS = TypeAdapter(list[HistoryEdit])

# Rows are many, so they hold small whole numbers: milliseconds, centimetres and ids.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS wstas (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS labels (id INTEGER PRIMARY KEY, zone, floor, status, last_edit);
CREATE TABLE IF NOT EXISTS spans (
    wsta, start_ms, length_ms, label, x_cm, y_cm, radius_cm, PRIMARY KEY (wsta, start_ms)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS visits (
    wsta, start_ms, length_ms, label, PRIMARY KEY (wsta, start_ms)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS forgotten (wsta, start_ms, end_ms, asked_ms);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""
# A WSTA's rows do not overlap, so the first that can reach a period is the last to start before it.
_IN_PERIOD = """
SELECT * FROM {table} WHERE wsta = :wsta AND start_ms <= :end AND start_ms + length_ms >= :start
AND start_ms >= (
    SELECT coalesce(max(start_ms), :start) FROM {table} WHERE wsta = :wsta AND start_ms <= :start
) AND {condition} ORDER BY start_ms
"""
_DOES_MORE_THAN_TOUCH = """(
    :start = :end OR length_ms = 0 OR (start_ms < :end AND start_ms + length_ms > :start)
)"""
_DAMAGED = "is damaged. Move it out of the site or delete it, and a new history begins."
_TROUBLES = {
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_ERROR: _DAMAGED,  # it lacks a table
    sqlite3.SQLITE_FULL: "is on a full disk. Make room there.",
    sqlite3.SQLITE_BUSY: "is being changed by another program. Let that finish.",
}
_UNUSABLE = "cannot be used: {}. Check that its disk has room, and that you may write there."


@contextmanager
def opened(path: Path, to_write: bool = False) -> Iterator[sqlite3.Connection]:
    """For one transaction. A history that is not there reads as an empty one."""
    try:
        with closing(_connect(path, to_write)) as db, db:
            db.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
            yield db
    except sqlite3.Error as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise SiteError(f"{path} {_TROUBLES.get(primary_code, _UNUSABLE.format(error))}") from None
    except OSError as error:
        raise SiteError(f"{path} {_UNUSABLE.format(error.strerror)}") from None


def _connect(path: Path, to_write: bool) -> sqlite3.Connection:
    if to_write and not path.exists():
        path.touch(mode=0o600)  # SQLite gives its other files the same mode
    elif to_write and (mode := path.stat().st_mode) & 0o077:
        with suppress(OSError):  # some disks have no modes
            path.chmod(mode & 0o700)
    uri = path.absolute().as_uri() if path.exists() else ":memory:"
    is_writable = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    if path.exists() and not is_writable and not Path(f"{path}-wal").exists():
        uri += "?immutable=1"  # or even reading would make a WAL, which nobody could then write
    db = sqlite3.connect(uri, timeout=_BUSY_S, uri=True)
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > _FORMAT:
            raise SiteError(f"{path} is from a later qaknn. Upgrade qaknn.")
        if not version:
            db.executescript(_SCHEMA)
        if to_write:
            db.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
    except BaseException:
        db.close()
        raise
    return db


def row_id(db: sqlite3.Connection, table: str, **cells: object) -> int:
    """Of the row with these cells, which is added if there is none."""
    matches = " AND ".join(f"{column} IS :{column}" for column in cells)
    if found := db.execute(f"SELECT id FROM {table} WHERE {matches}", cells).fetchone():
        return int(found[0])
    values = ", ".join(f":{column}" for column in cells)
    added = db.execute(f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({values})", cells)
    return added.lastrowid or 0


def rows_in(db: sqlite3.Connection, table: str, wsta: int, period: Period) -> list[Any]:
    return list(rows_over(db, table, wsta, period, "TRUE"))


def rows_over(
    db: sqlite3.Connection,
    table: str,
    wsta: int,
    period: Period,
    condition: str = _DOES_MORE_THAN_TOUCH,
) -> Iterator[Any]:
    """One at a time, since there may be millions."""
    asked = {"wsta": wsta, "start": period[0], "end": period[1]}
    return db.execute(_IN_PERIOD.format(table=table, condition=condition), asked)


def periods_of(rows: Iterable[Any]) -> list[Period]:
    return [(row[1], row[1] + row[2]) for row in rows]


def gaps_in(period: Period, taken: Iterable[Period]) -> list[Period]:
    """The parts of the period that nothing has taken. It may be a single moment."""
    start, end = period
    if start == end:
        return [] if any(first <= start < last for first, last in taken) else [period]
    gaps = []
    for first, last in sorted(taken):
        gaps.append((start, min(first, end)))
        start = max(start, last)
    return [(first, last) for first, last in [*gaps, (start, end)] if first < last]


def add(
    db: sqlite3.Connection, table: str, wsta: int, gap: Period, cells: tuple[int | None, ...]
) -> None:
    """If it only continues the row before it, that grows longer."""
    start, end = gap
    for before in rows_in(db, table, wsta, (start, start)):
        if before[3:] == cells:
            start = before[1]
    _put(db, table, (wsta, start, end - start, *cells))


def cut(db: sqlite3.Connection, table: str, wsta: int, period: Period) -> int:
    """Take the period out of a WSTA's rows. Gives how many were deleted or shortened."""
    start, end = period
    if start >= end:
        return 0
    before = [row for row in rows_in(db, table, wsta, (start, start)) if row[1] < start]
    before = [row for row in before if row[1] + row[2] > start]
    after = [row for row in rows_in(db, table, wsta, (end, end)) if row[1] < end < row[1] + row[2]]
    inside = "wsta = ? AND start_ms >= ? AND start_ms < ?"
    deleted = db.execute(f"DELETE FROM {table} WHERE {inside}", (wsta, start, end)).rowcount
    for _, start_ms, _, *cells in before:
        _put(db, table, (wsta, start_ms, start - start_ms, *cells))
    for _, start_ms, length_ms, *cells in after:
        _put(db, table, (wsta, end, start_ms + length_ms - end, *cells))
    return deleted + len(before)


def _put(db: sqlite3.Connection, table: str, row: tuple[Any, ...]) -> None:
    db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def read_edits(folder: Path) -> list[HistoryEdit]:
    path = folder / EDITS_FILE
    try:
        return _EDITS.validate_json(path.read_bytes())
    except FileNotFoundError:
        return []
    except ValueError:
        raise SiteError(
            f"{path} is damaged. Delete it, and the history shows names and places as they were "
            "at the time."
        ) from None


def edits_text(edits: list[HistoryEdit]) -> str:
    return _EDITS.dump_json(edits, indent=1, exclude_defaults=True).decode()
