import pytest

from qaknn.boards import firmware
from tests.fakes.sdk import AP, STA


def test_it_is_the_papers_ap_with_its_own_name_and_key(new_board, site):
    board, secrets = new_board(), site.secrets()
    board.install(firmware.compiled("ap"), firmware.ap_config("AP3", site.layout, secrets))
    board.wait_for(f"{board.sdk.bssid} ready".encode())
    assert board.sdk.on == {AP: True, STA: False}
    assert board.sdk.mode == 2
    assert board.sdk.settings[AP] == {
        "ssid": f"qaknn-{secrets.site_id}-AP3",
        "channel": 4,
        "security": 3,
        "key": secrets.ap_key,
        "txpower": 17,
    }
    changes = [call for call in board.sdk.calls if not isinstance(call[-1], str)]
    assert changes[0][0] == "phy_mode"
    assert changes[-1][2] == {"txpower": 17}
    assert secrets.token not in (board.files / "config.json").read_text()


def test_the_site_can_change_the_radio(new_board, site):
    site.edit({"radio": {"channel": 9, "standard": "b", "txpower_dbm": 5}})
    board = new_board()
    board.install(firmware.compiled("ap"), firmware.ap_config("AP1", site.layout, site.secrets()))
    board.wait_for(b"ready")
    settings = board.sdk.settings[AP]
    assert (settings["channel"], settings["txpower"], board.sdk.mode) == (9, 5, 1)


@pytest.mark.parametrize("role", ["ap", "wsta"])
def test_a_broken_config_does_not_leave_the_public_ap_on(new_board, role):
    board = new_board()
    assert board.sdk.on[AP]
    board.install(firmware.compiled(role), None)
    board.wait_for(b">>> ")
    assert not board.sdk.on[AP]


@pytest.mark.parametrize(("wanted_dbm", "given_dbm"), [(17, 16.5), (0, 2)])
def test_an_esp32_is_the_same_ap_at_the_nearest_power(new_board, site, wanted_dbm, given_dbm):
    site.edit({"radio": {"txpower_dbm": wanted_dbm}})
    board = new_board("esp32c3")
    config = firmware.ap_config("AP3", site.layout, site.secrets())
    board.install(firmware.compiled("ap", "esp32"), config)
    board.wait_for(f"{config['ssid']} {board.sdk.bssid} ready".encode())
    assert board.sdk.on == {AP: True, STA: False}
    settings = board.sdk.settings[AP]
    assert (settings["protocol"], settings["security"], settings["txpower"]) == (3, 3, given_dbm)
