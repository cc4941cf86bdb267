"""how long the command takes to start"""

import subprocess
import sys

from tools.bench.timing import Results, side_by_side


def run() -> Results:
    def python(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    ours, numpy = side_by_side(
        2, lambda: python("-m", "qaknn", "--help"), lambda: python("-c", "import numpy")
    )
    yield "`qaknn --help`", f"{ours:.2f} s, {ours / numpy:.1f} of the time to import numpy"
