"""Editing a long TOML file through a short excerpt of it.

tomlkit keeps comments, but it takes over a second to parse 8,000 RPs, and adds an entry in a time
that grows with the table. The quicker editors, tomlrt and tomledit, delete the comments above an
entry with it. So each run of one-line entries is folded into one placeholder, and so are new ones.
tomlkit says which table a placeholder is in, and the lines within it are changed as text.
"""

import re
import secrets
import tomllib
from collections.abc import Container, Mapping
from itertools import groupby
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

# key = {...} on one line, where a # ends the value unless it is within quotes
_STRING = r""" "(?:[^"\\]|\\.)*" | '[^']*' """
_TABLE = rf"""\{{ (?: [^"'\#] | {_STRING} )* \}}"""
_KEY = rf"(?: (?P<bare>[\w-]+) | (?P<quoted>{_STRING}) )"
_ENTRY = re.compile(rf"\s* {_KEY} \s*=\s* (?P<table>{_TABLE}) (?P<end>\s*(?:\#.*)?\n)", re.X)
_FIELD = re.compile(rf"\s* ([\w-]+) \s*=\s* ({_STRING} | [\w.+-]+) \s* [,}}]", re.X)
_FLAT_TABLE = re.compile(rf"\{{ (?:{_FIELD.pattern})+", re.X)


class _AsWritten(str):
    """A value's text, so that 1.50 stays 1.50."""


class Excerpt:
    """`document` has all of the text but the one-line tables whose keys are not `shown`."""

    def __init__(self, text: str, shown: Container[str]) -> None:
        self._mark = f"fold-{secrets.token_hex(8)}-"
        self._folds: list[list[str]] = []
        self._ends: dict[str, str] = {}  # of the lines that were removed, with their comments
        excerpt: list[str] = []
        lines = re.findall(r".*\n|.+", text)
        for is_folded, run in groupby(lines, lambda line: _can_fold(line, shown)):
            alike = list(run)
            excerpt += [f"{self._fold(alike)} = 0\n"] if is_folded else alike
        self.document = tomlkit.parse("".join(excerpt))

    def change(self, table: Any, entries: Mapping[str, Any]) -> dict[str, Any]:
        """Merge into the table's folded lines, where None removes. Returns the other entries."""
        others = dict(entries)
        for placeholder in [key for key in table if key.startswith(self._mark)]:
            lines = self._folds[int(placeholder.removeprefix(self._mark))]
            for number, line in enumerate(lines):
                if (entry := _ENTRY.fullmatch(line)) and (key := _key(entry)) in others:
                    lines[number] = _changed(entry, others.pop(key))
                    if not lines[number]:
                        self._ends[key] = entry["end"]
        return others

    def add(self, table: Any, entries: Mapping[str, Any]) -> None:
        """New entries for a table of the document that has a line for each."""
        lines = [_pair(key, value) + self._ends.get(key, "\n") for key, value in entries.items()]
        table[self._fold(lines)] = 0

    def whole_text(self) -> str:
        def unfolded(found: re.Match[str]) -> str:
            prefix, number = found.groups()  # an indent, or the table's name and a dot
            return "".join(prefix + line for line in self._folds[int(number)])

        return re.sub(rf"(?m)^(.*){self._mark}(\d+) = 0\n", unfolded, self.document.as_string())

    def _fold(self, lines: list[str]) -> str:
        self._folds.append(lines)
        return f"{self._mark}{len(self._folds) - 1}"


def on_one_line(value: Any) -> Any:
    """As an item for a document. A table leaves out the fields that are None."""
    return tomlkit.value(_text(value))


def merge(table: Any, entries: Mapping[Any, Any]) -> None:
    """Only what differs is written anew, so the rest keeps its form and its comments."""
    for key, value in entries.items():
        present = table[key] if isinstance(table, list) else table.get(key)
        if value is None:
            table.pop(key, None)
        elif isinstance(value, list) and isinstance(present, list) and len(value) == len(present):
            merge(present, dict(enumerate(map(_in_place_of, present, value))))
        elif isinstance(value, Mapping) and isinstance(present, InlineTable):
            table[key] = tomlkit.value(_merged_text(present, value))
        elif isinstance(value, Mapping) and isinstance(present, Mapping):
            merge(present, value)
        elif present != value:
            table[key] = on_one_line(value)


def _in_place_of(old: Any, new: Any) -> Any:
    """A table in a list is given whole."""
    both_tables = isinstance(old, Mapping) and isinstance(new, Mapping)
    return {**dict.fromkeys(old), **new} if both_tables else new


def _merged_text(table: Any, changes: Mapping[str, Any]) -> str:
    fields = dict(table)
    merge(fields, changes)
    return _text(fields)


def _can_fold(line: str, shown: Container[str]) -> bool:
    entry = _ENTRY.fullmatch(line)
    return entry is not None and _key(entry) not in shown


def _key(entry: re.Match[str]) -> str:
    return entry["bare"] or str(tomllib.loads(f"key = {entry['quoted']}")["key"])


def _changed(entry: re.Match[str], value: Any) -> str:
    if value is None:
        return ""
    table = entry["table"]
    if not isinstance(value, Mapping):
        text = _text(value)
    elif _FLAT_TABLE.fullmatch(table):
        text = _text({key: _AsWritten(field) for key, field in _FIELD.findall(table)} | dict(value))
    else:
        text = _merged_text(tomlkit.value(table), value)
    return entry.string[: entry.start("table")] + text + entry["end"]


def _pair(key: str, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (_pair(key, field) for key, field in value.items() if field is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list) and not isinstance(value, Array):
        return f"[{', '.join(map(_text, value))}]"
    return value if isinstance(value, _AsWritten) else tomlkit.item(value).as_string()
