"""One WSTA's topics, and the configs from which Home Assistant makes a device of them."""

import hashlib
import re
from importlib.metadata import version
from typing import Any

_METRES = {
    "unit_of_measurement": "m",
    "state_class": "measurement",
    "suggested_display_precision": 1,
}
# A null becomes "None" in the template, which Home Assistant shows as unknown.
_SENSORS: dict[str, dict[str, Any]] = {
    "zone": {"name": "Zone", "icon": "mdi:map-marker"},
    "x": {"name": "X", **_METRES},
    "y": {"name": "Y", **_METRES},
    "radius_m": {"name": "Radius", **_METRES},
    "floor": {"name": "Floor", "icon": "mdi:stairs"},
    "status": {"name": "Status", "entity_category": "diagnostic"},
}


class Topics:
    def __init__(self, site_id: str, wsta: str) -> None:
        self._wsta = wsta
        self._node = f"qaknn_{site_id}_{_level(wsta)}"
        base = f"qaknn/{site_id}/{_level(wsta)}"
        self.fix = f"{base}/fix"
        self.state = f"{base}/state"
        self.availability = f"{base}/availability"

    def discovery(self, prefix: str) -> dict[str, dict[str, Any]]:
        shared = {
            "state_topic": self.state,
            "availability_topic": self.availability,
            "device": {"identifiers": [self._node], "name": self._wsta, "model": "qaknn WSTA"},
            "origin": {"name": "qaknn", "sw_version": version("qaknn")},
        }
        return {
            f"{prefix}/sensor/{self._node}/{key}/config": {
                "unique_id": f"{self._node}_{key}",
                "value_template": f"{{{{ value_json.{key} }}}}",
                **({"json_attributes_topic": self.state} if key == "zone" else {}),
                **shared,
                **own,
            }
            for key, own in _SENSORS.items()
        }


def _level(name: str) -> str:
    """A name as one level of a topic. The digest keeps "a/b" and "a+b" apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
