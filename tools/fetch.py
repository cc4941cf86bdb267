"""Install the programs that the checks need, from conda-forge. The folder's name says which.

Usage: python tools/fetch.py .tools/micropython
"""

import asyncio
import os
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path

from rattler import VirtualPackage, install, solve

SPECS = {
    "micropython": ["micropython 1.29.*"],  # its unix port runs the firmware in tests
    "javascript": ["biome ==2.4.10", "typescript ==5.9.3", "nodejs 24.*"],  # to check the page
}


async def from_conda_forge(folder: Path, *specs: str) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


def install_and_exit(name: str, fetch: Callable[[Path], Coroutine[None, None, None]]) -> None:
    """Into the folder on the command line. It ends without shutting the interpreter down.

    rattler's own threads may still be handing their result to Python, and one that meets the
    shutdown aborts the process. They cannot be joined, and by now every file is written.
    """
    if len(sys.argv) != 2:
        sys.exit(f"Name one folder to install {name} in.")
    status = 0
    try:
        asyncio.run(fetch(Path(sys.argv[1]).resolve()))
    except Exception as error:
        print(f"{name} could not be installed: {error}", file=sys.stderr, flush=True)
        status = 1
    os._exit(status)


if __name__ == "__main__":
    install_and_exit("The programs", lambda folder: from_conda_forge(folder, *SPECS[folder.name]))
