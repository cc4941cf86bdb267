import itertools
import json

from tests.fakes.sdk import Network
from tests.helpers import neighbours, our_networks, run, snapshot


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
