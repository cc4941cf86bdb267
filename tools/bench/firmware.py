"""Python's work for each fast scan under MicroPython, over that of an earlier firmware"""

import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from qaknn.boards import firmware
from tests.fakes.nodemcu import MICROPYTHON
from tests.helpers import ROOT
from tools.bench.timing import Results

EARLIER = "8702430"
_ROUNDS = 15
_HEAP = "56k"  # more than a board has, as the driver keeps its results and its output there
_DRIVER = ROOT / "tests/fakes/board/idle_radio.py"
_CONFIG = {"name": "wsta", "site": "bench", "token": "0" * 32, "announce_port": 0}


def run() -> Results:
    try:
        names = _git("ls-tree", "-r", "--name-only", EARLIER, "firmware/common", "firmware/wsta")
    except (OSError, subprocess.CalledProcessError):
        yield "Skipped", f"It needs git, and a clone whose history has commit {EARLIER}."
        return
    with TemporaryDirectory() as earlier, TemporaryDirectory() as current:
        for name in names.decode().split():
            Path(earlier, Path(name).name).write_bytes(_git("show", f"{EARLIER}:{name}"))
        for source in Path(earlier).glob("*.py"):
            if source.name != "main.py":
                subprocess.run([MICROPYTHON.with_name("mpy-cross"), source], check=True)
                source.unlink()
        for path in firmware.compiled("wsta"):
            shutil.copy(path, current)
        for folder in (earlier, current):
            shutil.copy(_DRIVER, folder)
            Path(folder, "config.json").write_text(json.dumps(_CONFIG))
            Path(folder, "fast.json").write_text("[30, [4]]")
        for link in ("HTTP", "USB"):
            for strangers in (0, 20):
                # They take turns, and the quickest round is the one that was disturbed least.
                rounds = [
                    [_microseconds(folder, link, strangers) for folder in (current, earlier)]
                    for _ in range(_ROUNDS)
                ]
                now_us, before_us = map(min, zip(*rounds, strict=True))
                yield f"{link}, 8 APs and {strangers} other networks", f"{now_us / before_us:.2f}"


def _git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True).stdout


def _microseconds(folder: str, link: str, strangers: int) -> int:
    command = [str(MICROPYTHON), "-X", f"heapsize={_HEAP}", _DRIVER.name, link, str(strangers)]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=60)
    return int(done.stdout.split()[-1])
