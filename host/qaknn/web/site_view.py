"""The site as the page draws it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from qaknn.core.layout import Layout
from qaknn.evaluation.coverage import coverage
from qaknn.methods import METHODS
from qaknn.store.site import Site
from qaknn.web.plans import aspect


def site_view(site: Site) -> dict[str, Any]:
    layout, captures = site.layout, site.captures()
    done = {capture.rp for capture in captures if capture.finished}
    scans: Counter[str] = Counter()
    for capture in captures:
        scans[capture.rp] += len(capture.scans)
    return {
        "name": site.path.resolve().name,
        "bounds": layout.bounds(),
        "room": layout.room.model_dump(),
        "methods": list(METHODS),
        "aps": _listed(layout.aps),
        "rps": [
            rp | {"scans": scans[rp["name"]], "done": rp["name"] in done}
            for rp in _listed(layout.rps)
        ],
        "zones": _listed(layout.zones),
        "plans": [plan | {"aspect": aspect(site, plan["name"])} for plan in _listed(layout.plans)],
        "coverage": _coverage(layout, set(scans)),
    }


def _listed(entries: Mapping[str, BaseModel]) -> list[dict[str, Any]]:
    return [{"name": name, **entry.model_dump()} for name, entry in entries.items()]


def _coverage(layout: Layout, surveyed: set[str]) -> list[dict[str, Any]]:
    rps = [rp for name, rp in layout.rps.items() if name in surveyed and not rp.test]
    floors = []
    for floor in {rp.floor for rp in rps}:
        found = coverage(layout, np.array([(rp.x, rp.y) for rp in rps if rp.floor == floor]))
        cells = np.column_stack([found.xy, found.gap_m]).round(4).tolist()
        floors.append(
            {"floor": floor, "cell_m": found.cell_m, "cells": cells, "best": found.best_next}
        )
    return floors
