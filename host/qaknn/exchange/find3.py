"""FIND3's record of one scan, which its clients post and its dumps have on each line."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from qaknn.core.errors import TableError
from qaknn.core.layout import Name
from qaknn.core.limits import MAX_NETWORKS_IN_A_SCAN
from qaknn.core.mistakes import describe
from qaknn.core.names import bssid
from qaknn.core.scan import is_date, is_reading

log = logging.getLogger(__name__)

_Rows = Iterator[tuple[int, list[str]]]
_Scans = dict[int, dict[str, float]]  # by line


def _tidy(name: Any) -> Any:
    return " ".join(name.split()) or None if isinstance(name, str) else name


def _by_address(heard: dict[str, float] | None) -> dict[str, float]:
    return {at: dbm for ap, dbm in (heard or {}).items() if (at := bssid(ap)) and is_reading(dbm)}


class Sensors(BaseModel):
    """What the device heard, as it moved, of radios that stand still. Others are left out."""

    wifi: Annotated[dict[str, float], Field(max_length=MAX_NETWORKS_IN_A_SCAN)] | None = None
    bluetooth: Annotated[dict[str, float], Field(max_length=MAX_NETWORKS_IN_A_SCAN)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _wifi_comes_first(cls, sensors: Any) -> Any:
        has_wifi = isinstance(sensors, dict) and sensors.get("wifi")
        return {"wifi": sensors["wifi"]} if has_wifi else sensors


class Record(BaseModel):
    family: str = Field("", alias="f")
    device: Annotated[Name, BeforeValidator(_tidy)] = Field(alias="d")
    location: Annotated[Name | None, BeforeValidator(_tidy)] = Field(None, alias="l")
    stamp: float = Field(0, alias="t", allow_inf_nan=False)
    sensors: Sensors = Field(alias="s")

    @property
    def rssi_dbm(self) -> dict[str, float]:
        sensors = self.sensors
        return _by_address(sensors.bluetooth if sensors.wifi is None else sensors.wifi)

    @property
    def by_receiver(self) -> dict[str, float]:
        """In passive mode the device is bluetooth-ADDRESS, and RECEIVER-bluetooth heard it."""
        suffix = "-" + self.device.partition("-")[0]
        heard = self.sensors.wifi or self.sensors.bluetooth or {}
        return {at.removesuffix(suffix): dbm for at, dbm in heard.items() if at.endswith(suffix)}

    @property
    def time(self) -> float | None:
        """In seconds. Most clients count milliseconds, and some have no clock."""
        return next(filter(is_date, (self.stamp / 1000, self.stamp)), None)


def is_dump(text: str) -> bool:
    first_line = text[:100_000].lstrip().partition("\n")[0]
    return first_line.startswith("{") and all(f'"{key}"' in first_line for key in "ds")


def dump_rows(path: Path, text: str) -> _Rows:
    """A dump as a table. If any scans have a location, those that have none are left out."""
    records = _records(path, text)
    scans = _scans(records)
    passive = {line: heard for line, record in records.items() if (heard := record.by_receiver)}
    if passive and scans:
        log.warning("%s: the readings of FIND3's passive mode are left out.", path.name)
    scans = scans or passive
    if not scans:
        raise TableError(
            f"{path} has no Wi-Fi or Bluetooth scans. Check that it is the right file."
        )
    learnt = {line: heard for line, heard in scans.items() if records[line].location}
    rows = (_reading_rows if scans is passive else _scan_rows)(records, learnt or scans)
    return ((line, cells if learnt else cells[1:]) for line, cells in rows)


def _scan_rows(records: dict[int, Record], scans: _Scans) -> _Rows:
    aps = list(dict.fromkeys(ap for heard in scans.values() for ap in heard))
    yield 0, ["zone", "wsta", "time", *aps]
    for line, heard in scans.items():
        record = records[line]
        levels = [f"{heard[ap]:g}" if ap in heard else "" for ap in aps]
        yield line, [record.location or "", record.device, str(record.time or ""), *levels]


def _reading_rows(records: dict[int, Record], scans: _Scans) -> _Rows:
    yield 0, ["zone", "tag", "time", "scan", "receiver", "rssi"]
    for line, heard in scans.items():
        record = records[line]
        tag = record.device.partition("-")[2] or record.device
        scan = [record.location or "", tag, str(record.time or ""), str(line)]
        for receiver, dbm in heard.items():
            yield line, [*scan, receiver, f"{dbm:g}"]


def _records(path: Path, dump: str) -> dict[int, Record]:
    """By line, in order of time."""
    records = {}
    for line, text in enumerate(dump.split("\n"), 1):
        if text.strip():
            try:
                records[line] = Record.model_validate_json(text)
            except ValidationError as error:
                raise TableError(
                    f"{path}, line {line} is not a scan of FIND3's: {describe(error)}. "
                    "Correct or delete that line."
                ) from None
    return dict(sorted(records.items(), key=lambda pair: pair[1].time or 0))


def _scans(records: dict[int, Record]) -> _Scans:
    """Bluetooth serves a device that has no Wi-Fi. One that may not scan yet repeats itself."""
    with_wifi = {record.device for record in records.values() if record.sensors.wifi}
    beacons = _beacons([record for record in records.values() if record.device not in with_wifi])
    last: dict[str, dict[str, float]] = {}
    scans = {}
    for line, record in records.items():
        heard = _by_address(record.sensors.wifi)
        if record.device not in with_wifi:
            bluetooth = _by_address(record.sensors.bluetooth)
            heard = {at: dbm for at, dbm in bluetooth.items() if at in beacons}
        if heard and heard != last.get(record.device):
            last[record.device] = heard
            scans[line] = heard
    return scans


def _beacons(records: list[Record]) -> set[str]:
    """What is heard in half of some room's scans stands still. The rest are passers-by."""
    scans = Counter(record.location for record in records)
    heard = Counter((r.location, at) for r in records for at in _by_address(r.sensors.bluetooth))
    if not any(scans):
        return {at for _, at in heard}
    return {at for (room, at), count in heard.items() if room and 2 * count >= scans[room]}
