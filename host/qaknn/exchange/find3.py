"""FIND3's record of one scan, which its clients post and its dumps have on each line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from qaknn.core.errors import TableError
from qaknn.core.layout import Name
from qaknn.core.limits import MAX_NETWORKS_IN_A_SCAN
from qaknn.core.mistakes import describe
from qaknn.core.names import bssid
from qaknn.core.scan import is_date, is_reading


def _tidy(name: Any) -> Any:
    return " ".join(name.split()) or None if isinstance(name, str) else name


class Sensors(BaseModel):
    """Bluetooth and any others are left out."""

    wifi: Annotated[dict[str, float], Field(max_length=MAX_NETWORKS_IN_A_SCAN)] | None = None


class Record(BaseModel):
    family: str = Field("", alias="f")
    device: Annotated[Name, BeforeValidator(_tidy)] = Field(alias="d")
    location: Annotated[Name | None, BeforeValidator(_tidy)] = Field(None, alias="l")
    stamp: float = Field(0, alias="t", allow_inf_nan=False)
    sensors: Sensors = Field(alias="s")

    @property
    def rssi_dbm(self) -> dict[str, float]:
        heard = self.sensors.wifi or {}
        return {at: dbm for ap, dbm in heard.items() if (at := bssid(ap)) and is_reading(dbm)}

    @property
    def time(self) -> float | None:
        """In seconds. Most clients count milliseconds, and some have no clock."""
        return next(filter(is_date, (self.stamp / 1000, self.stamp)), None)


def is_dump(text: str) -> bool:
    first_line = text[:100_000].lstrip().partition("\n")[0]
    return first_line.startswith("{") and all(f'"{key}"' in first_line for key in "ds")


def dump_rows(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """A dump as a table. If any scans have a location, those that have none are left out."""
    records = _records(path, text)
    if not records:
        raise TableError(f"{path} has no Wi-Fi scans. Check that it is the right file.")
    learnt = {line: record for line, record in records.items() if record.location}
    records = learnt or records
    aps = list(dict.fromkeys(ap for record in records.values() for ap in record.rssi_dbm))
    first = 0 if learnt else 1
    yield 0, ["zone", "wsta", "time", *aps][first:]
    for line, record in records.items():
        heard = record.rssi_dbm
        levels = [f"{heard[ap]:g}" if ap in heard else "" for ap in aps]
        yield line, [record.location or "", record.device, str(record.time or ""), *levels][first:]


def _records(path: Path, dump: str) -> dict[int, Record]:
    """By line, in order of time. A phone that may not scan yet reports its last scan again."""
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
    last: dict[str, dict[str, float]] = {}
    kept = {}
    for line, record in sorted(records.items(), key=lambda pair: pair[1].time or 0):
        heard = record.rssi_dbm
        if heard and heard != last.get(record.device):
            last[record.device] = heard
            kept[line] = record
    return kept
