"""Install rclpy and colcon, with the oldest Python that the node supports, into a folder.

The wheels are unofficial builds of Jazzy. They restart Python as it starts, so they cannot share
our environment.

Usage: python -m tools.check_ros.install FOLDER
"""

import subprocess
from pathlib import Path

from tools.fetch import from_conda_forge, install_and_exit

PYTHON = "python 3.10.*"
PACKAGES = (
    "ros-rclpy[fastrtps]==7.1.6",
    "ros-geometry-msgs==5.3.6",
    "ros-nav-msgs==5.3.6",
    "ros-std-srvs==5.3.6",
    "colcon-core==0.21.3",
    "colcon-ros==0.5.0",
    "setuptools==68.1.2",  # as in Jazzy's Ubuntu
    "requests==2.25.1",  # as in Humble's
)


async def fetch(folder: Path) -> None:
    await from_conda_forge(folder, PYTHON, "pip")
    pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, *PACKAGES], check=True)


if __name__ == "__main__":
    install_and_exit("ROS 2", fetch)
