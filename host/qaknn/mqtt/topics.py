"""Where a site's messages go."""

import hashlib
import re

ONLINE = "online"
OFFLINE = "offline"


class Topics:
    def __init__(self, site_id: str) -> None:
        self.site_id = site_id
        self.base = f"qaknn/{site_id}"
        self.zones = f"{self.base}/zones"
        self.aps = f"{self.base}/aps"

    def of(self, wsta: str, kind: str) -> str:
        return f"{self.base}/{level(wsta)}/{kind}"

    def of_any(self, kind: str) -> str:
        """A filter to subscribe with."""
        return f"{self.base}/+/{kind}"

    def command(self, command_id: str) -> str:
        """No WSTA's level has a dot in it."""
        return f"{self.base}/.commands/{command_id}"


def level(name: str) -> str:
    """A name as it can stand in a topic or a template. The digest keeps "a/b" and "a+b" apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
