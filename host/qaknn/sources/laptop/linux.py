"""Scans from NetworkManager, over D-Bus, since nmcli does not say how old a reading is."""

import time
from collections import deque
from collections.abc import Iterable
from typing import Any

from jeepney import (
    DBusAddress,
    DBusErrorResponse,
    HeaderFields,
    MatchRule,
    Message,
    message_bus,
    new_method_call,
)
from jeepney.io.blocking import DBusConnection, open_dbus_connection
from jeepney.wrappers import unwrap_msg

from qaknn.core.errors import LinkError
from qaknn.sources.laptop.radio import NO_ADAPTER, Beacon

_MANAGER = "org.freedesktop.NetworkManager"
_DEVICE = f"{_MANAGER}.Device"
_WIRELESS = f"{_MANAGER}.Device.Wireless"
_ACCESS_POINT = f"{_MANAGER}.AccessPoint"
_PROPERTIES = "org.freedesktop.DBus.Properties"
_UNMANAGED = 10  # states of a device
_DISCONNECTED = 30  # the lowest in which it scans

_REPLY_S = 10.0
_SCAN_S = 25.0  # a request waits up to 8 s for its turn
_POLL_S = 0.25
# An AP's LastSeen is in whole seconds, and may be off by one either way. So after a pause of
# twice that, an entry of the scan before cannot pass for a new one.
_ROUNDING_S = 1.0
_PAUSE_S = 2 * _ROUNDING_S

_NOT_RUNNING = (
    "The laptop scans through NetworkManager, which does not answer. Start it with "
    "`sudo systemctl start NetworkManager`. In WSL or a container, run qaknn outside instead."
)
_NOT_ALLOWED = (
    "NetworkManager does not let this login scan. Run qaknn at the computer itself, and not "
    f"over SSH, or grant the polkit action {_MANAGER}.wifi.scan, as docs/phones.md shows."
)
_SWITCHED_OFF = "Wi-Fi is off. Leave airplane mode, or run `nmcli radio wifi on`."
_REFUSALS = {
    "org.freedesktop.DBus.Error.ServiceUnknown": _NOT_RUNNING,
    "org.freedesktop.DBus.Error.NameHasNoOwner": _NOT_RUNNING,
    "org.freedesktop.DBus.Error.AccessDenied": _NOT_ALLOWED,
    f"{_MANAGER}.PermissionDenied": _NOT_ALLOWED,
}

_CHANGES = MatchRule(
    type="signal",
    interface=_PROPERTIES,
    member="PropertiesChanged",
    path_namespace="/org/freedesktop/NetworkManager/AccessPoint",
)

Properties = dict[str, Any]
Objects = dict[str, dict[str, Properties]]  # by path and by interface


def listen() -> list[Beacon]:
    try:
        with open_dbus_connection("SYSTEM") as bus, bus.filter(_CHANGES, queue=deque()) as changes:
            bus.send_and_get_reply(message_bus.AddMatch(_CHANGES), timeout=_REPLY_S)
            return _scan(bus, changes)
    except DBusErrorResponse as error:
        other = f"NetworkManager could not scan: {error}. Check `nmcli device`."
        raise LinkError(_REFUSALS.get(error.name, other)) from None
    except OSError:
        raise LinkError(_NOT_RUNNING) from None


def _scan(bus: DBusConnection, changes: Iterable[Message]) -> list[Beacon]:
    before = _objects(bus)
    adapter = _adapter(before)
    deadline_s = _now_s() + _SCAN_S
    while _now_s() < (previous_s := _last_scan_s(bus, adapter)) + _PAUSE_S:
        _wait(deadline_s)
    asked_s = _now_s()
    _call(bus, adapter, _WIRELESS, "RequestScan", "a{sv}", ({},))
    while _last_scan_s(bus, adapter) == previous_s:
        _wait(deadline_s)
    time.sleep(_POLL_S)  # the last entries may be announced just after the scan's end

    objects = _objects(bus)
    paths = objects.get(adapter, {}).get(_WIRELESS, {}).get("AccessPoints", [])
    scanned = _as_scanned(before, changes)
    entries = [objects[at][_ACCESS_POINT] | scanned.get(at, {}) for at in paths if at in objects]
    new_after_s = asked_s - _ROUNDING_S
    if any(previous_s + _ROUNDING_S < entry["LastSeen"] <= new_after_s for entry in entries):
        return []  # it was under way before we asked, and its later part is no whole scan
    return [
        Beacon(entry["HwAddress"], entry["Frequency"], _dbm(entry["Strength"]))
        for entry in entries
        if entry["LastSeen"] > new_after_s
    ]


def _as_scanned(before: Objects, changes: Iterable[Message]) -> dict[str, Properties]:
    """Each AP's Strength at the moment when it was last seen, by path.

    Between scans NetworkManager overwrites the connected AP's with a level on another scale,
    which leaves LastSeen as it is.
    """
    now = {path: each[_ACCESS_POINT] for path, each in before.items() if _ACCESS_POINT in each}
    scanned = {}
    for change in changes:
        path = change.header.fields[HeaderFields.path]
        changed = _values(change.body[1])
        now[path] = now.get(path, {}) | changed
        if "LastSeen" in changed and "Strength" in now[path]:
            scanned[path] = {"Strength": now[path]["Strength"]}
    return scanned


def _dbm(percent: int) -> int:
    """NetworkManager spreads -100 to -40 dBm over 0 to 100, and clips the rest."""
    return round(0.6 * percent - 100)


def _adapter(objects: Objects) -> str:
    """The first by name that is on, so that it is the same one each time."""
    adapters = sorted(
        (device[_DEVICE]["Interface"], device[_DEVICE]["State"], path)
        for path, device in objects.items()
        if _WIRELESS in device
    )
    if not adapters:
        raise LinkError(NO_ADAPTER)
    for _, state, path in adapters:
        if state >= _DISCONNECTED:
            return path
    name, state, _ = adapters[0]
    if state <= _UNMANAGED:
        raise LinkError(
            f"NetworkManager does not manage {name}. Run `nmcli device set {name} managed yes`."
        )
    raise LinkError(_SWITCHED_OFF)


def _now_s() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)  # which NetworkManager's times are on


def _wait(deadline_s: float) -> None:
    if _now_s() > deadline_s:
        raise LinkError(
            "NetworkManager has made no new scan. It makes none while it connects, "
            "or while the laptop is a hotspot."
        )
    time.sleep(_POLL_S)


def _last_scan_s(bus: DBusConnection, adapter: str) -> float:
    """When it ended."""
    which = _WIRELESS, "LastScan"
    ((_, ended_ms),) = _call(bus, adapter, _PROPERTIES, "Get", "ss", which)
    return ended_ms / 1000


def _objects(bus: DBusConnection) -> Objects:
    """Everything at one moment."""
    manager = "org.freedesktop.DBus.ObjectManager"
    (objects,) = _call(bus, "/org/freedesktop", manager, "GetManagedObjects")
    return {
        path: {interface: _values(variants) for interface, variants in interfaces.items()}
        for path, interfaces in objects.items()
    }


def _values(variants: dict[str, tuple[str, Any]]) -> Properties:
    return {name: value for name, (_, value) in variants.items()}


def _call(
    bus: DBusConnection,
    path: str,
    interface: str,
    method: str,
    signature: str | None = None,
    arguments: tuple[Any, ...] = (),
) -> Any:
    message = new_method_call(DBusAddress(path, _MANAGER, interface), method, signature, arguments)
    return unwrap_msg(bus.send_and_get_reply(message, timeout=_REPLY_S))
