"""From scans to a fix, by the table on the flash. docs/embedding.md gives the table's format."""

import json
import struct
import time

import matching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from scanner import Scanner

FORMAT = 1
LONGEST_WINDOW_MS = 2000  # ten plain scans would take 21 s, in which a robot goes far
UNITS_PER_M = 10000


class Locator:
    """Raises OSError if there is no table, and ValueError if it cannot be read."""

    def __init__(self, scanner: "Scanner", path: str = "table.bin") -> None:
        self.scanner = scanner
        self.path = path
        with open(path, "rb") as file:
            self.about = json.loads(file.readline())
            if not isinstance(self.about, dict) or self.about.get("format") != FORMAT:
                raise ValueError("this table is of another format: run qaknn embed SITE")
            aps = self.about["aps"]
            self.bssids = file.read(6 * aps)
            self.origins = file.read(aps)
            self.quartiles = file.read(aps)
            self.spots_at = file.tell()
        self.spot_bytes = matching.CELLS_AT + matching.CELL_BYTES * aps

    def fix(self, scans: int = 0) -> dict:
        """From new scans: so many, or else the site's window, cut short after two seconds."""
        began = time.ticks_ms()
        window = [self.scan()]
        while len(window) < scans if scans else not self.is_enough(window, began):
            window.append(self.scan())
        return self.locate(window)

    def scan(self) -> bytes:
        """A byte for each AP: its level without the minus sign, or 0 if it was not heard."""
        levels = self.scanner.levels(self.bssids, self.about["channels"])
        return bytes([-(level or 0) for level in levels])

    def is_enough(self, window: list, began: int) -> bool:
        return len(window) >= self.about["window"] or self.is_overdue(began)

    def is_overdue(self, began: int) -> bool:
        return not 0 <= time.ticks_diff(time.ticks_ms(), began) < LONGEST_WINDOW_MS

    def locate(self, window: list) -> dict:
        about = self.about
        heard = matching.levels_heard(window, self.origins, self.quartiles)
        fix: dict = {"status": "no-signal", "x": None, "y": None, "floor": None, "zone": None}
        fix["scans"] = len(window)
        fix["heard"] = len(heard)
        if not heard:
            return fix
        with open(self.path, "rb") as file:
            file.seek(self.spots_at)
            spots = []
            for cost, number in matching.best_spots(file, self.spot_bytes, heard, about):
                file.seek(self.spots_at + number * self.spot_bytes + matching.PLACE_AT)
                spots.append((cost,) + struct.unpack("<iiHH", file.read(12)))
            x, y, label = matching.middle(spots, about)
            file.seek(self.spots_at + about["spots"] * self.spot_bytes)
            for _ in range(label):
                file.readline()
            fix["floor"], fix["zone"] = json.loads(file.readline())
        fix["status"] = "ok"
        fix["x"] = x / UNITS_PER_M
        fix["y"] = y / UNITS_PER_M
        return fix
