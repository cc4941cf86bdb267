import itertools
import json

import pytest

from qaknn.boards import checklist, inventory
from qaknn.boards.adoption import adopt
from qaknn.boards.doctor import check_site, is_short_of_memory
from qaknn.boards.embedding import embed
from qaknn.core.errors import SiteError
from qaknn.core.fix import Finding
from qaknn.sources.source import HeardNetwork
from qaknn.store.edits import Editor
from qaknn.store.observations import Observations
from tests.fakes.sdk import Network
from tests.fakes.terminal import run
from tests.helpers import install_wsta, neighbours, our_networks, snapshot


def test_a_healthy_site_gets_fast_scans_and_a_report_with_no_secrets(board, site):
    networks = our_networks(site) + neighbours(22)
    board.sdk.air = lambda: networks
    text = run("doctor", site.path).stdout
    report = run("doctor", site.path, "--json").stdout
    assert "fast scans (30 ms)" in text
    assert "No problems" in text
    assert json.loads(report)["aps"]["AP2"]["median_dbm"] == -42
    assert json.loads(report)["networks_by_channel"]["6"] == 2
    secrets = site.secrets()
    for private in (secrets.token, secrets.ap_key, secrets.router_password, "aa:bb", "nnn"):
        assert private not in text + report


def test_a_board_that_prints_fixes_is_not_short_of_memory(board, surveyed):
    embed(surveyed, method="best-quartile", printing=True)
    assert "No problems" in run("doctor", surveyed.path).stdout
    assert is_short_of_memory({"heap_free": 8000, "printing": False})
    assert is_short_of_memory({"heap_free": 4000, "printing": True})


def test_an_esp32_s_plain_scans_are_not_blamed_on_its_image(new_board, site):
    board = new_board("esp32")
    networks = our_networks(site)
    board.sdk.air = lambda: networks
    install_wsta(board, site)
    assert "only an ESP8266" in run("doctor", site.path).stdout


def test_what_tracking_has_learned_is_reported(board, surveyed):
    levels = surveyed.radio.scans(1, 1, 1)[0].round().astype(int).tolist()
    networks = our_networks(surveyed, levels)
    board.sdk.air = lambda: networks
    observations = Observations(surveyed)
    observations.keep(surveyed.snapshot(), [Finding("shifted", ("AP2",), shift_db=-29.0)])
    observations.keep_offset(surveyed.snapshot(), "phone", -6.0)
    text = run("doctor", surveyed.path, ok=False).stdout
    assert "AP2 is 29 dB weaker" in text
    assert "phone hears -6.0 dB" in text
    assert "No problems" not in text


def test_each_faulty_ap_is_named(board, site):
    first, second, _, *rest = our_networks(site)
    swing = itertools.cycle([-40, -60])
    board.sdk.air = lambda: [first._replace(channel=6), second._replace(rssi=next(swing)), *rest]
    text = run("doctor", site.path, ok=False).stdout
    for problem in ("AP1 is on channel 6", "AP2 is unsteady", "AP3 is not heard", "plain scans"):
        assert problem in text


def test_the_steadiest_existing_aps_are_adopted_without_their_names(board, site):
    scans = itertools.count()

    def air():
        scan = next(scans)
        return [
            Network("aa:00:00:00:01:00", -70, b"Smith family", 1),
            Network("aa:00:00:00:01:01", -70, b"Smith guests", 1),
            Network("aa:00:00:00:02:00", -40 - 12 * (scan % 2), b"swinging", 6),
            Network("aa:00:00:00:03:00", -60, b"library", 11),
            *[Network("aa:00:00:00:04:00", -30, b"a phone")] * (scan % 2),
        ]

    board.sdk.air = air
    run("adopt", site.path, "--most", 2, "--instead")
    adopted = {name: (ap.bssid[-5:], ap.channel) for name, ap in site.layout.aps.items()}
    assert adopted == {"EX1": ("03:00", 11), "EX2": ("01:00", 1)}
    assert b"Smith" not in b"".join(snapshot(site.path).values())
    run("survey", site.path, "--redo", "RP1", "--scans", 2, "--yes")
    assert site.survey().means_dbm.tolist() == [[-60, -70]]


def hearing(*numbers):
    """A trial scan of the building's APs, of which the first is the strongest."""
    return [{f"aa:00:00:00:{n:02}:00": HeardNetwork(6, -40 - 5 * n) for n in numbers}]


@pytest.mark.parametrize("instead", [False, True])
def test_adopting_is_one_step_to_undo_and_loses_no_reading(surveyed, instead):
    ours = surveyed.layout.aps
    digest = surveyed.survey().digest
    adopt(surveyed, hearing(1), most=5, instead=instead)
    assert list(surveyed.layout.aps) == (["EX1"] if instead else [*ours, "EX1"])
    assert surveyed.layout.retired_aps == (ours if instead else {})
    assert not surveyed.snapshot().orphans
    Editor(surveyed).undo()
    assert surveyed.layout.aps == ours
    assert surveyed.survey().digest == digest


def test_a_retired_ap_is_not_adopted_again_nor_its_name_reused(site):
    adopt(site, hearing(1), most=1)
    Editor(site).retire_aps(["EX1"])
    (scan,) = hearing(1)
    guest_network = {"aa:00:00:00:01:01": scan["aa:00:00:00:01:00"]}
    with pytest.raises(SiteError, match="No new AP"):
        adopt(site, [scan | guest_network], most=5)
    assert list(adopt(site, hearing(1, 2), most=5)) == ["EX2"]


def test_the_sites_warnings_are_shown_with_or_without_a_wsta(board, surveyed):
    adopt(surveyed, hearing(1), most=1)
    (warning,) = surveyed.warnings()
    assert warning in run("doctor", surveyed.path, ok=False).stdout
    assert warning in run("doctor", surveyed.path, "--wsta", "nobody", ok=False).stdout


def test_a_site_with_no_wsta_is_still_checked(small, site):
    done = run("doctor", small.path, ok=False)
    assert "3 APs, 3 RPs, 0 zones and 3 captures" in done.stdout
    assert f"Not flashed: A, B, C. Run `qaknn flash {small.path}`" in done.stdout
    assert "The site has no WSTA" in done.stderr
    assert "No problems found in the site's files" in run("doctor", site.path, ok=False).stdout
    assert run("doctor", site.path, "--json", ok=False).stdout == ""


def test_adopting_says_first_that_scans_will_be_slower(board, site):
    others = [
        Network(f"aa:00:00:00:{channel:02}:00", -60, channel=channel) for channel in (1, 4, 11)
    ]
    networks = our_networks(site) + others
    board.sdk.air = lambda: networks
    run("doctor", site.path)
    before = site.layout_text()
    refused = run("adopt", site.path, typed="n\n", ok=False).stderr
    assert "about 0.45 s, where it takes 0.06 s now" in refused
    assert "--yes" in run("adopt", site.path, ok=False).stderr  # nobody is there to answer
    assert site.layout_text() == before
    assert "a scan would take" not in run("adopt", site.path, "--same-channels").stderr
    assert site.layout.channels() == [4]
    assert len(site.layout.aps) == 9


def test_the_advice_after_adopting_puts_the_new_ap_to_use(board, surveyed):
    networks = [*our_networks(surveyed), Network("aa:00:00:00:01:00", -60)]
    board.sdk.air = lambda: networks
    assert run("adopt", surveyed.path).stderr.endswith(f"qaknn survey {surveyed.path} --again\n")
    run("survey", surveyed.path, "--again", "--scans", 1, "--yes")
    survey = surveyed.survey()
    assert survey.means_dbm[:, survey.aps.index("EX1")].tolist() == [-60] * 16


def test_the_checklist_passes_on_sound_boards_and_names_nobody(board, site):
    networks = our_networks(site) + neighbours(5)
    board.sdk.air = lambda: networks
    text = run("doctor", site.path, "--checklist", "--minutes", 0, "--wsta", board.port).stdout
    assert text.count("- [x] **Passed.**") == 8
    assert text.count("- [ ] **Not tried.**") == 3
    for private in (site.secrets().token, "aa:bb", "127.0.0.1", str(site.path), board.port):
        assert private not in text


def test_the_checklist_fails_a_misnamed_ap_and_a_restart(board, site, monkeypatch):
    first, *rest = our_networks(site)
    board.sdk.air = lambda: [first._replace(ssid=b"MicroPython-abcdef"), *rest]
    real = checklist._noise

    def restart_in_the_next_scan(diagnosis):
        def restart(*_):
            board.sdk.on_scan = lambda *_: None
            board.reset()

        board.sdk.on_scan = restart
        return real(diagnosis)

    monkeypatch.setattr(checklist, "_noise", restart_in_the_next_scan)
    done = run("doctor", site.path, "--checklist", "--minutes", 0, "--json", ok=False)
    checks = json.loads(done.stdout)["checklist"]
    misnamed, restarted = [check["seen"] for check in checks if check["result"] == "failed"]
    assert misnamed == "Not so: AP1."
    assert "1 failed request" in restarted


def test_an_embedded_table_that_is_older_than_the_survey_is_named(board, surveyed):
    run("embed", surveyed.path)
    assert "The table" not in run("doctor", surveyed.path, ok=True).stdout
    Editor(surveyed).drop_captures("RP1")
    assert "The table on the WSTA is older" in run("doctor", surveyed.path, ok=False).stdout


def test_boards_that_are_out_of_date_for_one_reason_share_a_line(site):
    layout = site.layout
    for number, name in enumerate(layout.aps):
        held = inventory.settings(inventory.Slot("ap", name), layout, site.secrets())
        held |= {"chip": "esp8266", "bssid": layout.aps[name].bssid}
        site.edit({"boards": {f"5c:cf:7f:00:00:0{number}": held}})
    site.edit({"radio": {"channel": 9}})
    (line,) = check_site(site)
    assert "AP7, AP8 are each out of date: it is on channel 4, not 9" in line
