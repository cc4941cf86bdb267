import errno
import os
import subprocess

import pytest

from qaknn.core.errors import QaknnError
from qaknn.core.fix import Fix
from qaknn.core.motion import Pose
from qaknn.core.scan import Scan
from qaknn.live.batch import track_file
from qaknn.live.recorder import Recorder, recording
from qaknn.live.site_hub import SiteHub
from qaknn.store.edits import Editor
from qaknn.store.locator import Locator
from qaknn.tracking.events import Motion
from tests.helpers import SURVEY, until, write


def record(site, path, time, **levels):
    Recorder(path, lambda: site.layout).write([("cat", Scan(time, levels))])


def test_a_recording_goes_on_after_a_power_cut_and_a_change_of_aps(small, tmp_path):
    walk = tmp_path / "walk.csv"
    record(small, walk, 1, A=-41, B=-60)
    with walk.open("a") as file:
        file.write("2,cat,-4")
    record(small, walk, 3, A=-42)
    Editor(small).rename("ap", "A", "door")
    small.edit({"aps": {"D": {}}})
    record(small, walk, 4, door=-43, D=-70)
    assert walk.read_text(encoding="utf-8-sig").splitlines() == [
        "time,wsta,door,B,C,D",
        "1,cat,-41,-60,,not asked",
        "3,cat,-42,,,not asked",
        "4,cat,-43,,,-70",
    ]
    assert [fix.time for fix in track_file(Locator(small, "mean-knn"), walk)] == [1, 3, 4]


def test_a_recording_gains_a_column_for_delays_and_goes_on_with_it(small, tmp_path):
    walk = tmp_path / "walk.csv"
    for time, delay_s in enumerate([0, 1.5, 0.25]):
        scan = Scan(time, {"A": -41}, delay_s=delay_s)
        Recorder(walk, lambda: small.layout).write([("cat", scan)])
    assert walk.read_text(encoding="utf-8-sig").splitlines() == [
        "time,wsta,A,B,C,delay",
        "0,cat,-41,,,0",
        "1,cat,-41,,,1.5",
        "2,cat,-41,,,0.25",
    ]


def test_a_drive_replays_to_the_same_fixes_with_the_odometry_beside_it(small, tmp_path):
    walk = tmp_path / "walk.csv"
    hub = SiteHub(small, serving=True)
    live = []
    hub.listeners.append(lambda fix, scan: live.extend([fix] if scan else []))
    with recording(hub, walk) as recorder, hub.listening(recorder), hub:
        hub.call(lambda: hub.devices.pushing_device("robot"))
        for step in range(60):
            time = 1.8e9 + step / 4
            hub.feed(Motion("robot", (Pose(time, step / 32, 0, 0),)))
            if step % 8 == 0:
                hub.feed(Scan(time, {"A": -40 - step // 4, "B": -60}, "robot", delay_s=1.5))

    def replayed():
        return [(fix.x, fix.y, fix.heading) for fix in track_file(Locator(small), walk)]

    assert replayed() == [(fix.x, fix.y, fix.heading) for fix in live]
    assert len((tmp_path / "walk.odometry.csv").read_bytes().splitlines()) == 1 + 60
    (tmp_path / "walk.odometry.csv").unlink()
    assert replayed() != [(fix.x, fix.y, fix.heading) for fix in live]


@pytest.mark.parametrize(
    "content", [SURVEY.encode(), b"\xff\xfe\0", "\ufefftime,wsta,x,A\n1,cat,2,-40\n3".encode()]
)
def test_another_file_is_refused_and_left_alone(small, tmp_path, content):
    path = tmp_path / "other.csv"
    path.write_bytes(content)
    with pytest.raises(QaknnError, match="not a recording"):
        record(small, path, 1, A=-41)
    assert path.read_bytes() == content


def test_git_ignores_a_recording_in_the_site(small):
    walk = small.path / "my walk [1].csv"
    for _ in range(2):
        with recording(SiteHub(small), walk):
            pass
    subprocess.run(["git", "init", "-q"], cwd=small.path, check=True)
    subprocess.run(["git", "check-ignore", "-q", walk.name], cwd=small.path, check=True)
    assert (small.path / ".gitignore").read_text().count("walk") == 2  # and its odometry


def test_a_full_disk_costs_only_its_scans_and_one_command_has_the_file(
    small, tmp_path, monkeypatch, caplog
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    hub = SiteHub(small, method="mean-knn")
    walk = write(tmp_path / "walk.csv", "")
    fix = Fix(status="ok", method="", wsta="cat")
    with recording(hub, walk) as listen:
        with pytest.raises(QaknnError, match="Another command"), recording(hub, walk):
            pass
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            listen(fix, Scan(1, {"A": -41}))
            until(lambda: "No space" in caplog.text)
        listen(fix, Scan(2, {"A": -42}))
    assert walk.read_text(encoding="utf-8").splitlines()[1:] == ["2,cat,-42,,"]
