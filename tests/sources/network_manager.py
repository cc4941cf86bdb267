"""NetworkManager on a private bus: dbusmock's objects, with the real one's ways of scanning."""

import os
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

from tests.helpers import missing, program, until

jeepney = pytest.importorskip("jeepney", reason="NetworkManager is for Linux")

from jeepney.io.blocking import open_dbus_connection  # noqa: E402
from jeepney.wrappers import unwrap_msg  # noqa: E402

NAME = "org.freedesktop.NetworkManager"
WIRELESS = f"{NAME}.Device.Wireless"
MOCK = "org.freedesktop.DBus.Mock"
PROPERTIES = "org.freedesktop.DBus.Properties"
SYSTEM_PYTHON = "/usr/bin/python3"  # which has the distribution's dbusmock
ADAPTER = "/org/freedesktop/NetworkManager/Devices/wlan0"
SCAN_S = 3.0
CONNECTED_PERIOD_S = 8.0
MOCK_MANAGER = ["-m", "dbusmock", "--system", "--template", "networkmanager"]


@contextmanager
def _process(command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def private_bus():
    command = [program("dbus-daemon"), "--session", "--nofork", "--print-address"]
    with _process(command, stdout=subprocess.PIPE, text=True) as daemon:
        yield daemon.stdout.readline().strip()


@contextmanager
def mock_manager(address):
    if not os.access(SYSTEM_PYTHON, os.X_OK):
        missing("python3-dbusmock")
    environment = os.environ | {"DBUS_SYSTEM_BUS_ADDRESS": address}
    with ExitStack() as stack:
        command = [SYSTEM_PYTHON, *MOCK_MANAGER]
        process = stack.enter_context(_process(command, env=environment, stdout=subprocess.DEVNULL))
        bus = stack.enter_context(open_dbus_connection(address))

        def is_up():
            if process.poll() is not None:
                missing("python3-dbusmock")
            return bus.send_and_get_reply(jeepney.message_bus.NameHasOwner(NAME)).body[0]

        until(is_up)
        yield bus


class NetworkManager:
    """It stands in for the `time` module too: its clock runs, and it scans, while others sleep.

    `air` gives the (BSSID, MHz, dBm) that a scan hears. As in the real one, an entry outlives
    its last hearing, and its time is rounded twice.
    """

    def __init__(self, bus):
        self.air = list
        self.now_s = 1000.4
        self.is_stuck = False
        self.connected = None  # the BSSID whose level is overwritten just after each scan
        self.scan_ends_s = None
        self._bus = bus
        self._began_s = 0.0
        self._heard_s = {}
        self._mock("/org/freedesktop", "Reset")
        self._mock("/org/freedesktop", "AddWiFiDevice", "ssi", "wlan0", "wlan0", 100)
        self._mock(ADAPTER, "AddProperty", "ssv", WIRELESS, "LastScan", ("x", -1))

    def __getattr__(self, name):
        return getattr(time, name)

    def clock_gettime(self, _):
        return self.now_s

    def monotonic(self):
        return self.now_s

    def sleep(self, seconds):
        if self._mock(ADAPTER, "GetMethodCalls", "s", "RequestScan")[0]:
            self._mock(ADAPTER, "ClearCalls")
            if self.scan_ends_s is None and not self.is_stuck:
                self._began_s = max(self.now_s, self._began_s + CONNECTED_PERIOD_S)
                self.scan_ends_s = self._began_s + SCAN_S
        self.now_s += seconds
        if self.scan_ends_s is not None and self.now_s >= self.scan_ends_s:
            self.finish_scan(self.scan_ends_s)

    def finish_scan(self, ended_s):
        self.scan_ends_s = None
        overwritten = []
        for bssid, mhz, dbm in self.air():
            percent = 100 - int(100 * (-40 - min(max(dbm, -100), -40)) / 60)
            name = bssid.replace(":", "")
            path = f"/org/freedesktop/NetworkManager/AccessPoint/{name}"
            if path not in self._heard_s:
                entry = ADAPTER, name, "Smith family", bssid.upper(), 2, mhz, 54000, percent, 0
                self._mock("/org/freedesktop", "AddAccessPoint", "ssssuuuyu", *entry)
            self.set(path, "AccessPoint", "Strength", ("y", percent))
            if bssid == self.connected:
                overwritten = [(path, 120 + min(max(dbm, -90), -20))]
            self._heard_s[path] = ended_s - (SCAN_S - 0.1 if mhz < 3000 else 0.1)
        for path, heard_s in self._heard_s.items():
            last_seen_s = int(ended_s - int(ended_s - heard_s))
            self.set(path, "AccessPoint", "LastSeen", ("i", last_seen_s))
        self.set(ADAPTER, "Device.Wireless", "LastScan", ("x", int(1000 * ended_s)))
        for path, percent in overwritten:
            self.set(path, "AccessPoint", "Strength", ("y", percent))

    def refuse(self, error):
        code = f"raise dbus.exceptions.DBusException('refused', name='{error}')"
        self._mock(ADAPTER, "AddMethod", "sssss", WIRELESS, "RequestScan", "a{sv}", "", code)

    def unplug(self):
        self._mock("/org/freedesktop", "RemoveObject", "s", ADAPTER)

    def set(self, path, interface, name, value):
        self._call(path, PROPERTIES, "Set", "ssv", (f"{NAME}.{interface}", name, value))

    def _mock(self, path, method, signature=None, *arguments):
        return self._call(path, MOCK, method, signature, arguments)

    def _call(self, path, interface, method, signature, arguments):
        address = jeepney.DBusAddress(path, NAME, interface)
        message = jeepney.new_method_call(address, method, signature, arguments)
        return unwrap_msg(self._bus.send_and_get_reply(message, timeout=20))
