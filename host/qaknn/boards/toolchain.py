"""Running the tools that flashing needs, whose command lines are their stable interfaces."""

import os
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from qaknn.core.errors import BoardError


def run(tool: str, *arguments: str | Path, timeout_s: float | None = None) -> tuple[bool, str]:
    """Whether esptool, mpremote or mpy-cross succeeded, and all that it printed."""
    program = [_mpy_cross()] if tool == "mpy-cross" else [sys.executable, "-m", tool]
    try:
        done = subprocess.run(
            [*program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout_s,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"},
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False, ""
    return done.returncode == 0, done.stdout


@cache
def _mpy_cross() -> str:
    """The package has no build for some computers, where the user brings the program."""
    if find_spec("mpy_cross"):
        import mpy_cross

        mpy_cross.fix_perms()
        return mpy_cross.mpy_cross
    if program := shutil.which("mpy-cross"):
        return program
    raise BoardError(
        "Flashing needs mpy-cross 1.29. Install it with pip, or build it from MicroPython's "
        "source and put it on the PATH, or flash from another computer."
    )
