"""Home Assistant in a process of its own, and questions to it."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any, Self

_ROOT = Path(__file__).parents[2]
PYTHON = _ROOT / ".tools/home-assistant/bin/python"
_PATIENCE_S = 90


class Failure(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


class Assistant:
    def __init__(self, folder: Path, port: int) -> None:
        folder.mkdir()
        (folder / "configuration.yaml").touch()
        self._command = [str(PYTHON), "-m", "tools.check_ha.driver", str(folder), str(port)]
        self.folder = folder
        self.log = folder / "log.txt"
        self.environment = os.environ | {"DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/no-bus"}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                self._command,
                cwd=_ROOT,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.entities()

    def stop(self) -> None:
        try:
            self._process.communicate(timeout=_PATIENCE_S)
        finally:
            self._process.kill()

    def entities(self) -> dict[str, dict[str, Any]]:
        return self.ask("entities")

    def rows(self) -> int:
        return self.ask("rows")

    def complaints(self) -> list[str]:
        """What it has logged about our configs, templates and payloads."""
        words = ("template", "mqtt.entity", "mqtt.discovery", "mqtt.models", "sensor", "tracker")
        lines = self.log.read_text().splitlines()
        return [line for line in lines if any(word in line.partition(" ")[0] for word in words)]

    def shows(self, states: dict[str, str | None]) -> float:
        """Wait for these states, where None is no such entity. Returns the seconds that it took."""
        began = time.monotonic()
        while True:
            entities = self.entities()
            shown = {name: entities.get(name, {}).get("state") for name in states}
            waited_s = time.monotonic() - began
            if shown == states:
                return waited_s
            require(waited_s < _PATIENCE_S, f"expected {states}, but it shows {shown}")
            time.sleep(0.1)

    def ask(self, *question: object) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(question), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise Failure(f"Home Assistant has ended:\n{self.log.read_text()}")
        return json.loads(answer)
