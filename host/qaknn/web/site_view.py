"""The site as the page draws it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel

from qaknn.core.assembly import Contents
from qaknn.core.names import name_key
from qaknn.evaluation.coverage import coverage
from qaknn.methods import METHODS
from qaknn.store.site import Site


def site_view(site: Site, contents: Contents | None = None) -> dict[str, Any]:
    contents = contents or site.contents()
    layout = contents.layout
    # An AP may have a floor in a site whose RPs have none, and that site is one map.
    has_floors = all(rp.floor is not None for rp in layout.rps.values())
    plans = _listed(layout.plans.items())
    return {
        "name": site.path.resolve().name,
        "bounds": layout.bounds(),
        "room": layout.room.model_dump(),
        "floors": layout.floors() if has_floors else [],
        "methods": list(METHODS),
        "aps": _listed(layout.aps.items()),
        "retired_aps": list(layout.retired_aps),
        "rps": _rps(contents),
        "zones": _listed(layout.outlines()),
        "plans": [plan | {"aspect": _aspect(site.plans_path / plan["name"])} for plan in plans],
        "coverage": _coverage(contents),
        "strays": _stray_choices(contents),
    }


def _listed(entries: Iterable[tuple[str, BaseModel]]) -> list[dict[str, Any]]:
    return [{"name": name, **entry.model_dump()} for name, entry in entries]


def _rps(contents: Contents) -> list[dict[str, Any]]:
    pending = set(contents.pending_rps())
    rps = _listed(contents.layout.rps.items())
    for rp in rps:
        rp["scans"] = sum(map(len, contents.captures_by_rp[rp["name"]]))
        rp["done"] = rp["name"] not in pending
    return rps


def _stray_choices(contents: Contents) -> dict[str, bool]:
    """Which of the ways to settle stray scans would change anything."""
    names = {name_key(capture.truth.name) for capture in contents.strays}
    unreadable = contents.damage.keys() - {capture.path for capture in contents.captures}
    return {
        "keep": not names.isdisjoint(contents.layout.rp_spellings),
        "drop": bool(names or unreadable),
    }


def _aspect(path: Path) -> float | None:
    """Height over width, or None if the picture is gone."""
    try:
        with Image.open(path) as picture:
            return picture.height / picture.width
    except (OSError, Image.DecompressionBombError):
        return None


def _coverage(contents: Contents) -> list[dict[str, Any]]:
    layout = contents.layout
    rps = [rp for name, rp in layout.rps.items() if contents.captures_by_rp[name] and not rp.test]
    floors = []
    for floor in {rp.floor for rp in rps}:
        found = coverage(layout, np.array([(rp.x, rp.y) for rp in rps if rp.floor == floor]))
        cells = np.column_stack([found.xy, found.gap_m]).round(4).tolist()
        floors.append(
            {"floor": floor, "cell_m": found.cell_m, "cells": cells, "best": found.best_next}
        )
    return floors
