"""Who is who: the identities of devices, as qaknn spells them, and the names of receivers."""

import hashlib
import struct
from typing import Any, NamedTuple
from uuid import UUID

from homeassistant.components import bluetooth
from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.helpers import area_registry, device_registry, entity_registry

TAGS = "tags"  # the option that holds each chosen device's name, by its identity

_LONGEST_NAME = 90  # the server takes 100 characters, and may add a number
_APPLE = 0x004C
_IBEACON = struct.Struct(">2s16sHH")  # type and length, UUID, major, minor
_EDDYSTONE_SERVICE = "0000feaa-0000-1000-8000-00805f9b34fb"
_EDDYSTONE_UID = struct.Struct(">Bb10s6s")  # frame type, level, namespace, instance


class Phone(NamedTuple):
    identity: str
    name: str
    address: str | None  # while it is heard


def identities(heard: bluetooth.BluetoothServiceInfoBleak) -> list[str]:
    """The most lasting comes first: a beacon keeps its own when its address changes."""
    found = []
    data = heard.manufacturer_data.get(_APPLE, b"")
    if data.startswith(b"\x02\x15") and len(data) >= _IBEACON.size:
        _, uuid, major, minor = _IBEACON.unpack_from(data)
        found.append(f"ibeacon:{UUID(bytes=uuid)}-{major}-{minor}")
    data = heard.service_data.get(_EDDYSTONE_SERVICE, b"")
    if data.startswith(b"\x00") and len(data) >= _EDDYSTONE_UID.size:
        _, _, namespace, instance = _EDDYSTONE_UID.unpack_from(data)
        found.append(f"eddystone:{namespace.hex()}-{instance.hex()}")
    return [*found, f"mac:{heard.address.lower()}"]


def phones(hass: HomeAssistant) -> list[Phone]:
    """Those of Private BLE Device. Each goes by a mark of its key, from which no key follows."""
    found = []
    for entry in hass.config_entries.async_entries("private_ble_device", include_ignore=False):
        mark = hashlib.sha256(bytes.fromhex(entry.data["irk"])).hexdigest()[:12]
        device = _device_of(hass, entry)
        # The device's own name is not used, as it holds the start of the key.
        name = (device and device.name_by_user) or entry.title
        found.append(Phone(f"irk:{mark}", as_name(name), _current_address(hass, entry)))
    return found


def _current_address(hass: HomeAssistant, entry: ConfigEntry) -> str | None:
    registry = entity_registry.async_get(hass)
    for entity in entity_registry.async_entries_for_config_entry(registry, entry.entry_id):
        if entity.domain == "device_tracker" and (state := hass.states.get(entity.entity_id)):
            return state.attributes.get("current_address")
    return None


def receivers(hass: HomeAssistant) -> list[dict[str, Any]]:
    """Every scanner, as the server takes it. One that is offline has only its config entry."""
    scanners = {scanner.source: scanner for scanner in bluetooth.async_current_scanners(hass)}
    entries = {
        entry.unique_id: entry
        for entry in hass.config_entries.async_entries("bluetooth", include_ignore=False)
        if entry.unique_id
    }
    found = []
    for source in sorted(scanners.keys() | entries.keys()):
        scanner = scanners.get(source)
        name, area = _name_and_area(hass, entries[source]) if source in entries else ("", "")
        found.append(
            {
                "receiver": source,
                "name": as_name(name or (scanner.adapter if scanner else "")) or None,
                "zone": as_name(area) or None,
                "online": bool(scanner and scanner.scanning),
            }
        )
    return found


def _name_and_area(hass: HomeAssistant, entry: ConfigEntry) -> tuple[str, str]:
    """A proxy's scanner is a device of its own, but it is the proxy that people name and move."""
    scanner = _device_of(hass, entry)
    if scanner is None:
        return "", ""
    proxy = device_registry.async_get(hass).async_get(scanner.via_device_id or "")
    area_id = (proxy and proxy.area_id) or scanner.area_id
    area = area_registry.async_get(hass).async_get_area(area_id or "")
    name = (proxy.name_by_user or proxy.name) if proxy else scanner.name_by_user
    return name or "", area.name if area else ""


def _device_of(hass: HomeAssistant, entry: ConfigEntry) -> device_registry.DeviceEntry | None:
    registry = device_registry.async_get(hass)
    return next(
        iter(device_registry.async_entries_for_config_entry(registry, entry.entry_id)), None
    )


def as_name(text: str) -> str:
    """The server refuses a whole push for one name with a control character or a stray space."""
    joiners = "\u200c\u200d"  # invisible, but Persian and emoji need them
    printable = "".join(each if each.isprintable() or each in joiners else " " for each in text)
    return " ".join(printable.split())[:_LONGEST_NAME].strip()
