"""The site, and a WSTA's belief and neighbours, as the page draws them."""

import base64
import io
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import AlongPath, InZone
from qaknn.core.fix import Belief, Fix, Neighbours
from qaknn.core.floor_changes import is_floorless
from qaknn.core.layout import Bounds, Layout
from qaknn.core.names import Floor, name_key
from qaknn.core.routes import helpful_order
from qaknn.core.scan import Array, evenly
from qaknn.core.survey import xy_of
from qaknn.evaluation.coverage import bounds_with, coverage
from qaknn.methods import method_names
from qaknn.store.site import Site

_MOST_SPOTS_OF_A_WALK = 1000
_MOST_BOX_PLOTS = 16
_BLANK_MAP_M = 10.0
_HEAT_COLOUR = (240, 70, 90)  # stands out in light and in dark, and is no WSTA's
_FAINTEST = 1e-4  # of the likeliest spot; the heat map is cropped to what can be seen


def site_view(site: Site, snapshot: Snapshot) -> dict[str, Any]:
    layout = snapshot.layout
    plans = _listed(layout.plans.items())
    return {
        "name": site.path.resolve().name,
        "bounds": _bounds(layout, snapshot.survey.xy),
        "room": layout.room.model_dump(),
        "floors": [] if is_floorless(snapshot) else layout.floors(),
        "methods": method_names(),
        "aps": _listed(layout.aps.items()),
        "lacks_aps": not (layout.aps and (layout.bssids or layout.receivers or snapshot.captures)),
        "tags": [{"name": name, "identity": identity} for name, identity in layout.tags.items()],
        "retired_aps": list(layout.retired_aps),
        "rps": _rps(snapshot),
        "zones": _listed(layout.outlines()),
        "rooms": _rooms(snapshot),
        "walks": _walks(snapshot),
        "gives_positions": snapshot.survey.gives_positions,
        "has_places": bool(snapshot.survey.stays),
        "scans_per_capture": layout.locating.scans_per_capture,
        "plans": [plan | {"aspect": _aspect(site.plans_path / plan["name"])} for plan in plans],
        "coverage": _coverage(snapshot),
        "strays": _stray_choices(snapshot),
    }


def _bounds(layout: Layout, surveyed_xy: Array) -> Bounds:
    """Without walls, the map would shrink round the first receiver, and leave the rest no room."""
    left, bottom, right, top = bounds_with(layout, surveyed_xy)
    is_placing = any(layout.aps[name].x is None for name in layout.receivers)
    if is_placing and not (layout.room.walls or layout.plans or layout.rps):
        return min(left, 0), min(bottom, 0), max(right, _BLANK_MAP_M), max(top, _BLANK_MAP_M)
    return left, bottom, right, top


def _listed(entries: Iterable[tuple[str, BaseModel]]) -> list[dict[str, Any]]:
    return [{"name": name, **entry.model_dump()} for name, entry in entries]


def _rps(snapshot: Snapshot) -> list[dict[str, Any]]:
    turns = {
        name: turn for turn, name in enumerate(helpful_order(snapshot, snapshot.pending_rps()))
    }
    rps = _listed(snapshot.layout.rps.items())
    for rp in rps:
        rp["scans"] = sum(map(len, snapshot.captures_by_rp[rp["name"]]))
        rp["done"] = rp["name"] not in turns
        rp["turn"] = turns.get(rp["name"])
    return rps


def _rooms(snapshot: Snapshot) -> list[dict[str, Any]]:
    """Every zone by its name, with the scans that were taken in it as a whole."""
    placed = snapshot.layout.placed_zones()
    return [
        {"name": name, "scans": sum(map(len, captures)), "only_a_name": name not in placed}
        for name, captures in snapshot.captures_by_zone.items()
    ]


def _walks(snapshot: Snapshot) -> list[dict[str, Any]]:
    walks = []
    for name, captures in snapshot.captures_by_walk.items():
        paths = [each.truth for each in captures if isinstance(each.truth, AlongPath)]
        parts = [{"floor": path.floor, "path": _thinned(path.xy)} for path in paths]
        walks.append({"name": name, "scans": sum(map(len, captures)), "parts": parts})
    return walks


def _thinned(xy: Array) -> list[list[float]]:
    rows = evenly(len(xy) - 1, min(len(xy), _MOST_SPOTS_OF_A_WALK))
    return list(xy[rows].round(2).tolist())


def _stray_choices(snapshot: Snapshot) -> dict[str, bool]:
    """Which of the ways to settle stray scans would change anything."""
    rps = snapshot.layout.rp_spellings
    truths = [capture.truth for capture in snapshot.strays]
    return {
        "keep": any(isinstance(truth, InZone) or name_key(truth.name) in rps for truth in truths),
        "drop": bool(truths or snapshot.unreadable),
    }


def _aspect(path: Path) -> float | None:
    """Height over width, or None if the picture is gone."""
    try:
        with Image.open(path) as picture:
            return picture.height / picture.width
    except (OSError, Image.DecompressionBombError):
        return None


def _coverage(snapshot: Snapshot) -> list[dict[str, Any]]:
    layout = snapshot.layout
    places = snapshot.survey.places
    floors = []
    for floor in {place.floor for place in places}:
        xy = xy_of(place for place in places if place.floor == floor)
        found = coverage(layout, xy)
        cells = np.column_stack([found.xy, found.gap_m]).round(4).tolist()
        floors.append(
            {"floor": floor, "cell_m": found.cell_m, "cells": cells, "best": found.best_next}
        )
    return floors


def neighbours_view(fix: Fix, neighbours: Neighbours) -> dict[str, Any]:
    voters = zip(neighbours.places, neighbours.distances_db, strict=True)
    return {
        "wsta": fix.wsta,
        "fix": {"x": fix.x, "y": fix.y, "floor": fix.floor},
        "voters": [asdict(place) | {"distance_db": distance_db} for place, distance_db in voters],
        "quartiles": _quartiles(neighbours) if neighbours.has_quartiles else [],
    }


def _quartiles(neighbours: Neighbours) -> list[dict[str, Any]]:
    """The APs keep their order. Where there are too many, the loudest are shown."""
    window = neighbours.features.reshape(-1, 3)
    nearest = neighbours.nearest_features.reshape(-1, 3)
    loudest = np.argsort(-np.fmax(window, nearest)[:, 1])[:_MOST_BOX_PLOTS]  # NaN sorts last

    def box(quartiles_dbm: Array) -> list[float] | None:
        return None if np.isnan(quartiles_dbm).any() else quartiles_dbm.round(2).tolist()

    return [
        {"ap": neighbours.aps[row], "window": box(window[row]), "nearest": box(nearest[row])}
        for row in sorted(loudest)
    ]


def heat_map(belief: Belief, floor: Floor) -> dict[str, Any] | None:
    """A pixel for each cell of the floor, and where the picture lies. None if it would be blank.

    A picture costs a phone the same however many spots there are.
    """
    shown = [floor is None or each in (floor, None) for each in belief.floors]
    likeliest = belief.weights.max()
    visible = np.array(shown)[belief.floor_index] & (belief.weights > _FAINTEST * likeliest)
    if not visible.any():
        return None
    origin = belief.xy[0]  # the middle of a cell
    cells = np.rint((belief.xy[visible] - origin) / belief.step_m).astype(int)
    first = cells.min(axis=0) - 1  # with a clear border to fade into
    size = cells.max(axis=0) + 2 - first
    chance = np.zeros(size)
    np.add.at(chance, tuple((cells - first).T), belief.weights[visible])
    # opacity = sqrt(p / p_max), which keeps a second, fainter guess in sight
    opacity = np.sqrt(chance / max(chance.max(), likeliest))
    picture = Image.new("RGB", tuple(size.tolist()), _HEAT_COLOUR)
    picture.putalpha(Image.fromarray(np.rint(255 * np.rot90(opacity)).astype(np.uint8)))
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    corner = origin + (first - 0.5) * belief.step_m
    return {
        "floor": floor,
        "box": [*corner.tolist(), *(size * belief.step_m).tolist()],  # x, y, width and depth
        "picture": "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode(),
    }
