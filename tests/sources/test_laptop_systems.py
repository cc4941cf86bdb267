"""Windows and macOS: the real lswifi, over stand-ins for each system's documented calls."""

import ctypes
import importlib
import sys
import time
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from lswifi import wlanapi

from qaknn.core.errors import LinkError
from qaknn.sources.laptop import windows
from qaknn.sources.laptop.radio import Beacon
from tests.helpers import bssid

A, B, C = map(bssid, (1, 2, 3))


@pytest.fixture
def dll(monkeypatch):
    """wlanapi.dll. Its list holds an entry that the scan has heard, and one from before."""
    memory = ctypes.create_string_buffer(10_000)
    listing = wlanapi.WLANBSSList.from_buffer(memory)
    listing.NumberOfItems = 2
    entries = (wlanapi.WLANBSSEntry * 2).from_address(ctypes.addressof(listing.wlanBssEntries))

    def list_networks(*arguments):
        for entry, at, age_s in zip(entries, (A, B), (-1, 1), strict=True):
            entry.dot11Bssid[:] = bytes.fromhex(at.replace(":", ""))
            entry.dot11BssType = 1
            entry.Rssi = -52
            entry.ChCenterFrequency = 5_180_000
            entry.HostTimestamp = int((time.time() - age_s) * 1e7) + 116_444_736_000_000_000
        arguments[-1]._obj.contents = listing
        return 0

    dll = Mock(WlanGetNetworkBssList=Mock(side_effect=list_networks))
    for call in (dll.WlanOpenHandle, dll.WlanCloseHandle, dll.WlanScan):
        call.return_value = 0
    adapter = SimpleNamespace(guid=wlanapi.GUID())
    monkeypatch.setattr(wlanapi, "WLAN_API", dll)
    monkeypatch.setattr(wlanapi.WLAN, "get_wireless_interfaces", lambda: {0: adapter})
    monkeypatch.setattr(wlanapi.WLAN, "get_connected_bssid", lambda _: None)
    monkeypatch.setattr(windows, "_SCAN_S", 0)
    return dll


def test_windows_gives_only_what_it_has_heard_since_we_asked(dll):
    assert windows.listen() == [Beacon(A, 5180, -52)]
    assert dll.WlanScan.call_count == 1


@pytest.mark.parametrize(
    ("code", "message"),
    [(5, "Let desktop apps access your location"), (0x80342002, "Wi-Fi is off"), (50, "could not")],
)
def test_windows_refusals_name_the_setting_and_leak_no_handle(dll, code, message):
    dll.WlanScan.return_value = code
    with pytest.raises(LinkError, match=message):
        windows.listen()
    assert dll.WlanCloseHandle.call_count == dll.WlanOpenHandle.call_count


def cw_network(at, channel, rssi_dbm):
    def answering(**values):
        return SimpleNamespace(**{name: Mock(return_value=v) for name, v in values.items()})

    band = 1 if channel <= 14 else 2
    return answering(
        bssid=at,
        rssiValue=rssi_dbm,
        noiseMeasurement=-90,
        wlanChannel=answering(channelNumber=channel, channelBand=band, channelWidth=1),
        ssidData=None,
        informationElementData=None,
        beaconInterval=100,
        ibss=False,
    )


@pytest.fixture
def mac(monkeypatch):
    """Listens with this in CoreWLAN's cache, and these results of its scans, the last repeating."""
    core_wlan = Mock()
    monkeypatch.setitem(sys.modules, "CoreWLAN", core_wlan)
    monkeypatch.setitem(sys.modules, "objc", SimpleNamespace(autorelease_pool=nullcontext))
    macos = importlib.import_module("qaknn.sources.laptop.macos")
    monkeypatch.setattr(macos, "CWWiFiClient", core_wlan.CWWiFiClient)
    monkeypatch.setattr(macos, "prepare_location_services", Mock())
    monkeypatch.setattr(macos, "_PAUSE_S", 0)
    adapter = core_wlan.CWWiFiClient.sharedWiFiClient().interface()

    def listen(cached, *scans):
        adapter.cachedScanResults.return_value = [cw_network(*entry) for entry in cached]
        results = [scan and [cw_network(*entry) for entry in scan] for scan in scans]
        results += results[-1:] * 2
        adapter.scanForNetworksWithSSID_error_.side_effect = [(each, None) for each in results]
        return {reading.bssid: reading.rssi_dbm for reading in macos.listen()}

    return listen


def test_macos_gives_no_channel_that_it_answers_from_its_cache(mac):
    cached = [(A, 1, -50), (B, 6, -60), (C, 36, -70)]
    moved = [(A, 1, -51), (B, 6, -61), (C, 36, -71)]
    assert mac(cached, moved) == {A: -51, B: -61, C: -71}
    assert mac(cached, cached, moved) == {A: -51, B: -61, C: -71}
    assert mac(cached, moved[:2] + cached[2:]) == {A: -51, B: -61}
    assert mac(cached, moved[:1] + cached[1:]) == {}
    assert mac(cached, cached) == {}
    assert mac(cached, None) == {}


def test_macos_without_the_permission_names_the_setting(mac):
    with pytest.raises(LinkError, match="Privacy & Security > Location Services"):
        mac([], [(None, 1, -50)])
