"""Captures on disk: one CSV file of raw scans for each stay at an RP."""

import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from qaknn.errors import SiteError
from qaknn.scans import Scan, Scans
from qaknn.site.files import append_whole, write_whole
from qaknn.tables.readings import ReadOptions
from qaknn.tables.scan_file import group_rows, scans_in
from qaknn.tables.table import read_table
from qaknn.tables.writing import BOM, Cell, csv_text, time_cell

_UNFINISHED = ".partial.csv"
# These files were checked when they were written, so a run of weak readings is just that.
_AS_WRITTEN = ReadOptions(not_heard=(0,))


@dataclass(frozen=True)
class Capture:
    rp: str
    wsta: str
    scans: Scans
    path: Path

    @property
    def finished(self) -> bool:
        return not self.path.name.endswith(_UNFINISHED)


def capture_paths(folder: Path) -> list[Path]:
    """Hidden files are unfinished writes, and `~$` files are a spreadsheet's locks."""
    return sorted(
        path
        for path in folder.rglob("*.csv")
        if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    )


def read_capture(path: Path, ap_spellings: Mapping[str, str]) -> Capture | None:
    if not path.stat().st_size:
        return None
    # After a power cut the last line of an unfinished capture may end "-4" in place of "-45".
    table = read_table(path, whole_lines_only=path.name.endswith(_UNFINISHED))
    if not len(table):
        return None
    table.require("point")
    file = scans_in(table, ap_spellings, _AS_WRITTEN)
    rps = list(group_rows(file.labels() or []))
    if len(rps) > 1:
        raise SiteError(
            f"{path} holds scans of {len(rps)} RPs, and a capture is of one. "
            "Move it out of the site and add it with `qaknn import`."
        )
    return Capture(rps[0], table.optional_texts("wsta")[0], file.scans, path)


def file_stem(rp: str) -> str:
    """Safe on every file system. The RP's real name is inside the file."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", rp)[:40]


def capture_text(rp: str, wstas: Iterable[str], scans: Scans) -> str:
    return _header(scans.aps) + _lines(rp, wstas, scans)


def _header(aps: Sequence[str]) -> str:
    return BOM + csv_text([["point", "time", "wsta", *aps]])


def _lines(rp: str, wstas: Iterable[str], scans: Scans) -> str:
    rows = zip(wstas, scans.times.tolist(), readings_as_cells(scans), strict=True)
    return csv_text([rp, time_cell(time), wsta, *levels] for wsta, time, levels in rows)


def readings_as_cells(scans: Scans) -> list[list[Cell]]:
    """Imported readings are single precision, whose further digits are noise."""
    return scans.rssi_dbm.astype(float).round(4).tolist()


class CaptureWriter:
    """Saves each scan as it arrives. The file's name says that it is unfinished until it is."""

    def __init__(self, folder: Path, rp: str, wsta: str, aps: Sequence[str]) -> None:
        self._rp, self._wsta, self._aps = rp, wsta, aps
        moment = datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")
        self._stem = f"{moment}-{file_stem(rp)}-{secrets.token_hex(2)}"
        self.path = folder / (self._stem + _UNFINISHED)

    def add(self, scan: Scan) -> None:
        line = _lines(self._rp, [self._wsta], Scans.of([scan], self._aps))
        if self.path.exists():
            append_whole(self.path, line)
        else:
            self.path.parent.mkdir(exist_ok=True)
            write_whole(self.path, _header(self._aps) + line)

    def finish(self) -> None:
        self.path = self.path.replace(self.path.with_name(self._stem + ".csv"))
