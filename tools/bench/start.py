"""how long the command takes to start"""

import subprocess
import sys

from tools.bench.timing import side_by_side


def run() -> None:
    def python(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    ours, numpy = side_by_side(
        2, lambda: python("-m", "qaknn", "--help"), lambda: python("-c", "import numpy")
    )
    print(f"  qaknn --help takes {ours / numpy:.2f} times as long as importing numpy")
