"""The lesson of docs/class.md, in the simulator."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

from qaknn.cli.views import links
from qaknn.simulation.room import Carrier, SimulatedRoom
from qaknn.store.site import Site
from tests.fakes.terminal import run
from tests.helpers import ROOT, owner, until

PAGE = (ROOT / "docs/class.md").read_text(encoding="utf-8")
CORNERS = ["RP1", "RP4", "RP13", "RP16"]


def commands(name):
    return [shlex.split(line, comments=True) for line in re.findall(rf"qaknn ({name} .*)", PAGE)]


def student(server):
    """Returns the RPs that vote at the last one of the survey."""
    url = server.links()[0]

    def press(action, **fields):
        owner.post(f"{url}page/{action}", json=fields).raise_for_status()

    def shown():
        return owner.get(f"{url}page/now?neighbours=wsta").json()

    try:
        press("edit/set_scans_per_capture", scans=50)
        for rp in CORNERS:
            press("capture", where=rp)
            until(lambda: not shown()["capture"]["running"])
        press("method", name="quartile-majority")
        press("k", k=5)
        (votes,) = until(lambda: [it for it in shown()["neighbours"] if len(it["voters"]) == 5])
        return [voter["name"] for voter in votes["voters"]]
    finally:
        server.stop()


def test_students_survey_watch_and_evaluate_with_no_boards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Carrier, "in_the_middle", lambda *_: Carrier(1, 1, scan_s=0.001))
    lessons = []
    with ThreadPoolExecutor() as pool:
        monkeypatch.setattr(
            links, "show_links", lambda it: lessons.append(pool.submit(student, it))
        )
        run(*commands("demo")[0], "--port", 0)
    assert lessons[0].result() == ["RP16"] * 5
    assert [capture.truth.name for capture in Site("class").captures()] == CORNERS
    # The report is slow to draw, and four RPs are too few for the other tests with this k.
    for command in commands("evaluate"):
        words = [word for word in command if "report" not in word]
        assert "quartile-centroid" in run(*words, "--no-sweep", "--only", "between_rps").stdout


def test_a_kept_room_sounds_the_same_after_aps_are_retired_and_restored(tmp_path):
    def heard():
        room = SimulatedRoom(tmp_path / "class")
        return room.radio.mean_dbm(1, 2).tolist(), set(room.site.layout.bssids)

    levels_dbm, bssids = heard()
    run("edit", tmp_path / "class", "retire", "AP1")
    assert heard() == (levels_dbm, bssids - {min(bssids)})
    run("edit", tmp_path / "class", "restore", "AP1")
    assert heard() == (levels_dbm, bssids)
