"""site.toml as text: parsing it with clear errors, and editing it with its comments kept."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from qaknn.core.errors import SiteError
from qaknn.core.layout import FORMAT, Changes, Layout
from qaknn.methods import METHODS
from qaknn.store.toml_excerpt import Excerpt, on_one_line


def blank_layout() -> str:
    return Path(__file__).with_name("template.toml").read_text(encoding="utf-8")


def parse_layout(text: str) -> Layout:
    """Any format up to the present one: later formats have only added keys.

    A mistake is a ValueError, which `checking` explains.
    """
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is not valid TOML: {error}") from None
    version = content.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise SiteError(
            f"The site has format {version}, and this qaknn reads up to {FORMAT}. Upgrade qaknn."
        )
    if version not in range(1, FORMAT + 1):
        raise ValueError(f"the first setting must be `format = {FORMAT}`")
    layout = Layout.model_validate(content)
    if (method := layout.locating.method) not in METHODS:
        raise ValueError(f"locating.method is {method!r}, which is none of {', '.join(METHODS)}")
    return layout


def edited(text: str, changes: Changes) -> str:
    if not any(changes.values()):
        return text
    excerpt = Excerpt(text, shown=changes)
    for section, entries in changes.items():
        if not entries:
            continue
        table = excerpt.document.setdefault(section, tomlkit.table())
        entries = excerpt.change(table, entries)
        new = {key: each for key, each in entries.items() if each is not None and key not in table}
        if new and not isinstance(table, InlineTable):
            excerpt.add(table, new)
            entries = {key: value for key, value in entries.items() if key not in new}
        _merge(table, entries)
    return excerpt.whole_text()


def renamed(text: str, section: str, old: str, new: str) -> str:
    """The entry keeps its line, and so its comment and its place in the order."""
    excerpt = Excerpt(text, {section, old, new})
    table: Any = excerpt.document[section]
    if isinstance(table, Table) and isinstance(table[old], InlineTable):
        table.value._replace(old, new, table[old])  # tomlkit has no public way to rename a key
    else:
        table[new] = on_one_line(table.pop(old).unwrap())
    return excerpt.whole_text()


def with_format(text: str, version: int) -> str:
    excerpt = Excerpt(text, ())
    excerpt.document["format"] = version
    return excerpt.whole_text()


def differences(before: str, after: str) -> Changes:
    """The changes that `edited` would need to make one layout into the other."""
    return _differences(tomllib.loads(before), tomllib.loads(after), depth=0)


def _differences(before: dict[str, Any], after: dict[str, Any], depth: int) -> dict[str, Any]:
    changes = {}
    for key in before | after:
        absent: Any = {} if depth == 0 else None  # an absent section is an empty one
        old = before.get(key, absent)
        new = after.get(key, absent)
        if old != new:
            both_tables = isinstance(old, dict) and isinstance(new, dict)
            changes[key] = _differences(old, new, depth + 1) if both_tables else new
    return changes


def _merge(table: Any, entries: Mapping[str, Any]) -> None:
    for key, value in entries.items():
        present = table.get(key)
        if value is None:
            table.pop(key, None)
        elif not isinstance(value, Mapping) or not isinstance(present, Mapping):
            table[key] = on_one_line(value)
        elif isinstance(present, InlineTable):
            table[key] = on_one_line({**present, **value})
        else:
            _merge(present, value)
