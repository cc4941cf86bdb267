"""Collecting every packet of the chosen devices, from every scanner."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from homeassistant.components import bluetooth
from homeassistant.core import HomeAssistant, callback

from .names import identities, phones

_MOST_READINGS = 5_000  # that wait. They fit the server's limit of 1 MB for a push.
_NO_LEVEL = -127


@dataclass
class _Followed:
    identity: str
    cancel: Callable[[], None]
    stamps: dict[str, float] = field(default_factory=dict)  # of the last packet, by scanner


class Listener:
    """Home Assistant passes on every packet only by address, so first the address is found.

    It stays with its identity, as a beacon also sends packets that do not say who it is.
    """

    def __init__(self, hass: HomeAssistant, chosen: Collection[str]) -> None:
        self._hass = hass
        self._chosen = chosen
        self._followed: dict[str, _Followed] = {}  # by address
        self._readings: deque[dict[str, Any]] = deque(maxlen=_MOST_READINGS)
        self._cancel = bluetooth.async_register_callback(
            hass, self._recognise, {"connectable": False}, bluetooth.BluetoothScanningMode.PASSIVE
        )

    def stop(self) -> None:
        self._cancel()
        for followed in self._followed.values():
            followed.cancel()

    def take(self) -> list[dict[str, Any]]:
        readings = list(self._readings)
        self._readings.clear()
        return readings

    def refresh(self) -> None:
        """Take up the new addresses of phones, and let go of those that nobody hears any more."""
        for phone in phones(self._hass):
            if phone.address and phone.identity in self._chosen:
                self._follow(phone.address, phone.identity)
        for address in list(self._followed):
            if not bluetooth.async_address_present(self._hass, address, connectable=False):
                self._followed.pop(address).cancel()

    @callback
    def _recognise(self, heard: bluetooth.BluetoothServiceInfoBleak, _: object) -> None:
        for identity in identities(heard):
            if identity in self._chosen:
                self._follow(heard.address, identity)

    def _follow(self, address: str, identity: str) -> None:
        if address not in self._followed:
            cancel = bluetooth.async_register_advertisement_callback(
                self._hass, self._hear, address
            )
            self._followed[address] = _Followed(identity, cancel)

    @callback
    def _hear(self, heard: bluetooth.BluetoothServiceInfoBleak) -> None:
        followed = self._followed[heard.address]
        if _NO_LEVEL < heard.rssi < 0 and heard.time != followed.stamps.get(heard.source):
            followed.stamps[heard.source] = heard.time
            reading = {"receiver": heard.source, "tag": followed.identity, "rssi": heard.rssi}
            self._readings.append(reading)
