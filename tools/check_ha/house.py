"""A simulated site with two zones, and the commands that publish it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qaknn.simulation.room import Carrier, SimulatedRoom
from tests import helpers
from tests.mqtt.mosquitto import Listener, Mosquitto

EAST = (3.0625, 1.335)
WEST = (0.4375, 2.225)
GRACE_S = 10


class House:
    def __init__(self, folder: Path, broker: Mosquitto) -> None:
        self.folder = folder
        self.broker = broker
        self.room = SimulatedRoom(folder / "house")
        self.site = self.room.site
        self.site.edit({"zones": helpers.HALVES})
        helpers.import_simulated(self.site, self.room.radio)

    @contextmanager
    def wsta(self, name: str, xy: tuple[float, float]) -> Iterator[Carrier]:
        carrier = Carrier(*xy)
        with self.room.board(name, carrier) as board:
            self.site.edit({"wstas": {name: {"address": board.url}}})
            yield carrier

    @contextmanager
    def served(self, *options: object, site: Path | None = None, port: int = 0) -> Iterator[Any]:
        options += ("--mqtt", self.broker.url, "--grace", GRACE_S)
        port = port or helpers.free_port()
        with helpers.running("serve", site or self.site.path, "--port", port, *options) as server:
            server.url = f"http://127.0.0.1:{port}"
            yield server

    def await_assistant(self) -> None:
        """It has a few seconds between reaching the broker and saying that it listens."""
        with Listener(self.broker) as listener:
            helpers.until(lambda: listener.latest("homeassistant/status") == "online")

    def announce_as_first_release(self, wsta: str) -> None:
        """Leave on the broker what 0.1.0 did."""
        site_id = self.site.secrets().site_id
        node = f"qaknn_{site_id}_{wsta}"
        base = f"qaknn/{site_id}/{wsta}"
        with Listener(self.broker) as client:
            for key in ("zone", "x", "y", "radius_m", "floor", "status"):
                config = {
                    "name": key.removesuffix("_m").title(),
                    "unique_id": f"{node}_{key}",
                    "value_template": f"{{{{ value_json.{key} }}}}",
                    "state_topic": f"{base}/state",
                    "availability_topic": f"{base}/availability",
                    "device": {"identifiers": [node], "name": wsta, "model": "qaknn WSTA"},
                }
                if key == "zone":
                    config["json_attributes_topic"] = f"{base}/state"
                topic = f"homeassistant/sensor/{node}/{key}/config"
                client.publish(topic, json.dumps(config), retain=True)
            client.publish(f"{base}/availability", "offline", retain=True)
