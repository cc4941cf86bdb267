"""Run `qaknn serve` against the real Home Assistant and Mosquitto, and say what they show.

Usage: python -m tools.check_ha [CHECK ...]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.mqtt.mosquitto import Mosquitto
from tools.check_ha.assistant import Assistant, Failure, require
from tools.check_ha.checks import CHECKS
from tools.check_ha.house import House


def passes(name: str) -> bool:
    with TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        folder = Path(scratch)
        broker.start(remembers=True)
        try:
            house = House(folder, broker)
            with Assistant(folder / "assistant", broker.port) as assistant:
                house.await_assistant()
                for finding in CHECKS[name](house, assistant):
                    print(f"{name}: {finding}", flush=True)
                require(not assistant.complaints(), "\n".join(assistant.complaints()))
        except Failure as failure:
            print(f"{name}: FAILED: {failure}", flush=True)
            return False
    return True


if __name__ == "__main__":
    names = sys.argv[1:] or list(CHECKS)
    if not set(names) <= CHECKS.keys():
        sys.exit(f"Choose from {', '.join(CHECKS)}.")
    failed = [name for name in names if not passes(name)]
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)
