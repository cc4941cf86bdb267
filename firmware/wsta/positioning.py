"""Locating on the board itself, from the table that `qaknn embed` leaves on it."""

from refusal import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from scanner import Scanner


class Positioning:
    def __init__(self, scanner: "Scanner") -> None:
        self.scanner = scanner

    def answer(self, method: str, path: str, options: dict) -> dict:
        raise Refusal(404, "there is no table: run qaknn embed SITE")

    def idle(self) -> bool:
        return False

    def health(self) -> dict:
        return {"table": None}
