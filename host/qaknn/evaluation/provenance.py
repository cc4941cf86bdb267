"""What a reader needs to get the same figures again. It holds no path."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from qaknn.core.survey import Place, Stay, Survey, ZoneCapture

_DECIMALS = 4  # machines may differ in the last bits of what they have worked out


def provenance(seed: int | None, options: Mapping[str, Any], data: Iterable[Any]) -> dict[str, Any]:
    """`data` are arrays, and things that JSON can hold."""
    digest = hashlib.sha256()
    for part in data:
        if isinstance(part, np.ndarray):
            # One byte order and one spelling of NaN and of zero, whatever the machine's are.
            whole = np.rint(np.nan_to_num(part.astype(float), nan=-1e12) * 10**_DECIMALS)
            digest.update(repr(part.shape).encode() + whole.astype("<i8").tobytes())
        else:
            digest.update(json.dumps(part).encode())
    return {
        "version": version("qaknn"),
        "seed": seed,
        "options": json.loads(json.dumps(options, default=_plain)),
        "data_sha256": digest.hexdigest(),
    }


def _plain(value: Any) -> Any:
    """A caller may give numpy's numbers and arrays, which JSON does not know."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def in_words(record: Mapping[str, Any]) -> str:
    given = {
        name: value for name, value in record["options"].items() if value not in (None, [], {})
    }
    seed = "" if record["seed"] is None else f", with the seed {record['seed']}"
    return (
        f"Made by qaknn {record['version']}{seed}. "
        f"Options: {json.dumps(given, ensure_ascii=False)}. "
        f"SHA-256 of the data: {record['data_sha256']}."
    )


def survey_data(survey: Survey) -> Iterator[Any]:
    yield [survey.aps, survey.ap_floors, survey.receivers, survey.wsta_height_m, survey.path_loss]
    yield survey.ap_xyz
    yield survey.area.outlines
    yield from places_data(survey.area.rps)
    yield from captures_data([*survey.stays, *survey.zone_captures])


def places_data(places: Sequence[Place | None]) -> Iterator[Any]:
    yield [place and place.floor for place in places]
    yield np.array([(place.x, place.y) if place else (np.nan, np.nan) for place in places])


def captures_data(captures: Sequence[Stay | ZoneCapture]) -> Iterator[Any]:
    """Days, WSTAs and walks are numbered, as their names depend on when and how a file came in."""
    numbers: dict[tuple[str, str | None], int] = {}
    for capture in captures:
        shared = [("day", capture.day), ("wsta", capture.wsta)]
        if isinstance(capture, Stay):
            shared.append(("walk", capture.walk))
            yield from places_data([capture.place])
            yield capture.xy
        else:
            yield capture.zone
        yield [numbers.setdefault(each, len(numbers)) for each in shared]
        yield capture.listened
        yield capture.rssi_dbm
