"""The one routine for both kinds of table, in integers. Levels are in quarters of a dB.

Levels and precisions are bytes, and there are at most 32 APs, so a cost stays under 2^30. Above
that the ESP8266 would have to put each number on the heap.
"""

import json
from struct import unpack_from

from micropython import const

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Any

_PLACE_AT = const(2)  # in a spot's bytes, after its own cost
_PLACE_BYTES = const(12)
_PLACE = const("<iiHH")
_CELLS_AT = const(14)
_CELL_BYTES = const(3)
_COARSE = const(10)  # the table's own costs are in steps of 2^10
_LARGEST = const(0x3FFFFFFF)
_WEIGHT_BITS = const(8)
_FULL_WEIGHT = const(1 << _WEIGHT_BITS)
_MEDIAN_ROUNDS = const(5)
_UNITS_PER_M = const(10_000)


def locate(file: "Any", window: list, about: dict) -> dict:
    """`file` is the table, just past its BSSIDs."""
    aps = about["aps"]
    heard = levels_heard(window, file.read(aps), file.read(aps))
    fix: dict = {"status": "no-signal", "x": None, "y": None, "floor": None, "zone": None}
    fix["scans"] = len(window)
    fix["heard"] = len(heard)
    if not heard:
        return fix
    spots_at = file.tell()
    spot_bytes = _CELLS_AT + _CELL_BYTES * aps
    weights, numbers = best_spots(file, spot_bytes, heard, about)
    labels_at = file.tell()
    places = bytearray()
    for number in numbers:
        file.seek(spots_at + number * spot_bytes + _PLACE_AT)
        places.extend(file.read(_PLACE_BYTES))
    x, y, label = middle(weights, places, about["step"])
    file.seek(labels_at)
    for _ in range(label):
        file.readline()
    fix["floor"], fix["zone"] = json.loads(file.readline())
    fix["status"] = "ok"
    fix["x"] = x / _UNITS_PER_M
    fix["y"] = y / _UNITS_PER_M
    return fix


def levels_heard(window: list, origins: bytes, quartiles: bytes) -> list:
    """For each AP heard: where its cell is in a spot, and how far it is below its origin."""
    heard = []
    for ap, origin in enumerate(origins):
        readings = sorted([-scan[ap] for scan in window if scan[ap]])
        if readings:
            level = quartile(readings, quartiles[ap]) if quartiles[ap] else fenced_mean(readings)
            heard.append((_CELLS_AT + _CELL_BYTES * ap, min(max(-4 * origin - level, 0), 255)))
    return heard


def quartile(readings: list, which: int) -> int:
    # Qi lies at the position (n - 1) i / 4 of the sorted readings
    below, part = divmod((len(readings) - 1) * which, 4)
    return (4 - part) * readings[below] + (part and part * readings[below + 1])


def fenced_mean(readings: list) -> int:
    low = quartile(readings, 1)
    high = quartile(readings, 3)
    reach = 3 * (high - low) + 12
    total = 0
    for reading in readings:
        total += min(max(4 * reading, low - reach), high + reach)
    return (total + len(readings) // 2) // len(readings)


def best_spots(file: "Any", spot_bytes: int, heard: list, about: dict) -> tuple:
    """The weights and the numbers of the cheapest few, in order.

    One spot is in memory at a time. A tuple for each of the best would shred the heap.
    """
    spot = bytearray(spot_bytes)
    wild = about["wild_cost"]
    offset_precision = about["offset_precision"]
    offset_cost = about["offset_cost"]
    halving = about["halving_cost"]
    limit = _LARGEST
    costs: list = []
    numbers: list = []
    for number in range(about["spots"]):
        file.readinto(spot)
        fixed = spot[0] | spot[1] << 8
        squares = excess = pulls = certainty = 0
        for at, level in heard:
            residual = level - spot[at]
            precision = spot[at + 1]
            pull = precision * residual
            square = pull * residual
            if square > wild:
                excess += square - wild
            squares += square
            pulls += pull
            certainty += precision
            fixed += spot[at + 2]
        # sum(p r^2) is excused either its wild readings, or an offset b that all APs share:
        # sum(p (r - b)^2) + P b^2 = sum(p r^2) - b (2 sum(p r) - b (sum(p) + P))
        if offset_precision:
            certainty += offset_precision
            offset = pulls // certainty
            explained = offset * (2 * pulls - offset * certainty) - offset_cost
            if explained > excess:
                excess = explained
        cost = (fixed << _COARSE) + squares - excess
        if cost < limit:
            rank = len(costs)
            while rank and cost < costs[rank - 1]:
                rank -= 1
            costs.insert(rank, cost)
            numbers.insert(rank, number)
            limit = costs[0] + _WEIGHT_BITS * halving  # a dearer spot would have no weight
            while len(costs) > about["keep"] or costs[-1] >= limit:
                costs.pop()
                numbers.pop()
            if len(costs) == about["keep"]:
                limit = costs[-1]
    weights = []
    for cost in costs:
        # w = 2^(-cost / halving), along straight lines between the powers of two
        halvings, rest = divmod(cost - costs[0], halving)
        weights.append((_FULL_WEIGHT - _FULL_WEIGHT // 2 * rest // halving) >> halvings)
    return weights, numbers


def middle(weights: list, places: bytearray, step: int) -> tuple:
    """x, y and label, from the weight of each spot and its x, y, floor and label."""
    by_floor: dict = {}
    for rank, weight in enumerate(weights):
        floor = unpack_from(_PLACE, places, _PLACE_BYTES * rank)[2]
        by_floor[floor] = by_floor.get(floor, 0) + weight
    floor = max(by_floor, key=by_floor.get)  # type: ignore[arg-type]
    x, y, _, label = unpack_from(_PLACE, places, 0)
    softening = step // 2 + 1
    for turn in range(_MEDIAN_ROUNDS):
        # Weiszfeld, from the mean: p <- sum(w s / |s - p|) / sum(w / |s - p|)
        east = north = total = 0
        nearest = _LARGEST
        for rank, weight in enumerate(weights):
            spot_x, spot_y, spot_floor, spot_label = unpack_from(
                _PLACE, places, _PLACE_BYTES * rank
            )
            if spot_floor != floor:
                continue
            apart = distance(abs(spot_x - x), abs(spot_y - y)) if turn else 0
            if apart < nearest:
                nearest = apart
                label = spot_label
            pull = weight * softening // (softening + apart) + 1
            east += pull * (spot_x - x)
            north += pull * (spot_y - y)
            total += pull
        if turn < _MEDIAN_ROUNDS - 1:  # the last round only finds the label
            x += east // total
            y += north // total
    return x, y, label


def distance(east: int, north: int) -> int:
    """Within 7% of the true one, with no square root."""
    return east + north // 3 if east > north else north + east // 3
