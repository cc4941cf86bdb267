"""A file's cells under their headings, with errors that name the line."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.limits import MAX_APS, MAX_CELLS
from qaknn.core.names import name_key
from qaknn.core.scan import Array
from qaknn.exchange import cells
from qaknn.exchange.headings import METRES_PER_UNIT, Heading, heading
from qaknn.exchange.rows import MAX_COLUMNS, read_rows, too_many_cells


@dataclass(frozen=True)
class Table:
    """Cells are indexes into `words`: a survey has millions of cells but few distinct ones."""

    path: Path
    headings: list[Heading]
    words: list[str]
    codes: Array
    lines: Array

    def __len__(self) -> int:
        return len(self.codes)

    def find(self, role: str) -> int | None:
        found = [column for column, title in enumerate(self.headings) if title.role == role]
        if len(found) > 1:
            names = " and ".join(repr(self.headings[column].text) for column in found)
            raise TableError(
                f"{self.path}: the columns {names} could each be the {role}. "
                "Leave one out with --ignore COLUMN, or rename it."
            )
        return found[0] if found else None

    def require(self, role: str) -> int:
        column = self.find(role)
        if column is None:
            names = ", ".join(title.text for title in self.headings[:8])
            raise TableError(f"{self.path} has no {role} column, only {names}. Add or rename one.")
        return column

    def texts(self, column: int) -> list[str]:
        return [self.words[code] for code in self.codes[:, column].tolist()]

    def optional_texts(self, role: str) -> list[str]:
        column = self.find(role)
        return [""] * len(self) if column is None else self.texts(column)

    def metres(self, column: int, scale: float | None = None) -> Array:
        """Lengths, in `scale` metres or else the heading's unit. NaN where a cell is blank."""
        unit = self.headings[column].unit or "m"
        if scale is None and unit not in METRES_PER_UNIT:
            raise TableError(
                f"{self.path}: the column {self.headings[column].text!r} is in an unknown unit. "
                "Give its length in metres with --unit."
            )
        self._refuse_mixed_marks(column)
        values = self.parse(column, lambda text: cells.number(text, unit), "a number such as 1.5")
        return np.round(values * (scale or METRES_PER_UNIT[unit]), 6)

    def parse(self, column: int, meaning: Callable[[str], float], expected: str) -> Array:
        codes, first, inverse = np.unique(
            self.codes[:, column], return_index=True, return_inverse=True
        )
        values = [meaning(self.words[code]) for code in codes]
        wrong = [
            row
            for code, row, value in zip(codes, first, values, strict=True)
            if math.isnan(value) and not cells.is_blank(self.words[code])
        ]
        if wrong:
            raise self.error(int(min(wrong)), column, f"should be {expected}. Correct that cell.")
        return np.array(values, float)[inverse]

    def error(self, row: int, column: int, problem: str) -> TableError:
        title = self.headings[column].text
        text = self.words[self.codes[row, column]]
        where = f"{self.path}, line {self.lines[row]}, column {title!r}"
        return TableError(f"{where}: {text[:40]!r} {problem}")

    def _refuse_mixed_marks(self, column: int) -> None:
        texts = self.texts(column)
        if any("." in text for text in texts):
            for row, text in enumerate(texts):
                if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
                    problem = "may have a decimal comma or a thousands mark. Write it with a point."
                    raise self.error(row, column, problem)


def read_table(
    path: Path,
    sheet: str | None = None,
    ignore: tuple[str, ...] = (),
    whole_lines_only: bool = False,
) -> Table:
    rows = read_rows(path, sheet, whole_lines_only)
    header_line, header = next(rows, (0, []))
    titles = _titles(path, header_line, header)
    width = len(titles)
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    codes = array("i")
    lines = array("i")
    for line, row in rows:
        if row == header:  # files joined end to end
            continue
        if "".join(row[width:]).strip():
            raise TableError(
                f"{path}, line {line} has more cells than the header has names. "
                "Name every column, and put quotes round a cell with a comma in it."
            )
        codes.extend(map(vocabulary.__getitem__, row[:width] + [""] * (width - len(row))))
        lines.append(line)
        if len(codes) > MAX_CELLS:
            raise too_many_cells(path)
    ignored = {name_key(name) for name in ignore}
    kept = [i for i, title in enumerate(titles) if name_key(title) not in ignored]
    matrix = np.frombuffer(codes, np.intc).reshape(len(lines), width)
    return Table(
        path,
        [heading(titles[column]) for column in kept],
        [cells.tidy(word) for word in vocabulary],
        matrix if len(kept) == width else matrix[:, kept],
        np.array(lines),
    )


def _titles(path: Path, line: int, header: list[str]) -> list[str]:
    if len(header) > MAX_COLUMNS and any(header[MAX_COLUMNS:]):
        raise TableError(f"{path} has more than {MAX_APS:,} APs, the limit. Leave some out.")
    titles = [cells.tidy(cell) for cell in header[:MAX_COLUMNS]]
    while titles and not titles[-1]:
        titles.pop()
    if not titles:
        raise TableError(f"{path} is empty. Check that it is the right file.")
    if any(cells.number(title, "dbm") < 0 for title in titles):
        raise TableError(f"{path} has no header above line {line}. Add a row of column names.")
    if heading(uncommented := titles[0].lstrip("# ")).role:
        titles[0] = uncommented
    return titles
