"""Scans into a file that `track` replays."""

from collections.abc import Callable
from pathlib import Path

from qaknn.core.capture import Column
from qaknn.core.errors import QaknnError
from qaknn.core.fix import Fix
from qaknn.core.layout import Layout
from qaknn.core.scan import Scan
from qaknn.exchange.cells import BOM, NOT_ASKED, csv_text, time_cell
from qaknn.store.files import append_whole, write_whole


class Recorder:
    """A listener. The file appears with the first scan, so a false start does not take its name.

    It has a column for each AP. When the site gains or renames one, so does the file.
    """

    def __init__(self, path: Path, current_layout: Callable[[], Layout]) -> None:
        if path.exists():
            raise QaknnError(f"{path} exists. Record to a new file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._current_layout = current_layout
        self._layout = Layout()
        self._columns: list[Column] = []
        self._position_of: dict[str, int] = {}
        self._written_names: list[str] = []
        self._take_in_layout()

    def __call__(self, fix: Fix, scan: Scan | None) -> None:
        if scan is None:
            return
        self._take_in_layout()
        names = [column.name for column in self._columns]
        layout = self._layout
        asked = layout.aps if scan.listened is None else map(layout.ap_named, scan.listened)
        cells = dict.fromkeys(asked) | layout.by_name(scan.rssi_dbm)
        by_position = {self._position_of[ap]: cells[ap] for ap in layout.aps if ap in cells}
        levels = [by_position.get(position, NOT_ASKED) for position in range(len(names))]
        line = csv_text([[time_cell(scan.time), fix.wsta, *levels]])
        if names == self._written_names and self._path.exists():
            append_whole(self._path, line)
        else:
            header = BOM + csv_text([["time", "wsta", *names]])
            text = header + self._earlier_lines(len(names)) + line
            write_whole(self._path, text, mode=0o600)  # it says where someone has been
            self._written_names = names

    def _earlier_lines(self, width: int) -> str:
        if not self._path.exists():
            return ""
        padding = f",{NOT_ASKED}" * (width - len(self._written_names))
        _, *lines = self._path.read_text(encoding="utf-8").splitlines()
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
