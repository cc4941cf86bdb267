"""Which column is what: first as the user says, and then by its heading and its cells."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from qaknn.core.errors import TableError
from qaknn.core.names import listing, name_key, quoted
from qaknn.exchange.headings import (
    LEVEL,
    METRES_PER_UNIT,
    ODOMETRY,
    OTHER,
    ROLES,
    SECONDS_PER_UNIT,
    Heading,
    ap_name,
    heading,
)

IGNORE = "ignore"
NAMES_OF_AN_AP = ("ap", "bssid", "ssid")

_NUMBERS = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?")
_STATISTIC = re.compile(
    r"(?i)[ _.-]*\(?(?<![a-z])(?:max|tx|mean|avg|average|median|kalman|filtered|smoothed)(?![a-z])"
    r"\)?[ _.-]*"
)
_STOREY = re.compile(r"-?\d|[12]\d")
_UNITS = {
    "time": [*SECONDS_PER_UNIT, "dmy", "mdy"],
    "date": ["dmy", "mdy"],
    **{role: list(METRES_PER_UNIT) for role in ("x", "y", "z", "distance", "odom_x", "odom_y")},
    **{role: ["rad", "deg"] for role in ("heading", "odom_heading")},
    "delay": ["s", "ms"],
}


def is_by_number(name: str) -> bool:
    return bool(_NUMBERS.fullmatch(name))


def columns_named(name: str, titles: list[Heading]) -> list[int]:
    """By heading, or else by number from 1, as in 5 or 1-4."""
    named = [i for i, title in enumerate(titles) if name_key(title.text) == name_key(name)]
    if named or not (numbers := _NUMBERS.fullmatch(name)):
        return named
    return list(range(len(titles)))[max(int(numbers[1]), 1) - 1 : int(numbers[2] or numbers[1])]


def as_declared(titles: list[Heading], roles: Mapping[str, str]) -> list[Heading]:
    """`roles` has ROLE, ROLE:UNIT or level:AP for the name of a column."""
    declared = list(titles)
    for name, text in roles.items():
        role, _, detail = (part.strip() for part in text.partition(":"))
        role = "wsta" if role.lower() == "tag" else role.lower()
        unit = "" if role == LEVEL else detail.lower().replace("µ", "u")
        if role not in (*ROLES, IGNORE):
            choices = listing([*ROLES, IGNORE], most=len(ROLES) + 1)
            raise TableError(
                f"--column {name}={text}: there is no such role. Choose from {choices}."
            )
        if unit and unit not in _UNITS.get(role, ()):
            choices = ", ".join(f"{role}:{each}" for each in _UNITS.get(role, ())) or role
            raise TableError(f"--column {name}={text}: there is no such unit. Write {choices}.")
        for column in columns_named(name, titles):
            title = titles[column]
            ap = ap_name(detail) if role == LEVEL and detail else title.ap
            declared[column] = replace(
                title, role=role, unit=unit or title.unit, ap=ap, rank=-1, is_declared=True
            )
    return declared


def settled(
    titles: list[Heading], holds_levels: Callable[[int], bool], distinct: Callable[[int], list[str]]
) -> list[Heading]:
    """Of the columns that claim one role, the surest keeps it."""
    roles = [title.role for title in titles]
    likely = [column for column, title in enumerate(titles) if title.role and title.rank > 0]
    for column in likely:
        if roles[column] not in ("rssi", "x", "y", "heading", *ODOMETRY) and holds_levels(column):
            roles[column] = None  # an AP that is called Beacon
    if is_history(titles):
        roles = [
            "rssi" if role is None and name_key(title.text) == "state" else role
            for role, title in zip(roles, titles, strict=True)
        ]
    is_long = any(role in (*NAMES_OF_AN_AP, "receiver", "distance") for role in roles)
    tagged = [c for c, title in enumerate(titles) if title.says_rssi and roles[c] is None]
    named = [c for c, role in enumerate(roles) if role in (*NAMES_OF_AN_AP, "receiver")]
    if len(tagged) == 1 and "rssi" not in roles and any(len(distinct(c)) > 1 for c in named):
        untagged = (c for c, role in enumerate(roles) if role is None and c not in tagged)
        if not any(map(holds_levels, untagged)):
            roles[tagged[0]] = "rssi"  # as "Pegel (dBm)" is, beside the APs' names
    for column in likely:
        if roles[column] == "rssi" and not is_long:
            words = distinct(column) if name_key(titles[column].text) == "level" else []
            roles[column] = "floor" if words and all(map(_STOREY.fullmatch, words)) else OTHER
    for column in _statistics(titles, roles, holds_levels):
        roles[column] = OTHER
    dates = distinct(roles.index("date")) if "date" in roles else []
    if "time" not in roles and any(":" in word for word in dates):
        roles[roles.index("date")] = "time"
    best_rank: dict[str | None, int] = {}
    for role, title in zip(roles, titles, strict=True):
        best_rank[role] = min(title.rank, best_rank.get(role, title.rank))
    for column, title in enumerate(titles):
        if roles[column] not in (None, LEVEL) and title.rank > best_rank[roles[column]]:
            roles[column] = OTHER
    return [replace(title, role=role) for title, role in zip(titles, roles, strict=True)]


def is_history(titles: list[Heading]) -> bool:
    """Whether these are the columns of Home Assistant's download."""
    return {"entityid", "state"} <= {name_key(title.text).replace("_", "") for title in titles}


def _statistics(
    titles: list[Heading], roles: list[str | None], holds_levels: Callable[[int], bool]
) -> list[int]:
    """Of AP1, AP1_median and AP1_max, one stands for the AP. These are the others."""
    by_stem: dict[str, list[int]] = {}
    for column, title in enumerate(titles):
        if roles[column] is None:
            by_stem.setdefault(name_key(_STATISTIC.sub("", title.ap)), []).append(column)
    others = []
    for stem, columns in by_stem.items():
        derived = [column for column in columns if name_key(titles[column].ap) != stem]
        if not derived:
            continue
        derived.sort(key=lambda column: titles[column].rank)  # a mean before a maximum
        has_readings = any(holds_levels(column) for column in columns if column not in derived)
        others += derived if has_readings or heading(stem).role == "rssi" else derived[1:]
    return others


def column_option(title: Heading, role: str) -> str:
    """As it would be typed."""
    return "--column " + quoted(f"{title.text}={role}")
