"""The devices that receivers hear and that nobody has named. They are never written anywhere."""

from collections import OrderedDict
from dataclasses import dataclass, field

from qaknn.core.reading import Reading

_KEPT_S = 30.0
_MOST_DEVICES = 2_000  # beyond that, the one that was heard longest ago makes room
_MOST_LISTED = 20
_FALL_DB_PER_S = 2.0  # so that what is held to a receiver now outranks what was before


@dataclass(frozen=True)
class NearbyDevice:
    identity: str
    receiver: str  # that hears it loudest
    rssi_dbm: float
    time: float
    irk: bytes | None = field(default=None, repr=False)

    def loudness_dbm(self, now: float) -> float:
        return self.rssi_dbm - _FALL_DB_PER_S * abs(now - self.time)


class Nearby:
    def __init__(self) -> None:
        self._devices = OrderedDict[str, NearbyDevice]()

    def hear(self, reading: Reading, irk: bytes | None = None) -> None:
        time, receiver, identity, rssi_dbm = reading
        known = self._devices.get(identity)
        if not known or rssi_dbm >= known.loudness_dbm(time):
            self._devices[identity] = NearbyDevice(identity, receiver, rssi_dbm, time, irk)
            self._devices.move_to_end(identity)
        if len(self._devices) > _MOST_DEVICES:
            self._devices.popitem(last=False)

    def forget_the_old(self, now: float) -> None:
        devices = self._devices
        while devices and abs(now - next(iter(devices.values())).time) > _KEPT_S:
            devices.popitem(last=False)

    def take(self, identity: str) -> NearbyDevice | None:
        return self._devices.pop(identity, None)

    def irk_of(self, identity: str) -> bytes | None:
        return device.irk if (device := self._devices.get(identity)) else None

    def loudest(self, now: float) -> list[NearbyDevice]:
        devices = sorted(self._devices.values(), key=lambda device: -device.loudness_dbm(now))
        return devices[:_MOST_LISTED]
