"""Scans into a file that `track` replays, and odometry into another beside it."""

import csv
import hashlib
import logging
import mmap
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from qaknn.core.capture import Column
from qaknn.core.errors import QaknnError
from qaknn.core.fix import Fix
from qaknn.core.layout import Layout, free_ap_id
from qaknn.core.scan import Scan, is_reading
from qaknn.exchange.cells import BOM, NOT_ASKED, csv_text, number, tidy, time_cell
from qaknn.live.hub import Listener, among
from qaknn.live.site_hub import SiteHub
from qaknn.store.files import append_whole, odometry_beside, write_whole
from qaknn.tracking.events import Motion

log = logging.getLogger(__name__)

_FIRST_COLUMNS = [BOM + "time", "wsta"]
_DELAY = "delay"  # a column that the file gains with the first scan that has one
_POSE_HEADER = csv_text([[*_FIRST_COLUMNS, "x", "y", "heading"]])
_MOST_MOTIONS = 10_000  # that wait for a scan, so that the disk is not written at every pose


@contextmanager
def recording(hub: SiteHub, path: Path) -> Iterator[Listener]:
    """Gives a listener. The disk is left to a thread, so it neither slows nor stops tracking."""
    waiting = queue.SimpleQueue[tuple[str, Scan] | None]()  # None ends the thread
    motions = deque[Motion](maxlen=_MOST_MOTIONS)
    odometry_path = odometry_beside(path)

    def listen(fix: Fix, scan: Scan | None) -> None:
        if scan:
            waiting.put((fix.wsta or "", scan))

    def write(recorder: Recorder) -> None:
        is_failing = False
        is_over = False
        while not is_over:
            batch = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
            is_over = None in batch
            scans = list(filter(None, batch))
            if not (scans or motions):
                continue
            try:
                if motions:
                    _add_poses(odometry_path, [motions.popleft() for _ in range(len(motions))])
                if scans:
                    recorder.write(scans)
            except (OSError, UnicodeError) as error:
                if not is_failing:
                    log.warning("Scans are not recorded in %s, but still tracked: %s", path, error)
                is_failing = True
            else:
                if is_failing:
                    log.warning("Scans are recorded in %s again.", path)
                is_failing = False

    with _alone(hub.site.cache_path, path), among(hub.motion_listeners, motions.append):
        recorder = Recorder(path, lambda: hub.layout)
        _resume_poses(odometry_path)
        with suppress(OSError):  # a read-only site cannot hold the file either
            hub.site.keep_out_of_git(path)
            hub.site.keep_out_of_git(odometry_path)
        writer = threading.Thread(target=write, args=[recorder], name="recorder", daemon=True)
        writer.start()
        try:
            yield listen
        finally:
            waiting.put(None)
            writer.join()


def _alone(cache: Path, path: Path) -> ExitStack:
    """Two commands would write each scan twice, and perhaps with different columns."""
    digest = hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    held = ExitStack()
    with suppress(OSError):  # a read-only site
        try:
            held.enter_context(FileLock(cache / f"recording-{digest}.lock").acquire(timeout=0))
        except Timeout:
            raise QaknnError(f"Another command records to {path}. Choose another file.") from None
    return held


def recorded_aps(path: Path) -> list[str] | None:
    """None if there is no recording yet. Any other file is refused."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    with suppress(IsADirectoryError, UnicodeError, csv.Error), path.open(encoding="utf-8") as file:
        header, first = file.readline(), file.readline()
        names = next(csv.reader([header]))
        cells = next(csv.reader([first])) if first.endswith("\n") else []
        of_aps = [cell for name, cell in zip(names[2:], cells[2:], strict=False) if name != _DELAY]
        levels = [number(cell) for cell in of_aps if cell not in ("", NOT_ASKED)]
        if names[:2] == _FIRST_COLUMNS and header.endswith("\n") and all(map(is_reading, levels)):
            return list(map(tidy, names[2:]))
    raise QaknnError(f"{path} exists, and is not a recording. Record to a new file.")


def _resume_poses(path: Path) -> None:
    if _has_content(path):
        with path.open("rb") as file:
            if file.readline() != _POSE_HEADER.encode():
                raise QaknnError(f"{path} exists, and is not a recording. Record to a new file.")
        _drop_half_a_line(path)


def _add_poses(path: Path, motions: Sequence[Motion]) -> None:
    lines = csv_text(
        [time_cell(pose.time), motion.wsta, pose.x, pose.y, pose.heading]
        for motion in motions
        for pose in motion.poses
    )
    if _has_content(path):
        append_whole(path, lines)
    else:
        write_whole(path, _POSE_HEADER + lines, mode=0o600)


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _drop_half_a_line(path: Path) -> None:
    """A power cut may have left one."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        whole_bytes = content.rfind(b"\n") + 1
    os.truncate(path, whole_bytes)


class Recorder:
    """It continues its own file. A new one appears with the first scan.

    The file has a column for each AP. When the site gains or renames one, so does the file.
    """

    def __init__(self, path: Path, current_layout: Callable[[], Layout]) -> None:
        self._written_names = recorded_aps(path)
        if self._written_names is not None:
            _drop_half_a_line(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._current_layout = current_layout
        self._layout = Layout()
        known = current_layout().columns
        # An AP's id follows from its first name, which finds one that was renamed meanwhile.
        self._columns = [
            known.get(name) or Column(free_ap_id(name, set()), name, None)
            for name in self._written_names or ()
        ]
        self._position_of: dict[str, int] = {}
        self._take_in_layout()

    def write(self, scans: Sequence[tuple[str, Scan]]) -> None:
        """Each comes with its WSTA's name."""
        self._take_in_layout()
        names = [column.name for column in self._columns]
        if _DELAY not in names and any(scan.delay_s for _, scan in scans):
            self._columns.append(Column("", _DELAY, None))
            names.append(_DELAY)
        lines = "".join(self._line(wsta, scan) for wsta, scan in scans)
        if names == self._written_names and _has_content(self._path):
            append_whole(self._path, lines)
        else:
            header = csv_text([[*_FIRST_COLUMNS, *names]])
            text = header + self._earlier_lines(names) + lines
            write_whole(self._path, text, mode=0o600)  # it says where someone has been
            self._written_names = names

    def _line(self, wsta: str, scan: Scan) -> str:
        layout = self._layout
        asked = layout.aps if scan.listened is None else map(layout.ap_named, scan.listened)
        cells = dict.fromkeys(asked) | layout.by_name(scan.rssi_dbm)
        by_position = {self._position_of[ap]: cells[ap] for ap in layout.aps if ap in cells}
        row = [
            by_position.get(position, scan.delay_s if column.name == _DELAY else NOT_ASKED)
            for position, column in enumerate(self._columns)
        ]
        return csv_text([[time_cell(scan.time), wsta, *row]])

    def _earlier_lines(self, names: list[str]) -> str:
        if not self._path.exists():
            return ""
        gained = names[len(self._written_names or ()) :]
        padding = "".join(",0" if name == _DELAY else f",{NOT_ASKED}" for name in gained)
        lines = self._path.read_text(encoding="utf-8").splitlines()[1:]
        return "".join(f"{line}{padding}\n" for line in lines)

    def _take_in_layout(self) -> None:
        layout = self._current_layout()
        if layout is self._layout:
            return
        self._layout = layout
        by_id = {column.ap_id: at for at, column in enumerate(self._columns)}
        by_bssid = {column.bssid: at for at, column in enumerate(self._columns) if column.bssid}
        by_name = {column.name: at for at, column in enumerate(self._columns)}
        taken: set[int] = set()
        for name, column in layout.columns.items():
            clues = by_id.get(column.ap_id), by_bssid.get(column.bssid or ""), by_name.get(name)
            position = next((at for at in clues if at is not None and at not in taken), None)
            if position is None:
                position = len(self._columns)
                self._columns.append(column)
            self._columns[position] = column
            self._position_of[name] = position
            taken.add(position)
        for position, column in enumerate(self._columns):
            if position not in taken and column.name in layout.aps:  # another AP has its name now
                self._columns[position] = column._replace(name=f"{column.name} ({position + 1})")
