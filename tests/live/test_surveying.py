import subprocess
from itertools import islice

import pytest

from qaknn.core.errors import LinkError, SiteError
from qaknn.live.client import connect
from qaknn.live.pending import pending_rps
from qaknn.live.survey import capture
from qaknn.store.edits import Editor
from tests.fakes.sdk import Network
from tests.fakes.terminal import run
from tests.helpers import QAKNN, bssid, our_networks, until


def saved(site, rp):
    return sum(len(capture) for capture in site.captures() if capture.truth.name == rp)


def test_it_asks_at_each_rp_and_resumes(board, site):
    first = run("survey", site.path, "--scans", 3, typed="\ns\n\nq\n").stderr
    assert "RP1 (1 of 16) is at x 0.4375, y 0.445" in first
    assert "@ stand here" in first
    assert pending_rps(site)[:2] == ["RP6", "RP16"]
    assert "RP6 (1 of 14)" in run("survey", site.path, "--scans", 3, typed="\n" * 14).stderr
    assert [saved(site, rp) for rp in site.layout.rps] == [3] * 16


def test_redo_add_and_drop(board, site):
    run("survey", site.path, "--add", "door", "--at", "1,2.5", "--scans", 2, "--yes")
    assert (site.layout.rps["door"].y, saved(site, "door")) == (2.5, 2)
    run("survey", site.path, "--redo", "DOOR", "--scans", 3, "--yes")
    assert saved(site, "door") == 3
    run("survey", site.path, "--drop", "door")
    assert ("door" in site.layout.rps, site.captures()) == (False, [])
    assert len(list(site.dropped_path.iterdir())) == 2


def test_a_silent_ap_is_named_before_anything_is_surveyed(board, site):
    networks = our_networks(site)[:-1]
    board.sdk.air = lambda: networks
    assert "Not heard: AP8" in run("survey", site.path, typed="\n", ok=False).stderr
    assert site.captures() == []


def test_a_killed_survey_keeps_its_scans_and_takes_only_the_rest(board, site):
    command = [*QAKNN, "survey", site.path, "--yes", "--scans", "500"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        until(lambda: saved(site, "RP1") >= 5)
        process.kill()
    kept = saved(site, "RP1")
    assert pending_rps(site)[0] == "RP1"
    with connect(site) as wsta:
        assert len(list(capture(site, wsta, "RP1", scans=kept + 4))) == 4
    assert (saved(site, "RP1"), pending_rps(site)[0]) == (kept + 4, "RP6")


def test_it_carries_on_through_a_reboot_and_gives_up_on_a_dead_board(board, site):
    with connect(site, board.url) as wsta:
        steps = capture(site, wsta, "RP1", scans=300)
        list(islice(steps, 3))
        board.reset()
        assert any(step.trouble for step in steps)
        assert next(step for step in steps if not step.trouble).saved == saved(site, "RP1")
        steps.close()
        board.power_off()
        kept = saved(site, "RP1")
        with pytest.raises(LinkError, match="are saved"):
            list(capture(site, wsta, "RP1", scans=300, redo=True, patience_s=0.2))
    assert saved(site, "RP1") == kept


def test_a_capture_that_hears_nothing_replaces_nothing(board, surveyed):
    board.sdk.air = list
    with connect(surveyed) as wsta, pytest.raises(SiteError, match="No AP was heard"):
        list(capture(surveyed, wsta, "RP1", scans=3, redo=True))
    assert saved(surveyed, "RP1") == 30


def test_a_line_torn_by_a_power_cut_is_not_a_reading(board, site):
    with connect(site) as wsta:
        path = list(islice(capture(site, wsta, "RP1"), 3))[-1].path
    path.write_bytes(path.read_bytes()[:-2])
    assert site.survey().stays[0].rssi_dbm[:, -1].tolist() == [-48, -48]


def test_an_ap_added_during_a_capture_is_listened_for_in_all_of_its_scans(board, site):
    networks = [*our_networks(site), Network(bssid(9), -59)]
    board.sdk.air = lambda: networks
    with connect(site) as wsta:
        steps = capture(site, wsta, "RP1", scans=8)
        list(islice(steps, 3))
        site.edit({"aps": {"AP9": {"bssid": bssid(9)}}})
        assert list(steps)[-1].path == site.captures()[-1].path
    before, after = site.captures()
    assert (len(before), len(before.columns), before.state) == (3, 8, "partial")
    assert after.rssi_dbm[:, -1].tolist() == [-59] * 8


def test_an_interrupted_redo_keeps_the_good_capture(board, surveyed):
    digest = surveyed.survey().digest
    with connect(surveyed) as wsta:
        steps = capture(surveyed, wsta, "RP1", scans=20, redo=True)
        list(islice(steps, 5))
        steps.close()
    assert surveyed.survey().digest == digest


def test_an_interrupted_capture_can_be_undone(board, site):
    with connect(site) as wsta:
        steps = capture(site, wsta, "RP1")
        next(steps)
        steps.close()
    assert (Editor(site).undo(), site.captures()) == ("capturing RP1", [])


def test_a_killed_capture_is_the_step_that_undo_takes_back(board, site):
    run("survey", site.path, "--add", "good", "--at", "1,1", "--scans", 2, "--yes")
    command = [*QAKNN, "survey", site.path, "--yes", "--scans", "5000"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        until(lambda: len(site.captures()) == 2)
        process.kill()
    assert Editor(site).undo() != "capturing good"
    assert [capture.truth.name for capture in site.captures()] == ["good"]


def test_a_capture_follows_a_rename_and_ends_if_it_is_dropped(board, site):
    with connect(site) as wsta:
        steps = capture(site, wsta, "RP1", scans=6)
        next(steps)
        Editor(site).rename("rp", "RP1", "desk")
        assert list(steps)[-1].rp == "desk"
        assert (saved(site, "desk"), site.warnings()) == (6, [])
        steps = capture(site, wsta, "RP2")
        next(steps)
        Editor(site).remove_rp("RP2")
        with pytest.raises(SiteError, match="dropped the capture"):
            next(steps)
    assert (len(site.captures()), site.warnings()) == (1, [])


def test_a_zone_is_redone_over_two_sittings(room):
    with room.wsta(scan_s=0):
        run("survey", room.site.path, "--redo-zone", "west", "--scans", 2, typed="\n\nq\n")
        assert len(pending_rps(room.site)) == 6
        assert len(room.site.survey().places) == 16
        run("survey", room.site.path, "--scans", 2, "--yes")
    for name, rp in room.site.layout.rps.items():
        assert saved(room.site, name) == (2 if rp.x < 1.75 else 30)


@pytest.mark.parametrize("options", [["--redo-all"], ["--redo-round"], ["--redo-ap", "AP2"]])
def test_each_redo_of_the_whole_site_walks_every_rp(room, options):
    with room.wsta(scan_s=0):
        said = run("survey", room.site.path, *options, "--scans", 2, typed="\nq\n").stderr
    assert "RP1 (1 of 16)" in said
    assert "15 RPs to go" in said
