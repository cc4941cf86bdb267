"""A file's cells under their headings, with errors that name the line."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from qaknn.core.errors import TableError, first_few
from qaknn.core.names import listing, name_key
from qaknn.core.scan import Array
from qaknn.exchange import cells, roles
from qaknn.exchange.headings import METRES_PER_UNIT, Heading

MOST_COLUMNS_LISTED = 40
_PLACE = ("point", "x", "y", "floor", "zone")
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}(?: ?[a-z]+)?")


@dataclass(frozen=True)
class Table:
    """Cells are indexes into `words`: a survey has millions of cells but few distinct ones."""

    path: Path
    headings: list[Heading]
    words: list[str]
    codes: Array
    lines: Array
    absent: tuple[str, ...] = ()  # columns that the user named, and the table lacks

    def __len__(self) -> int:
        return len(self.codes)

    def find(self, role: str) -> int | None:
        found = [column for column, title in enumerate(self.headings) if title.role == role]
        if len(found) > 1:
            names = " and ".join(repr(self.headings[column].text) for column in found)
            raise TableError(
                f"{self.path}: the columns {names} could each be the {role}. "
                f"Choose one, as with {roles.column_option(self.headings[found[0]], role)}."
            )
        return found[0] if found else None

    def titled(self, text: str) -> int | None:
        """The column with this very heading, for what has no role."""
        keys = [name_key(title.text) for title in self.headings]
        return keys.index(name_key(text)) if name_key(text) in keys else None

    def require(self, role: str) -> int:
        column = self.find(role)
        if column is None:
            raise TableError(
                f"{self.path} has no {role} column, only {self.listed_columns()}. "
                f"Say which it is with --column NAME={role}, or add one."
            )
        return column

    def listed_columns(self) -> str:
        """In a wide table, those that are not levels come first."""
        columns = list(range(len(self.headings)))
        if len(columns) > MOST_COLUMNS_LISTED:
            columns.sort(key=lambda i: not self.headings[i].role and self.holds_levels(i))
        return listing([self.headings[column].text for column in columns], MOST_COLUMNS_LISTED)

    def texts(self, column: int) -> list[str]:
        return [self.words[code] for code in self.codes[:, column].tolist()]

    def names(self, column: int) -> list[str]:
        names = self.texts(column)
        self.refuse([not name for name in names], column, "is not a name. Fill it in on every row.")
        return names

    def optional_texts(self, role: str) -> list[str]:
        column = self.find(role)
        return [""] * len(self) if column is None else self.texts(column)

    def has_text(self, role: str) -> bool:
        return any(self.optional_texts(role))

    def floors(self) -> Array:
        return np.array(list(map(cells.floor, self.optional_texts("floor"))), object)

    def distinct(self, column: int) -> list[str]:
        codes = np.unique(self.codes[:, column]).tolist()
        return [word for code in codes if not cells.is_blank(word := self.words[code])]

    def holds_levels(self, column: int) -> bool:
        words = self.distinct(column)
        levels = sum(cells.is_level(cells.number(word, "dbm")) for word in words)
        return bool(levels and 2 * levels >= len(words))

    def keys(self, role: str) -> Array:
        """A number for each row, alike where cells mean the same, as 2 and 2.0 do. 0 is blank."""
        column = self.find(role)
        if column is None:
            return np.zeros(len(self), int)
        codes, inverse = np.unique(self.codes[:, column], return_inverse=True)
        numbers: dict[float | str, int] = {"": 0}
        keys = []
        for word in (self.words[code] for code in codes.tolist()):
            value = cells.number(word) if role in ("x", "y", "floor") else math.nan
            is_blank = not word if role in ("point", "wsta") else cells.is_blank(word)
            meaning = value if math.isfinite(value) else "" if is_blank else name_key(word)
            keys.append(numbers.setdefault(meaning, len(numbers)))
        return np.array(keys)[inverse]

    def places(self) -> Array:
        """A number for each row, alike at one place. One row of a point may say where it is."""
        point, *others = map(self.keys, _PLACE)
        for key in others:
            of_point = np.zeros(point.max() + 1, int)
            np.maximum.at(of_point, point, key * (point > 0))
            key[key == 0] = of_point[point[key == 0]]
        return numbered([point, *others])

    def scan_numbers(self) -> Array:
        """All 0 if the column differs in every row, as it then counts readings and not scans."""
        numbers = self.keys("scan")
        return numbers * (numbers.max() < len(self))

    def only(self, rows: Array) -> "Table":
        return replace(self, codes=self.codes[rows], lines=self.lines[rows])

    def with_role(self, column: int, role: str) -> "Table":
        headings = list(self.headings)
        headings[column] = replace(headings[column], role=role)
        return replace(self, headings=headings)

    def reworded(self, column: int, new_word: Callable[[str], str]) -> "Table":
        old, inverse = np.unique(self.codes[:, column], return_inverse=True)
        codes = self.codes.copy()
        codes[:, column] = len(self.words) + inverse
        added = [new_word(self.words[code]) for code in old.tolist()]
        return replace(self, words=self.words + added, codes=codes)

    def metres(self, column: int, scale: float | None = None) -> Array:
        """Lengths, in the heading's unit or else in `scale` metres. NaN where a cell is blank."""
        unit = self.headings[column].unit
        scale = METRES_PER_UNIT.get(unit, scale)
        if unit and scale is None:
            raise TableError(
                f"{self.path}: the column {self.headings[column].text!r} is in an unknown unit. "
                "Give its length in metres with --unit. Degrees must be converted to metres first."
            )
        is_fine = None if scale is None else scale <= METRES_PER_UNIT["cm"]
        mark = self.thousands_mark(column, is_fine, "Give the unit, as with --unit m or --unit mm.")
        units = [name for name, size in METRES_PER_UNIT.items() if size == (scale or 1)]
        suffix = unit or "".join(units)
        values = self.parse(
            column,
            lambda text: cells.number(text.replace(mark, ""), suffix),
            "a number such as 1.5",
        )
        return np.round(values * (scale or 1), 6)

    def thousands_mark(self, column: int, is_fine: bool | None, advice: str) -> str:
        """The mark of 1,250 or 1.250 if it sets off thousands in this column, or else "".

        `is_fine` says whether the unit is too small for three decimals. None if it is unknown.
        """
        words = self.distinct(column)
        for mark in ",.":
            marked = [word for word in words if mark in word]
            unclear = [word for word in marked if _THREE_DECIMALS.fullmatch(word)]
            if not unclear or any(_has_decimal(word, mark) for word in marked):
                continue
            if is_fine is not None:
                return mark if is_fine else ""
            has_hundreds = any(re.fullmatch(r"-?\d{3}", word) for word in words)
            is_decimal = mark == "." or any(_has_decimal(word, mark) for word in self.words)
            if has_hundreds or not is_decimal:
                problem = f"may have a decimal or a thousands mark. {advice}"
                raise self.word_error(unclear[0], column, problem)
        return ""

    def parse(self, column: int, meaning: Callable[[str], float], expected: str) -> Array:
        codes, inverse = np.unique(self.codes[:, column], return_inverse=True)
        words = [self.words[code] for code in codes.tolist()]
        values = np.array(list(map(meaning, words)), float)
        is_wrong = np.isnan(values)
        is_wrong[is_wrong] = [not cells.is_blank(word) for word in compress(words, is_wrong)]
        self.refuse(is_wrong[inverse], column, f"should be {expected}. Correct that cell.")
        return values[inverse]

    def refuse(self, is_wrong: ArrayLike, column: int, problem: str) -> None:
        """Raise if any row `is_wrong`."""
        if rows := np.flatnonzero(is_wrong).tolist():
            raise self.errors(((row, column) for row in rows), problem)

    def error(self, row: int, column: int, problem: str) -> TableError:
        return self.errors([(row, column)], problem)

    def word_error(self, word: str, column: int, problem: str) -> TableError:
        """About the first cell of the column that has this text."""
        return self.error(self.texts(column).index(word), column, problem)

    def errors(self, rows_and_columns: Iterable[tuple[int, int]], problem: str) -> TableError:
        return first_few(
            [
                f"{self.path}, line {self.lines[row]}, column {self.headings[column].text!r}: "
                f"{self.words[self.codes[row, column]][:40]!r} {problem}"
                for row, column in rows_and_columns
            ]
        )


def numbered(keys: list[Array]) -> Array:
    """A number from 0 for each row, alike where all of the keys are."""
    numbers = np.zeros(len(keys[0]), int)
    for key in keys:
        values, index = np.unique(key, return_inverse=True)
        numbers = np.unique(numbers * len(values) + index, return_inverse=True)[1]
    return numbers


def _has_decimal(word: str, mark: str) -> bool:
    is_number = not math.isnan(cells.number(word))
    return is_number and bool(re.search(rf"(?:^-?0|\d{{4}})[{mark}]|[{mark}](?!\d{{3}}\b)", word))
