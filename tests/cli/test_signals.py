import signal
import subprocess
import sys

import pytest

from qaknn.store.edits import Editor
from tests.helpers import QAKNN, until


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_survey_that_is_ended_from_outside_is_the_step_to_undo(room, name):
    site = room.site
    Editor(site).add_zone("attic", [(0, 0), (1, 0), (1, 1)])
    before = len(site.captures())
    command = [*QAKNN, "survey", site.path, "--again", "--scans", "5000", "--yes"]
    # As in a terminal, even where the tests run under nohup.
    hears_it = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with room.wsta(scan_s=0.02), subprocess.Popen(command, **hears_it) as survey:
        try:
            until(lambda: len(site.captures()) > before and len(site.captures()[-1]) > 2)
            survey.send_signal(getattr(signal, name))
            survey.wait(30)
        finally:
            survey.kill()
    Editor(site).undo()
    assert len(site.captures()) == before
    assert "attic" in site.layout.zones
