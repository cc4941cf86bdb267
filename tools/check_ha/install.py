"""Install Home Assistant, with the Python that it needs, into a folder of its own.

Usage: python -m tools.check_ha.install FOLDER
"""

import subprocess
from pathlib import Path

from tools.fetch import from_conda_forge, install_and_exit

PYTHON = "python 3.14.*"
HOME_ASSISTANT = "homeassistant==2026.12.4"
# What its recorder and its MQTT and Bluetooth integrations would otherwise fetch when they start.
EXTRAS = (
    "paho-mqtt SQLAlchemy fnv-hash-fast psutil-home-assistant ifaddr aiohasupervisor "
    "bleak habluetooth aiousbwatcher serialx"
)


async def fetch(folder: Path) -> None:
    await from_conda_forge(folder, PYTHON, "pip")
    pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, HOME_ASSISTANT], check=True)
    constraints = next(folder.glob("lib/*/site-packages/homeassistant/package_constraints.txt"))
    subprocess.run([*pip, "--constraint", str(constraints), *EXTRAS.split()], check=True)


if __name__ == "__main__":
    install_and_exit("Home Assistant", fetch)
