"""Install MicroPython's unix port from conda-forge, for the firmware tests.

Usage: python tools/fetch_micropython.py FOLDER
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

SPEC = "micropython 1.29.*"


async def fetch(folder: Path) -> None:
    records = await solve(["conda-forge"], [SPEC], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


def main() -> None:
    """Ends the process without shutting the interpreter down.

    rattler's own threads may still be handing their result to Python, and one that meets the
    shutdown aborts the process. They cannot be joined, and by now every file is written.
    """
    status = 0
    try:
        asyncio.run(fetch(Path(sys.argv[1]).resolve()))
    except Exception as error:
        print(f"MicroPython could not be installed: {error}", file=sys.stderr, flush=True)
        status = 1
    os._exit(status)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main()
