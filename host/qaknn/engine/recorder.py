"""Raw scans into a file that `track` replays."""

from collections.abc import Sequence
from pathlib import Path

from qaknn.core.errors import QaknnError
from qaknn.core.fix import Fix
from qaknn.core.scan import Scan
from qaknn.exchange.spreadsheet import BOM, csv_text, time_cell
from qaknn.store.files import append_whole, write_whole


class Recorder:
    """A listener. The file appears with the first scan, so a false start does not take its name."""

    def __init__(self, path: Path, aps: Sequence[str]) -> None:
        if path.exists():
            raise QaknnError(f"{path} exists. Record to a new file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._aps = path, aps

    def __call__(self, fix: Fix, scan: Scan | None) -> None:
        if scan is None:
            return
        line = csv_text([[time_cell(scan.time), fix.wsta, *map(scan.rssi_dbm.get, self._aps)]])
        if self._path.exists():
            append_whole(self._path, line)
        else:
            write_whole(self._path, BOM + csv_text([["time", "wsta", *self._aps]]) + line)
