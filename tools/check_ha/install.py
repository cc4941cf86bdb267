"""Install Home Assistant, with the Python that it needs, into a folder of its own.

Usage: python -m tools.check_ha.install FOLDER
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

PYTHON = "python 3.14.*"
HOME_ASSISTANT = "homeassistant==2026.12.4"
# What its recorder and its MQTT integration would otherwise fetch when they start.
EXTRAS = "paho-mqtt SQLAlchemy fnv-hash-fast psutil-home-assistant ifaddr aiohasupervisor"


async def fetch(folder: Path) -> None:
    packages = VirtualPackage.detect()
    records = await solve(["conda-forge"], [PYTHON, "pip"], virtual_packages=packages)
    await install(records, target_prefix=folder, show_progress=False)
    pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, HOME_ASSISTANT], check=True)
    constraints = next(folder.glob("lib/*/site-packages/homeassistant/package_constraints.txt"))
    subprocess.run([*pip, "--constraint", str(constraints), *EXTRAS.split()], check=True)


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1]).resolve()))
    os._exit(0)  # for the reason that tools/fetch_micropython.py gives
