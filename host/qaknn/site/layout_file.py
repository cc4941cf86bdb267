"""site.toml as text: parsing it with clear errors, and editing it with comments kept."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.items import InlineTable

from qaknn.errors import SiteError
from qaknn.site.layout import FORMAT, Layout

# section -> key -> value. A table is merged into the entry of that name, and None removes a key.
Changes = Mapping[str, Mapping[str, Any]]


def blank_layout() -> str:
    return files("qaknn.site").joinpath("template.toml").read_text(encoding="utf-8")


def parse_layout(text: str, source: str, advice: str = "Correct it there.") -> Layout:
    try:
        content = tomllib.loads(text.replace("\r\n", "\n"))
    except tomllib.TOMLDecodeError as error:
        raise SiteError(f"{source} is not valid TOML: {error}. {advice}") from None
    version = content.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise SiteError(
            f"{source} has format {version}, and this qaknn reads up to {FORMAT}. Upgrade qaknn."
        )
    if version != FORMAT:
        raise SiteError(f"{source}: the first setting must be `format = {FORMAT}`. {advice}")
    try:
        return Layout.model_validate(content)
    except ValidationError as error:
        raise SiteError(f"{source}: {describe(error)}. {advice}") from None


def describe(error: ValidationError) -> str:
    """The first few mistakes, each with its key."""
    wording = {"extra_forbidden": "is not a known key", "missing": "is missing"}
    mistakes = []
    for mistake in error.errors()[:3]:
        key = ".".join(str(part) for part in mistake["loc"] if part != "[key]")
        message = mistake["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if mistake["type"] in wording:
            mistakes.append(f"{key} {wording[mistake['type']]}")
        else:
            mistakes.append(f"{key}: {message}" if key else message)
    return "; ".join(mistakes)


def edited(text: str, changes: Changes) -> str:
    document = tomlkit.parse(text)
    for section, entries in changes.items():
        if entries:
            _merge(document.setdefault(section, tomlkit.table()), entries)
    return document.as_string()


def _merge(table: Any, entries: Mapping[str, Any]) -> None:
    for key, value in entries.items():
        if value is None:
            table.pop(key, None)
        elif not isinstance(value, Mapping):
            table[key] = value
        elif key not in table:
            table[key] = _one_line(value)
        elif isinstance(table[key], InlineTable):
            table[key] = _one_line({**table[key], **value})
        else:
            _merge(table[key], value)


def _one_line(entry: Mapping[str, Any]) -> InlineTable:
    line = tomlkit.inline_table()
    line.update({key: value for key, value in entry.items() if value is not None})
    return line
