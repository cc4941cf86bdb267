"""Locating on the board, through the whole firmware under MicroPython, beside the laptop."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qaknn.store.locator import Locator
from qaknn.store.transfers import import_survey
from tests.boards.test_embedding import board_fixes, with_bssids
from tests.fakes.nodemcu import NodeMcu
from tools.accuracy.cases import WINDOW, tests
from tools.blocks import Cells

SETS = {
    "feng_office": "Feng office",
    "feng_corridor": "Feng corridor",
    "cardiff_esp32": "Cardiff",
    "tetam_ble": "TETAM",
}


def table(datasets: Path) -> Iterator[Cells]:
    yield "Set", "Test points", "On the board", "On the laptop"
    for folder, title in SETS.items():
        (trial,) = tests(datasets / folder)
        asked = [window for window in trial.asked if len(window) == WINDOW]
        with TemporaryDirectory() as scratch, closing(NodeMcu(Path(scratch, "board"))) as board:
            aps = trial.survey.with_name("aps.csv")
            site = with_bssids(import_survey(Path(scratch, "site"), trial.survey, aps).site)
            windows = [window.scans.columns(tuple(site.layout.aps)) for window in asked]
            on_board = board_fixes(board, site, windows)
            on_laptop = [(fix.x, fix.y) for fix in map(Locator(site).locate, windows)]
        true_xy = np.array([window.xy[0] for window in asked])
        errors_m = (np.hypot(*(np.array(xy) - true_xy).T) for xy in (on_board, on_laptop))
        yield title, str(len(asked)), *(f"{each.mean():.2f}" for each in errors_m)
