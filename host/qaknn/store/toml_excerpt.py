"""Editing a long TOML file through a short excerpt of it.

tomlkit keeps comments, but it parses slowly, and adds an entry in a time that grows with the table.
So it is shown only the entries that change. Each run of the others is folded into one placeholder,
and so are the new ones.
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
_ENTRY = re.compile(rf"\s* (?:([\w-]+) | ({_STRING})) \s*=\s* {_TABLE} \s* (?:\#.*)? \n", re.X)


class Excerpt:
    """`document` has all of the text but the one-line tables whose keys are not `wanted`."""

    def __init__(self, text: str, wanted: Container[str]) -> None:
        self._mark = f"fold-{secrets.token_hex(8)}-"
        self._folds: list[list[str]] = []
        shown: list[str] = []
        lines = re.findall(r".*\n|.+", text)
        for is_folded, run in groupby(lines, lambda line: _can_fold(line, wanted)):
            alike = list(run)
            shown += [f"{self._fold(alike)} = 0\n"] if is_folded else alike
        self.document = tomlkit.parse("".join(shown))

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


def _can_fold(line: str, wanted: Container[str]) -> bool:
    if not (entry := _ENTRY.fullmatch(line)):
        return False
    bare, quoted = entry.groups()
    return (bare or tomllib.loads(f"key = {quoted}")["key"]) not in wanted


def _pair(key: str, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (_pair(key, field) for key, field in value.items() if field is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return tomlkit.item(value).as_string()
