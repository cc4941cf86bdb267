"""Made-up proxies and devices inside Home Assistant, and a user at its forms. For the driver.

Nothing here reaches this computer's D-Bus, adapters or network.
"""

import asyncio
from types import MappingProxyType
from typing import Any
from unittest.mock import AsyncMock, Mock, patch

from aiohttp import ThreadedResolver
from homeassistant import config_entries
from homeassistant.components import bluetooth
from homeassistant.helpers import area_registry, config_validation, device_registry, translation
from homeassistant.setup import async_setup_component
from probatio import to_field_list

_INTERVAL_S = 0.2
_DOMAIN = "made_up_proxy"

_scanners: dict[str, Any] = {}
_unregister: dict[str, Any] = {}
_on_air: list[dict[str, Any]] = []


class _Resolver(ThreadedResolver):
    """Home Assistant's own would send multicast."""

    real_close = ThreadedResolver.close


async def start_bluetooth(hass: Any) -> None:
    no_adapters = Mock(adapters={}, history={}, refresh=AsyncMock())
    stand_ins = {
        "homeassistant.components.bluetooth.get_adapters": lambda: no_adapters,
        "homeassistant.components.bluetooth._async_start_adapter_discovery": AsyncMock(),
        "bleak_retry_connector.BleakSlotManager.async_setup": AsyncMock(),
        "btsocket.btmgmt_socket.open": Mock(side_effect=PermissionError),
        "habluetooth.manager.IS_LINUX": False,
        "homeassistant.helpers.aiohttp_client._async_make_resolver": lambda _: _Resolver(),
    }
    for name, stand_in in stand_ins.items():
        patch(name, stand_in).start()
    hass.config.components.update({"usb", _DOMAIN})
    for component in ("bluetooth", "private_ble_device", "qaknn"):
        if not await async_setup_component(hass, component, {}):
            raise RuntimeError(f"{component} could not be set up")
    hass.async_create_background_task(_advertise(), "advertise")


async def connect_proxy(hass: Any, source: str, name: str, area: str) -> None:
    """As ESPHome and Shelly do it: an entry, a device in an area, and a remote scanner."""
    entry = hass.config_entries.async_entry_for_domain_unique_id(_DOMAIN, source)
    if entry is None:
        entry = config_entries.ConfigEntry(
            domain=_DOMAIN,
            title=name,
            unique_id=source,
            disabled_by=config_entries.ConfigEntryDisabler.USER,  # as it has no code to set up
            source="user",
            data={},
            options={},
            version=1,
            minor_version=1,
            discovery_keys=MappingProxyType({}),
            subentries_data=None,
        )
        await hass.config_entries.async_add(entry)
    devices = device_registry.async_get(hass)
    device = devices.async_get_or_create(
        config_entry_id=entry.entry_id, identifiers={(_DOMAIN, source)}, name=name
    )
    area_id = area_registry.async_get(hass).async_get_or_create(area).id
    devices.async_update_device(device.id, area_id=area_id)
    scanner = _scanners[source] = bluetooth.BaseHaRemoteScanner(source, "proxy", None, False)
    scanner.async_setup()
    _unregister[source] = bluetooth.async_register_scanner(
        hass,
        scanner,
        source_domain=_DOMAIN,
        source_config_entry_id=entry.entry_id,
        source_device_id=device.id,
    )
    await hass.async_block_till_done()


async def disconnect_proxy(hass: Any, source: str) -> None:
    del _scanners[source]
    _unregister.pop(source)()


async def put_on_air(hass: Any, devices: list[dict[str, Any]]) -> None:
    """Each has an `address`, `packets` in hex that it sends in turn, and `levels` by scanner."""
    _on_air[:] = devices
    await asyncio.sleep(2 * _INTERVAL_S)


async def _advertise() -> None:
    """After each packet come two that are not to be forwarded: a repeat, and one with no level."""
    turn = 0
    while True:
        now = bluetooth.MONOTONIC_TIME()
        for device in _on_air:
            packet = bytes.fromhex(device["packets"][turn % len(device["packets"])])
            for source in device["levels"].keys() & _scanners.keys():
                hear = _scanners[source]._async_on_raw_advertisement
                level = device["levels"][source]
                for rssi, stamp in ((-127, now - 0.01), (level, now), (level - 1, now)):
                    hear(device["address"], rssi, packet, {}, stamp)
        turn += 1
        await asyncio.sleep(_INTERVAL_S)


async def begin_flow(hass: Any, domain: str, source: str) -> dict[str, Any]:
    """`source` is user, options, reconfigure, or reauth for the one that is waiting."""
    flows = hass.config_entries.flow
    if source == "user":
        return await _shown(hass, await flows.async_init(domain, context={"source": source}))
    entry_id = hass.config_entries.async_entries(domain)[0].entry_id
    if source == "options":
        return await _shown(hass, await hass.config_entries.options.async_init(entry_id))
    if source == "reauth":
        waiting = flows.async_progress_by_handler(domain, match_context={"source": source})
        return await answer(hass, waiting[0]["flow_id"], None) if waiting else {}
    context = {"source": source, "entry_id": entry_id}
    return await _shown(hass, await flows.async_init(domain, context=context))


async def answer(hass: Any, flow_id: str, answers: dict[str, Any] | None) -> dict[str, Any]:
    flows = hass.config_entries.options
    if flow_id not in [flow["flow_id"] for flow in flows.async_progress()]:
        flows = hass.config_entries.flow
    return await _shown(hass, await flows.async_configure(flow_id, answers))


async def _shown(hass: Any, step: dict[str, Any]) -> dict[str, Any]:
    """What the browser would get, with the error in words."""
    shown = {key: step.get(key) for key in ("flow_id", "type", "step_id", "reason")}
    if form := step.get("data_schema"):
        shown["fields"] = to_field_list(form, custom_serializer=config_validation.custom_serializer)
    if errors := step.get("errors"):
        kind = "config" if step["handler"] == "qaknn" else "options"
        texts = await translation.async_get_translations(hass, "en", kind, ["qaknn"])
        text = texts[f"component.qaknn.{kind}.error.{errors['base']}"]
        shown["error"] = text.format_map(step["description_placeholders"])
    return shown


QUESTIONS = {
    each.__name__: each
    for each in (start_bluetooth, connect_proxy, disconnect_proxy, put_on_air, begin_flow, answer)
}
