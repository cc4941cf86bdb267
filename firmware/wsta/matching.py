"""The one routine for both kinds of table, in integers. Levels are in quarters of a dB.

Levels and precisions are bytes, and there are at most 32 APs, so a cost stays under 2^30. Above
that the ESP8266 would have to put each number on the heap.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PLACE_AT = 2  # in a spot's bytes, after its own cost
CELLS_AT = 14
CELL_BYTES = 3
COARSE = 10  # the table's own costs are in steps of 2^10
FULL_WEIGHT = 256
MEDIAN_ROUNDS = 4


def levels_heard(window: list, origins: bytes, quartiles: bytes) -> list:
    """For each AP heard: where its cell is in a spot, and how far it is below its origin."""
    heard = []
    for ap, origin in enumerate(origins):
        readings = sorted([-scan[ap] for scan in window if scan[ap]])
        if readings:
            level = quartile(readings, quartiles[ap]) if quartiles[ap] else fenced_mean(readings)
            heard.append((CELLS_AT + CELL_BYTES * ap, min(max(-4 * origin - level, 0), 255)))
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


def best_spots(file: "Any", spot_bytes: int, heard: list, about: dict) -> list:
    """The cost and number of the cheapest few, in order. Only one spot is in memory at a time."""
    spot = bytearray(spot_bytes)
    wild = about["wild_cost"]
    keep = about["keep"]
    offset_precision = about["offset_precision"]
    offset_cost = about["offset_cost"]
    best: list = []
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
            excess = max(excess, offset * (2 * pulls - offset * certainty) - offset_cost)
        cost = (fixed << COARSE) + squares - excess
        if len(best) < keep or cost < best[-1][0]:
            rank = len(best)
            while rank and cost < best[rank - 1][0]:
                rank -= 1
            best.insert(rank, (cost, number))
            del best[keep:]
    return best


def middle(spots: list, about: dict) -> tuple:
    """x, y and label, from the cost, x, y, floor and label of each spot, the cheapest first."""
    halving = about["halving_cost"]
    weights = []
    by_floor: dict = {}
    for spot in spots:
        # w = 2^(-cost / halving), along straight lines between the powers of two
        halvings, rest = divmod(spot[0] - spots[0][0], halving)
        weight = (FULL_WEIGHT - FULL_WEIGHT // 2 * rest // halving) >> min(halvings, 16)
        weights.append(weight)
        by_floor[spot[3]] = by_floor.get(spot[3], 0) + weight
    floor = max(by_floor, key=lambda floor: by_floor[floor])
    likely = [index for index, spot in enumerate(spots) if spot[3] == floor and weights[index]]
    x, y = spots[likely[0]][1:3]
    softening = about["step"] // 2 + 1
    for turn in range(MEDIAN_ROUNDS):
        # Weiszfeld, from the mean: p <- sum(w s / |s - p|) / sum(w / |s - p|)
        east = north = total = 0
        for index in likely:
            spot = spots[index]
            apart = distance(spot, x, y) if turn else 0
            pull = weights[index] * softening // (softening + apart) + 1
            east += pull * (spot[1] - x)
            north += pull * (spot[2] - y)
            total += pull
        x += east // total
        y += north // total
    nearest = min(likely, key=lambda index: distance(spots[index], x, y))
    return x, y, spots[nearest][4]


def distance(spot: tuple, x: int, y: int) -> int:
    """Within 7% of the true one, with no square root."""
    across = abs(spot[1] - x)
    along = abs(spot[2] - y)
    return max(across, along) + min(across, along) // 3
