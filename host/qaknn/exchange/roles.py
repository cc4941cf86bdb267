"""Which column is what: first as the user says, and then by its heading and its cells."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from qaknn.core.errors import TableError
from qaknn.core.names import listing, name_key
from qaknn.exchange.headings import (
    LEVEL,
    METRES_PER_UNIT,
    OTHER,
    ROLES,
    SECONDS_PER_UNIT,
    Heading,
    ap_name,
)

IGNORE = "ignore"
NAMES_OF_AN_AP = ("ap", "bssid", "ssid")

_NUMBERS = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?")
_UNITS = {
    "time": [*SECONDS_PER_UNIT, "dmy", "mdy"],
    "date": ["dmy", "mdy"],
    **{role: list(METRES_PER_UNIT) for role in ("x", "y", "z", "distance")},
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
        role = role.lower()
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
                title, role=role, unit=unit or title.unit, ap=ap, doubt=-1, is_declared=True
            )
    return declared


def settled(
    titles: list[Heading], holds_levels: Callable[[int], bool], holds_clocks: Callable[[int], bool]
) -> list[Heading]:
    """Of the columns that claim one role, the surest keeps it."""
    roles = [title.role for title in titles]
    likely = [column for column, title in enumerate(titles) if title.role and title.doubt > 0]
    for column in likely:
        if roles[column] not in ("rssi", "x", "y") and holds_levels(column):
            roles[column] = None  # an AP that is called Beacon
    is_long = any(role in (*NAMES_OF_AN_AP, "distance") for role in roles)
    for column in likely:
        if roles[column] == "rssi" and not is_long:
            roles[column] = OTHER
    if "time" not in roles and "date" in roles and holds_clocks(roles.index("date")):
        roles[roles.index("date")] = "time"
    least_doubt: dict[str | None, int] = {}
    for role, title in zip(roles, titles, strict=True):
        least_doubt[role] = min(title.doubt, least_doubt.get(role, title.doubt))
    for column, title in enumerate(titles):
        if roles[column] not in (None, LEVEL) and title.doubt > least_doubt[roles[column]]:
            roles[column] = OTHER
    return [replace(title, role=role) for title, role in zip(titles, roles, strict=True)]


def column_option(title: Heading, role: str) -> str:
    """As it would be typed."""
    text = f"{title.text}={role}"
    return f"--column {text}" if re.fullmatch(r"[\w.:=-]+", text) else f'--column "{text}"'
