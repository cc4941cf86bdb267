"""Usage: python -m tools.accuracy [--check | --peers] [SUITE ...]"""

import sys

from threadpoolctl import threadpool_limits

from tests.helpers import DATASETS, ROOT
from tools.accuracy.command import main

with threadpool_limits(1):
    sys.exit(main(sys.argv[1:], DATASETS, ROOT / "docs/accuracy.md"))
