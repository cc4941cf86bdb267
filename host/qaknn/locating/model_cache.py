"""Fitting a method to a site, and keeping a large site's map from one start to the next."""

import hashlib
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from qaknn.methods import method_class
from qaknn.methods.method import Method
from qaknn.site.files import write_whole
from qaknn.site.store import Site

if TYPE_CHECKING:
    from qaknn.methods.radio_map.method import Model

_WORTH_KEEPING = 2_000  # RPs times APs. A smaller site fits in the time that loading would take.


def fitted(site: Site, name: str, k: int | None, aps: Sequence[str] | None) -> Method:
    if name == "radio-map" and len(site.layout.rps) * len(site.layout.aps) >= _WORTH_KEEPING:
        return _cached_map(site, aps)
    return method_class(name)(site.survey(aps), k)


def _cached_map(site: Site, aps: Sequence[str] | None) -> Method:
    from qaknn.methods.radio_map.method import RadioMap

    path = _path(site, aps)
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):  # absent or damaged
        return RadioMap(_load(path))
    method = RadioMap(site.survey(aps))
    if path == _path(site, aps):  # else the site changed while it was being read
        with suppress(OSError):  # a read-only site works too
            _save(method.model, path)
    return method


def _path(site: Site, aps: Sequence[str] | None) -> Path:
    """Named after all that the map is made from, this program included, so it is never stale."""
    digest = hashlib.sha256(json.dumps([site.fingerprint(), aps]).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return site.cache_path / f"radio-map-{digest.hexdigest()[:32]}.npz"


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
