"""How the WSTA says no, on either link."""

import json


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status  # as in HTTP
        self.reason = reason

    def line(self) -> str:
        return json.dumps({"error": self.reason, "status": self.status}) + "\n"
