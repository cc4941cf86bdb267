"""The requests that concern the table, which `qaknn embed` leaves on the board.

The modules that do the work are imported when they are needed, so they cost other boards no heap.
"""

import os

from refusal import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from locator import Locator
    from printer import Printer
    from scanner import Scanner

TABLE = "table.bin"
PRINTING = "table.printing"  # an empty file, which is there while fixes are to be printed
MOST_SCANS = 100


class Positioning:
    def __init__(self, scanner: "Scanner") -> None:
        self.scanner = scanner
        self.locator: Locator | None = None
        self.printer: Printer | None = None
        self.load()

    def load(self) -> None:
        self.locator = None
        self.printer = None
        if not exists(TABLE):
            return
        from locator import Locator

        try:
            self.locator = Locator(self.scanner, TABLE)
        except ValueError:  # of another format. The board must still start, to take a new one.
            return
        if exists(PRINTING):
            from printer import Printer

            self.printer = Printer(self.locator)

    def answer(self, method: str, path: str, options: dict) -> dict:
        request = method + " " + path
        if request == "GET /position":
            return self.position(options.get("scans", "0"))
        if request == "POST /table/piece":
            import upload

            if self.printer:
                self.printer.pause()
            return {"size": upload.add_piece(options)}
        if request == "POST /table/finish":
            import upload

            upload.finish(options, self.scanner, TABLE)
            if "printing" in options:
                set_printing(options["printing"] == "1")
        elif request == "POST /table/remove":
            set_printing(False)
            if exists(TABLE):
                os.remove(TABLE)
        else:
            raise Refusal(404, "try GET /position")
        self.load()
        return self.health()

    def position(self, scans: str) -> dict:
        if not self.locator:
            raise Refusal(404, "there is no table: run qaknn embed SITE")
        if not scans.isdigit() or int(scans) > MOST_SCANS:
            raise Refusal(400, f"scans is 1 to {MOST_SCANS}")
        return self.locator.fix(int(scans))

    def idle(self) -> bool:
        return self.printer.step() if self.printer else False

    def health(self) -> dict:
        table = self.locator.about["id"] if self.locator else None
        return {"table": table, "printing": bool(self.printer)}


def set_printing(wanted: bool) -> None:
    if wanted:
        with open(PRINTING, "w"):
            pass
    elif exists(PRINTING):
        os.remove(PRINTING)


def exists(name: str) -> bool:
    try:
        with open(name, "rb"):
            return True
    except OSError:
        return False
