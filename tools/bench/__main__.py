"""Usage: python -m tools.bench [NAME ...]

With no name, it runs those whose results stand in docs/accuracy.md, and writes them there.
"""

import os
import platform
import sys

from tools.bench.commands import HEADING
from tools.bench.running import results_of
from tools.blocks import PAGE, write_table

IN_THE_TABLE = ("peers", "scaling", "api", "history", "tags", "robot", "crowd")
NAMES = (*IN_THE_TABLE, "commands", "tracking", "dense", "links", "firmware", "start", "soak")

chosen = sys.argv[1:]
if not set(chosen) <= set(NAMES):
    sys.exit(f"Choose from {', '.join(NAMES)}.")
for name in chosen:
    results_of(name)
if not chosen:
    write_table(PAGE, "commands", [HEADING, *results_of("commands")])
    machine = f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}"
    heading = "Work", f"On {machine}, Python {platform.python_version()}"
    write_table(
        PAGE, "speed", [heading, *(row for name in IN_THE_TABLE for row in results_of(name))]
    )
