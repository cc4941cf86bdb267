"""Fitting a method to a site, and keeping a large site's map from one start to the next."""

import hashlib
import io
import json
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from qaknn.core.survey import Survey
from qaknn.methods import method_class
from qaknn.methods.method import Method
from qaknn.store.files import write_whole

if TYPE_CHECKING:
    from qaknn.methods.radio_map.method import Model

_WORTH_KEEPING = 2_000  # RPs times APs. A smaller site fits in the time that loading would take.


def fitted(folder: Path, name: str, k: int | None, survey: Survey) -> Method:
    if name == "radio-map" and len(survey.places) * len(survey.aps) >= _WORTH_KEEPING:
        return _cached_map(folder, survey)
    return method_class(name)(survey, k)


def _cached_map(folder: Path, survey: Survey) -> Method:
    from qaknn.methods.radio_map.method import RadioMap

    path = _path(folder, survey)
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):  # absent or damaged
        return RadioMap(_load(path))
    method = RadioMap(survey)
    with suppress(OSError):  # a read-only site works too
        _save(method.model, path)
    return method


def _path(folder: Path, survey: Survey) -> Path:
    """Named after all that the map is made from, this program included, so it is never stale."""
    digest = hashlib.sha256(survey.digest.encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return folder / f"radio-map-{digest.hexdigest()[:32]}.npz"


def _save(model: "Model", path: Path) -> None:
    """Plain arrays, not a pickle: opening someone else's site must run none of their code."""
    arrays: dict[str, Any] = {"about": json.dumps([model.aps, model.window, model.floors])}
    for part in (model.grid, model.map, model.prints):
        arrays |= {f"{type(part).__name__}.{name}": value for name, value in vars(part).items()}
    content = io.BytesIO()
    np.savez(content, **arrays)
    path.parent.mkdir(exist_ok=True)
    for old in path.parent.glob("radio-map-*.npz"):
        old.unlink()
    write_whole(path, content.getvalue())


def _load(path: Path) -> "Model":
    from qaknn.methods.radio_map.fitting import Map
    from qaknn.methods.radio_map.grid import Grid
    from qaknn.methods.radio_map.method import Model
    from qaknn.methods.radio_map.neighbours import Prints

    with path.open("rb") as file, np.load(file) as stored:

        def part(kind: Any) -> Any:
            arrays = (stored[f"{kind.__name__}.{field.name}"] for field in fields(kind))
            return kind(*(array if array.ndim else array.item() for array in arrays))

        aps, window, floors = json.loads(stored["about"].item())
        return Model(tuple(aps), window, tuple(floors), part(Grid), part(Map), part(Prints))
