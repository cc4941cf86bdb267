"""Captures on disk: a CSV file of raw scans for each, read by our own rules and no guesses.

    point,x,y,floor,time,wsta,AP1 [3fa9c1 5e:cf:7f:00:00:01],AP2 [77b0e2],end
    desk,0.5,0.5,,2026-12-02T10:00:00.150+00:00,wsta,-41,-60,
    desk,0.5,0.5,,2026-12-02T10:00:00.300+00:00,wsta,-42,,end

There is a column for each radio that was listened for, with its AP's id and its BSSID in brackets.
The word in the last cell shows that the file is whole. The first heading is `path` where each row
has its own position, and `zone` where the rows have none.
"""

import csv
import io
import math
import os
import re
import secrets
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np
from turbohtml.detect import detect

from qaknn.core.capture import AlongPath, AtRp, Capture, Column, InZone, State, Truth
from qaknn.core.errors import SiteError, TableError
from qaknn.core.names import floor_named
from qaknn.core.scan import Array, is_reading
from qaknn.exchange.cells import BOM, Cell, csv_text, tidy, time_cell
from qaknn.exchange.text import read_text

# What can be used of a file, and its damage if it has any.
LoadedCapture = tuple[Capture | None, str | None]

_TRUTH = ("point", "x", "y", "floor")
_LEADING = (*_TRUTH, "time", "wsta")
_KINDS = {AtRp: "point", AlongPath: "path", InZone: "zone"}
_END = "end"
_SUFFIXES: dict[State, str] = {"partial": ".partial.csv", "to-redo": ".redo.csv"}
_HEADING = re.compile(r"(.*) \[([0-9a-z]+)(?: ([0-9a-f:]{17}))?\]")
# A spreadsheet may have saved it again, with quotes or with the separator of its language.
_FIRST_HEADING = re.compile(r'"?\w+"?([,;\t])')


class NotACapture(SiteError):
    """A file among the captures is in some other form."""


def capture_files(folder: Path) -> list[Path]:
    return list(map(Path, capture_entries(folder)))


def capture_entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """In order of age. Hidden files are unfinished writes, and `~$` files a spreadsheet's locks."""
    for entry in sorted(os.scandir(folder) if folder.is_dir() else (), key=lambda e: e.name):
        if entry.name.startswith((".", "~$")):
            continue
        if entry.is_dir():
            yield from capture_entries(folder / entry.name)
        elif entry.name.endswith(".csv"):
            yield entry


def new_stem(label: str) -> str:
    """A file name that no other has, and that sorts after all earlier ones."""
    moment = datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")
    return f"{moment}-{safe_name(label)}-{secrets.token_hex(2)}"


def safe_name(label: str) -> str:
    """Safe on every file system. The real name is inside the file."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", label)[:40]


def state_by_name(path: str | Path) -> State:
    named = (state for state, suffix in _SUFFIXES.items() if str(path).endswith(suffix))
    return next(named, "finished")


def path_in_state(path: Path, state: State) -> Path:
    stem = path.name.removesuffix(_SUFFIXES.get(state_by_name(path), ".csv"))
    return path.with_name(stem + _SUFFIXES.get(state, ".csv"))


def capture_text(capture: Capture) -> str:
    return _header(_KINDS[type(capture.truth)], capture.columns) + capture_lines(capture)


@lru_cache(maxsize=16)
def _header(kind: str, columns: tuple[Column, ...]) -> str:
    radios = [f"{c.name} [{c.ap_id}{f' {c.bssid}' if c.bssid else ''}]" for c in columns]
    return BOM + csv_text([[kind, *_LEADING[1:], *radios, _END]])


def capture_lines(capture: Capture) -> str:
    heard = np.isfinite(capture.rssi_dbm)
    levels = np.full(heard.shape, "", object)
    levels[heard] = list(map(_level_text, capture.rssi_dbm[heard].tolist()))
    pairs = zip(_truth_cells(capture.truth, len(capture)), capture.times.tolist(), strict=True)
    starts = csv_text([*truth, time_cell(time), capture.wsta] for truth, time in pairs)
    rows = zip(starts.split("\n"), levels.tolist(), strict=False)
    lines = "\n".join(",".join([start, *row, ""]) for start, row in rows)
    return lines + ("" if capture.state == "partial" else _END) + "\n"


@lru_cache(maxsize=4096)
def _level_text(level_dbm: float) -> str:
    return f"{round(level_dbm, 4):.15g}"  # single precision has no more digits than that


def _truth_cells(truth: Truth, rows: int) -> list[list[Cell]]:
    if isinstance(truth, AlongPath):
        return [[truth.name, x, y, truth.floor] for x, y in truth.xy.round(4).tolist()]
    if isinstance(truth, InZone):
        return [[truth.name, None, None, None]] * rows
    return [[truth.name, truth.x, truth.y, truth.floor]] * rows


def read_capture(path: Path) -> LoadedCapture:
    try:
        header, rows = _whole_rows(path)
        capture = _parse(header, rows, path)
    except (ValueError, csv.Error, TableError) as error:
        advice = "Restore or correct the file, or delete it and survey there again."
        return None, f"{path} is damaged, and is not used: {error}. {advice}"
    end = header.index(_END)
    if capture.state == "partial" or any(row[end] == _END for row in rows):
        return capture, None
    return replace(capture, state="damaged"), (
        f"{path} is cut short, and is used as far as it goes. Restore the file, "
        f"survey {capture.truth.name} again, or type {_END} in its last cell to accept it."
    )


def _whole_rows(path: Path) -> tuple[tuple[str, ...], list[list[str]]]:
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip("\0 \n"):
        raise ValueError("it is empty")
    if not text.endswith(("\n", _END, f'"{_END}"')):  # after a power cut, "-45" may end as "-4"
        text = text[: text.rfind("\n") + 1]
    first_line, _, lines = text.partition("\n")
    header, separator = _headings(first_line)
    rows = [row for row in csv.reader(io.StringIO(lines), delimiter=separator) if any(row)]
    is_ours = header[1 : len(_LEADING)] == _LEADING[1:] and header[0] in _KINDS.values()
    if header and not (is_ours and _END in header):
        raise NotACapture(
            f"{path} is not used, as it lacks the headings of a capture. If it holds scans, move "
            "it out of the site and add it with `qaknn import`."
        )
    if not rows:
        raise ValueError("it holds no scans")
    for row in rows:
        if len(row) != len(header):
            raise ValueError(f"a row has {len(row)} cells, and the heading has {len(header)}")
    return header, rows


@lru_cache(maxsize=16)
def _headings(line: str) -> tuple[tuple[str, ...], str]:
    """The cells of a first line, and their separator. Most captures of a site share one."""
    start = _FIRST_HEADING.match(line)
    separator = start[1] if start else ","
    return tuple(next(csv.reader([line], delimiter=separator))), separator


def _parse(header: tuple[str, ...], rows: list[list[str]], path: Path) -> Capture:
    radios = slice(len(_LEADING), header.index(_END))  # later columns are the user's own notes
    columns = _columns(header[radios])
    state = state_by_name(path)
    truth = _truth(header[0], rows, state)
    wsta = tidy(rows[0][_LEADING.index("wsta")])
    times = np.array([_seconds(row[_LEADING.index("time")]) for row in rows])
    levels = _levels([row[radios] for row in rows], len(columns))
    return Capture(truth, wsta, columns, levels, times, state, path)


def _truth(kind: str, rows: list[list[str]], state: State) -> Truth:
    name, x, y, floor = map(tidy, rows[0][: len(_TRUTH)])
    if kind == _KINDS[AlongPath]:
        xy = np.array([(_number(row[1]), _number(row[2])) for row in rows])
        if not np.isfinite(xy).all():
            raise ValueError("a row has no position")
        return AlongPath(name, xy, floor_named(floor))
    if state != "partial" and len({tuple(row[: len(_TRUTH)]) for row in rows}) > 1:
        raise ValueError("its rows name more than one place")
    if kind == _KINDS[InZone]:
        return InZone(name)
    return AtRp(name, _number(x) if x else None, _number(y) if y else None, floor_named(floor))


@lru_cache(maxsize=16)
def _columns(headings: tuple[str, ...]) -> tuple[Column, ...]:
    columns = []
    for heading in headings:
        match = _HEADING.fullmatch(tidy(heading))
        if not match:
            raise ValueError(f"the heading {heading!r} has no id in brackets")
        columns.append(Column(ap_id=match[2], name=match[1], bssid=match[3]))
    return tuple(columns)


def _levels(rows: list[list[str]], width: int) -> Array:
    """Most cells of a large site are empty, so only the others are looked at."""
    columns = list(range(width))
    rssi_dbm = np.full((len(rows), width), np.nan, np.float32)
    for levels_dbm, row in zip(rssi_dbm, rows, strict=True):
        heard = list(compress(columns, row))
        levels_dbm[heard] = [_level(row[column]) for column in heard]
    return rssi_dbm


@lru_cache(maxsize=4096)
def _level(text: str) -> float:
    level_dbm = _number(text)
    if not is_reading(level_dbm):
        raise ValueError(f"{text!r} is not a level in dBm")
    return level_dbm


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text[:20]!r} is not a number") from None


def _seconds(text: str) -> float:
    if "T" in text:
        return round(datetime.fromisoformat(text).timestamp(), 3)
    return _number(text) if text else math.nan


def with_truth(path: Path, truth: Truth) -> str:
    """The text for `commit` of that capture, with its truth corrected and all else as it is."""
    header, rows = _whole_rows(path)
    corrected = csv.reader(csv_text(_truth_cells(truth, len(rows))).splitlines())
    others = [row[len(_TRUTH) :] for row in rows]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([header, *(a + b for a, b in zip(corrected, others, strict=True))])
    if all("".join(cells).isascii() for cells in (header, *others)):
        return BOM + text.getvalue()
    codec = str(detect(path.read_bytes()).encoding).replace("windows-", "cp")
    if codec.startswith("UTF"):
        return BOM + text.getvalue()
    # The code page is a guess. Written back in it, a letter that was misread comes out right.
    try:
        return text.getvalue().encode(codec).decode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise SiteError(
            f"{path} was saved in a Windows code page, which may lack letters of the new name. "
            'Nothing was changed. Save the file as "CSV UTF-8", and try again.'
        ) from None
