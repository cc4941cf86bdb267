"""Where the APs and the points of an imported file are."""

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from qaknn.core.errors import Problems, TableError, first_few
from qaknn.core.layout import Layout
from qaknn.core.names import bssid, listing, name_key, quoted
from qaknn.core.scan import Array
from qaknn.exchange import cells
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.roles import IGNORE, column_option
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile, group_rows
from qaknn.exchange.table import Table

Entry = dict[str, Any]  # one line of site.toml
_Finder = Callable[[str], tuple[str, Entry] | None]

_BUILDING = re.compile(r"(?i)(?:building|bldg)[ _]?(?:id|name|number|no)?")
_WIDEST_SITE_DEG = 0.05
_LONG_ROOM_M = 20
_ENOUGH_HEIGHTS = 15
_GRAVITIES = (1, 9.81, 1000)  # in g, m/s² and mg
_FROM_DEGREES = (
    "Degrees must be converted to metres first: x = (longitude - that of a corner) × 111320 × "
    "cos(latitude), and y = (latitude - that of the corner) × 111320."
)


def read_xy(table: Table, unit_m: float | None) -> Array:
    """In metres, with NaN where a cell is blank."""
    if table.find("x") is None and table.find("y") is None:
        _refuse_longitude(table)
    xy = np.full((len(table), 2), np.nan)
    with Problems() as problems:
        for index, axis in enumerate("xy"):
            with problems.noting():
                xy[:, index] = table.metres(table.require(axis), unit_m)
    known = xy[np.isfinite(xy).all(axis=1)]
    if len(known) and unit_m is None:
        _refuse_other_units(table, known)
        _refuse_accelerations(table, xy)
    return xy


def require_xy(table: Table, unit_m: float | None) -> Array:
    xy = read_xy(table, unit_m)
    for axis, values in zip("xy", xy.T, strict=True):
        table.refuse(np.isnan(values), table.require(axis), "is no position. Fill it in.")
    return xy


def _refuse_other_units(table: Table, xy: Array) -> None:
    """Coordinates with no unit are in metres, unless their size says otherwise."""
    titles = [table.headings[table.require(axis)] for axis in "xy"]
    spans = np.ptp(xy, axis=0)
    if not titles[0].unit and 0 < spans.max() < _WIDEST_SITE_DEG and 1 < np.abs(xy).max() <= 180:
        raise TableError(
            f"{table.path}: x and y span only {spans.max():.2g}, so they look like degrees. "
            f"{_FROM_DEGREES} If they are metres, add --unit m."
        )
    longer = titles[spans.argmax()]
    shorter = titles[spans.argmin()]
    if not longer.unit and shorter.unit not in ("", "m") and spans.max() > _LONG_ROOM_M:
        raise TableError(
            f"{table.path}: {shorter.text!r} has a unit, and {longer.text!r} has none. Give it, "
            f"as with --unit {shorter.unit} or --unit m."
        )


def _refuse_accelerations(table: Table, xy: Array) -> None:
    """An accelerometer's x, y and z keep changing, and yet their length stays that of gravity."""
    column = table.find("z")
    if column is None or len(table.distinct(column)) < _ENOUGH_HEIGHTS or has_stated_axes(table):
        return
    z = np.array(list(map(cells.number, table.texts(column))))
    lengths = np.hypot(np.hypot(*xy.T), z)
    if any(np.mean(np.abs(lengths / gravity - 1) < 0.3) > 0.7 for gravity in _GRAVITIES):
        raise not_positions(table, "x, y and z add up to about the pull of gravity")


def has_stated_axes(table: Table) -> bool:
    title = table.headings[table.require("x")]
    return title.is_declared or bool(title.unit)


def not_positions(table: Table, why: str, otherwise: str = "") -> TableError:
    axes = [title.text for title in table.headings if title.role in ("x", "y", "z")]
    return TableError(
        f"{table.path}: {why}, so they may be accelerations and not positions. If so, add --ignore "
        f"{quoted(','.join(axes))}, and say where the scans were taken with a zone column or "
        f"--poses. If they are positions, give their unit, as with --unit m.{otherwise}"
    )


def _refuse_longitude(table: Table) -> None:
    east = [title for title in table.headings if re.search(r"(?i)lo?ng|lon\b", title.text)]
    north = [title for title in table.headings if re.search(r"(?i)latitude|lat\b", title.text)]
    if east and north:
        raise TableError(
            f"{table.path} has {east[0].text} and {north[0].text}, and no x or y column. If they "
            f"are in metres, add {column_option(east[0], 'x')} {column_option(north[0], 'y')}. "
            f"{_FROM_DEGREES}"
        )


def read_ap_positions(source: TableSource, options: ReadOptions) -> dict[str, Entry]:
    table = options.read_companion(source)
    if not len(table):
        raise TableError(f"{table.path} has a header but no APs. Check that it is the right file.")
    entries = _entries(table, options.unit_m, with_height=True)
    for entry, address, channel in zip(
        entries, table.optional_texts("bssid"), table.optional_texts("channel"), strict=True
    ):
        entry |= {"bssid": address} if address else {}
        entry |= {"channel": cells.floor(channel)} if channel else {}
        entry.pop("zone", None)
    names = [bssid(name) or name for name in _names(table, "ap", "bssid", "ssid")]
    return _by_name(table, names, entries)


def read_receivers(source: TableSource, options: ReadOptions) -> dict[str, Entry]:
    """By the id under which each reports. An entry may have a `name` for people, too."""
    table = options.read_companion(source)
    if not len(table):
        raise TableError(f"{table.path} has a header but no rows. Check that it is the right file.")
    entries = _entries(table, options.unit_m, with_height=True, needs_xy=False)
    ids = _names(table, "receiver", "ap")
    if (column := table.titled("average_s")) is not None:
        seconds = table.parse(column, lambda text: cells.number(text, "s"), "seconds, such as 15")
        table.refuse((seconds < 0) | (seconds > 600), column, "should be from 0 to 600 seconds.")
        for entry, average_s in zip(entries, seconds.tolist(), strict=True):
            entry |= {} if math.isnan(average_s) else {"average_s": average_s or None}
    if (column := table.titled("name")) is not None:
        for entry, name in zip(entries, table.texts(column), strict=True):
            entry |= {"name": name} if name else {}
    return _by_name(table, ids, entries)


def read_point_positions(source: TableSource, options: ReadOptions) -> dict[str, Entry]:
    table = options.read_companion(source)
    if not any(math.isnan(cells.number(title.text)) for title in table.headings):
        raise TableError(
            f"{table.path} has no header. Give it point,x,y, or if its rows match those of the "
            "survey, paste the two side by side under one header."
        )
    return _by_name(table, _names(table, "point"), _entries(table, options.unit_m))


def _names(table: Table, *roles: str) -> list[str]:
    columns = [column for role in roles if (column := table.find(role)) is not None]
    columns += [i for i, title in enumerate(table.headings) if title.text.lower() in ("name", "id")]
    return table.names(columns[0] if columns else table.require(roles[0]))


def _entries(
    table: Table, unit_m: float | None, with_height: bool = False, needs_xy: bool = True
) -> list[Entry]:
    if needs_xy or table.find("x") is not None or table.find("y") is not None:
        spots = read_xy(table, unit_m)
    else:
        _refuse_longitude(table)
        spots = np.full((len(table), 2), np.nan)
    if with_height and (height := table.find("z")) is not None:
        spots = np.column_stack([spots, table.metres(height, unit_m)])
    floors = table.floors()
    zones = table.optional_texts("zone")
    entries = []
    for spot, floor, zone in zip(spots.tolist(), floors, zones, strict=True):
        entry: Entry = {a: v for a, v in zip("xyz", spot, strict=False) if not math.isnan(v)}
        extras = {"floor": floor, "zone": zone or None}
        entries.append(entry | {key: value for key, value in extras.items() if value is not None})
    return entries


def _by_name(table: Table, names: list[str], entries: list[Entry]) -> dict[str, Entry]:
    """One entry for each name. A row may leave blank what another row of that name gives."""
    merged: dict[str, Entry] = {}
    clashes: dict[str, str] = {}
    for name, rows in group_rows(names).items():
        entry = merged[name] = {}
        for row in rows:
            for key, value in entries[row].items():
                if entry.setdefault(key, value) != value:
                    clashes.setdefault(
                        name,
                        f"{table.path}, line {table.lines[row]}: {name} has {key} = {value} here "
                        f"and {entry[key]} further up. Give each place its own name.",
                    )
    if clashes:
        raise first_few(list(clashes.values()))
    return merged


def place_scans(
    file: ScanFile, layout: Layout, points: dict[str, Entry], options: ReadOptions
) -> dict[str, tuple[Entry, Array]]:
    """Each point of the file, under the site's name for it, with its position and its rows."""
    table = file.table
    labels = file.labels()
    has_coordinates = table.find("x") is not None or table.find("y") is not None
    if not labels and not has_coordinates:
        _refuse_longitude(table)
        raise TableError(
            f"{table.path} has no x column, nor any other that says where its scans were taken, "
            f"only {table.listed_columns()}. Add point,x,y or zone, or say which they are with "
            "--column NAME=ROLE. If a second file has each row's position, paste the two side by "
            "side, or if it has times, give it with --poses."
        )
    labels = labels or _labels_from_coordinates(table, options.unit_m, layout)
    own = _by_name(table, labels, _entries(table, options.unit_m)) if has_coordinates else {}
    listed = _finder(points)
    in_site = rp_finder(layout)
    placed = {}
    lost = {}
    for label, rows in group_rows(labels).items():
        name = label
        entry = own.get(label, {})
        if "x" not in entry or "y" not in entry:
            name, found = listed(label) or in_site(label) or (label, {})
            entry = found | entry
        if "x" not in entry or "y" not in entry:
            lost[label] = table.lines[rows[0]]
        placed[layout.rp_spellings.get(name_key(name), name)] = entry, rows
    if lost:
        if not has_coordinates:
            _refuse_longitude(table)
        first, *others = lost
        rooms = column_option(table.headings[table.require("point")], "zone")
        raise TableError(
            f"{table.path}, line {lost[first]}: nothing says where {first} is"
            f"{f', nor {listing(others)}' if others else ''}. Give x and y, list the points in a "
            "file of point,x,y with --points, or add them to site.toml. If the labels are rooms, "
            f"add {rooms}."
        )
    if len(placed) < len(group_rows(labels)):
        raise TableError(f"{table.path} has two labels for one RP. Use one spelling for each.")
    _refuse_merged_buildings(table, placed)
    return placed


def _refuse_merged_buildings(table: Table, placed: dict[str, tuple[Entry, Array]]) -> None:
    """A site has one frame, so buildings that each count from their own corner would overlap."""
    for column, title in enumerate(table.headings):
        if title.is_declared or not _BUILDING.fullmatch(title.text):
            continue
        buildings = table.texts(column)
        first_at: dict[tuple[object, ...], str] = {}
        for entry, rows in placed.values():
            spot = entry["x"], entry["y"], entry.get("floor")
            for row in filter(buildings.__getitem__, rows):
                if first_at.setdefault(spot, buildings[row]) != buildings[row]:
                    raise TableError(
                        f"{table.path}, line {table.lines[row]}: the buildings {first_at[spot]} "
                        f"and {buildings[row]} both have a point at ({spot[0]:g}, {spot[1]:g}). "
                        "Import each building into a site of its own, or if the points are one "
                        f"place, add {column_option(title, IGNORE)}."
                    )


def _labels_from_coordinates(table: Table, unit_m: float | None, layout: Layout) -> list[str]:
    known = {(rp.x, rp.y, rp.floor): name for name, rp in layout.rps.items()}
    labels = []
    for (x, y), floor in zip(require_xy(table, unit_m).tolist(), table.floors(), strict=True):
        suffix = "" if floor is None else f" floor {floor}"
        labels.append(known.get((x, y, floor)) or f"x{x:.10g} y{y:.10g}{suffix}")
    return labels


def rp_finder(layout: Layout) -> _Finder:
    return _finder({name: rp.model_dump(exclude_defaults=True) for name, rp in layout.rps.items()})


def _finder(entries: dict[str, Entry]) -> _Finder:
    """Finds a point by name. A file that only numbers its points finds RP7 or rp07 by "7"."""
    numbers = Counter(map(_number, entries))
    by_number = {_number(n): (n, entry) for n, entry in entries.items() if numbers[_number(n)] == 1}
    by_key = {name_key(name): (name, entry) for name, entry in entries.items()}
    return lambda label: by_key.get(name_key(label)) or by_number.get(_number(label))


def _number(name: str) -> int | str:
    match = re.fullmatch(r"(?:rp)?(\d{1,9})", name_key(name))
    return int(match[1]) if match else name
