"""site.toml as text: parsing it with clear errors, and editing it with its comments kept."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Item, Table

from qaknn.core.errors import SiteError
from qaknn.core.layout import FORMAT, Changes, Layout
from qaknn.methods import METHODS
from qaknn.store.toml_comments import keeping_comments, merged
from qaknn.store.toml_excerpt import Excerpt, merge, on_one_line

# The program writes these by itself, so they never stand in the way of an undo.
_AUTOMATIC_KEYS = {"address", "id"}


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
        raise ValueError(f"method is {method!r}, and must be one of {', '.join(METHODS)}")
    return layout


def edited(text: str, changes: Changes) -> str:
    changes = {section: entries for section, entries in changes.items() if entries}
    if not changes:
        return text
    excerpt = Excerpt(text, shown=changes)
    tables = {section: excerpt.document.setdefault(section, tomlkit.table()) for section in changes}
    # First, so that an entry that goes to another section can take its comment along.
    left = {section: excerpt.change(table, changes[section]) for section, table in tables.items()}
    for section, table in tables.items():
        entries = left[section]
        new = {key: each for key, each in entries.items() if each is not None and key not in table}
        if new and not isinstance(table, InlineTable):
            excerpt.add(table, new)
            entries = {key: value for key, value in entries.items() if key not in new}
        merge(table, entries)
    return keeping_comments(text, excerpt.whole_text())


def renamed(text: str, section: str, old: str, new: str) -> str:
    """The entry keeps its lines, and so its comments and its place in the order."""
    excerpt = Excerpt(text, {section, old, new})
    table: Any = excerpt.document[section]
    if isinstance(table, Table) and not _has_dotted_keys(table[old]):
        table.value._replace(old, new, table[old])  # tomlkit has no public way to rename a key
        table.invalidate_display_name()  # or a heading keeps the old one
    else:
        table[new] = on_one_line(table.pop(old).unwrap())
    return keeping_comments(text, excerpt.whole_text())


def _has_dotted_keys(entry: Any) -> bool:
    return not isinstance(entry, Item) or (isinstance(entry, Table) and entry.is_super_table())


def with_format(text: str, version: int) -> str:
    excerpt = Excerpt(text, ())
    excerpt.document["format"] = version
    return excerpt.whole_text()


def reverted(now: str, before: str, after: str) -> str | None:
    """The present text without an earlier edit, or None if what that changed has changed again."""
    own = _differences(after, before)
    for section, entries in _differences(after, now).items():
        for key in entries.keys() & own.get(section, {}).keys():
            if not (isinstance(entries[key], dict) and entries[key].keys() <= _AUTOMATIC_KEYS):
                return None
    # That has the right content. Merging the texts also puts each line back where it stood.
    text = edited(now, own)
    in_place = merged(after, now, before)
    with suppress(tomllib.TOMLDecodeError):
        if in_place and not _differences(in_place, text):
            return in_place
    return text


def _differences(before: str, after: str) -> Changes:
    """The changes that `edited` would need to make one layout into the other."""
    old = tomllib.loads(before)
    new = tomllib.loads(after)
    sections = [key for key in old | new if key != "format"]  # an absent one is an empty one
    changes = {key: _changed_keys(old.get(key, {}), new.get(key, {})) for key in sections}
    return {section: entries for section, entries in changes.items() if entries}


def _changed_keys(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    changes = {}
    for key in before | after:
        old: Any = before.get(key)
        new: Any = after.get(key)
        if old != new:
            both_tables = isinstance(old, dict) and isinstance(new, dict)
            changes[key] = _changed_keys(old, new) if both_tables else new
    return changes
