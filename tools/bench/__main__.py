"""Usage: python -m tools.bench [NAME ...]"""

import sys
from importlib import import_module

from threadpoolctl import threadpool_limits

NAMES = (
    "peers",
    "tracking",
    "changes",
    "dense",
    "links",
    "api",
    "firmware",
    "start",
    "commands",
    "scaling",
    "zones",
    "crowd",
    "history",
    "tags",
    "robot",
    "survey",
    "soak",
)

if not set(sys.argv[1:]) <= set(NAMES):
    sys.exit(f"Choose from {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    benchmark = import_module(f"tools.bench.{name}")
    print(f"\n{name}: {benchmark.__doc__}")
    with threadpool_limits(1):
        benchmark.run()
