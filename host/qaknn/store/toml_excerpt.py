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

# key = {...} on one line, where a # ends the value unless it is within quotes
_STRING = r""" "(?:[^"\\]|\\.)*" | '[^']*' """
_TABLE = rf"""\{{ (?: [^"'\#] | {_STRING} )* \}}"""
_KEY = rf"(?: (?P<bare>[\w-]+) | (?P<quoted>{_STRING}) )"
_ENTRY = re.compile(rf"\s* {_KEY} \s*=\s* (?P<table>{_TABLE}) \s* (?:\#.*)? \n", re.X)
_FIELD = re.compile(rf"\s* ([\w-]+) \s*=\s* ({_STRING} | [\w.+-]+) \s* [,}}]", re.X)
_FLAT_TABLE = re.compile(rf"\{{ (?:{_FIELD.pattern})+", re.X)


class _AsWritten(str):
    """A value's text, so that 1.50 stays 1.50."""


class Excerpt:
    """`document` has all of the text but the one-line tables whose keys are not `shown`."""

    def __init__(self, text: str, shown: Container[str]) -> None:
        self._mark = f"fold-{secrets.token_hex(8)}-"
        self._folds: list[list[str]] = []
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
        return others

    def add(self, table: Any, entries: Mapping[str, Any]) -> None:
        """New entries for a table of the document that has a line for each."""
        table[self._fold([f"{_pair(*entry)}\n" for entry in entries.items()])] = 0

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


def _can_fold(line: str, shown: Container[str]) -> bool:
    entry = _ENTRY.fullmatch(line)
    return entry is not None and _key(entry) not in shown


def _key(entry: re.Match[str]) -> str:
    return entry["bare"] or str(tomllib.loads(f"key = {entry['quoted']}")["key"])


def _changed(entry: re.Match[str], value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, Mapping):
        value = {**_fields(entry["table"]), **value}
    start, end = entry.span("table")
    return entry.string[:start] + _text(value) + entry.string[end:]


def _fields(table: str) -> Any:
    if _FLAT_TABLE.fullmatch(table):
        return {key: _AsWritten(value) for key, value in _FIELD.findall(table)}
    return tomlkit.value(table)


def _pair(key: str, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (_pair(key, field) for key, field in value.items() if field is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return value if isinstance(value, _AsWritten) else tomlkit.item(value).as_string()
