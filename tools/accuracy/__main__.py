"""Usage: python -m tools.accuracy [NAME ...] [--check | --peers | --ablate [SETTING ...]]"""

import logging
import sys

from threadpoolctl import threadpool_limits

from tests.helpers import DATASETS
from tools.accuracy.command import main
from tools.blocks import PAGE

logging.disable(logging.WARNING)  # the reader's notes on each file would bury the figures
with threadpool_limits(1):
    sys.exit(main(sys.argv[1:], DATASETS, PAGE))
