"""Install MicroPython's unix port from conda-forge, for the firmware tests.

Usage: python tools/fetch_micropython.py FOLDER
"""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

SPEC = "micropython 1.29.*"


async def fetch(folder: Path) -> None:
    records = await solve(["conda-forge"], [SPEC], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1]).resolve()))
