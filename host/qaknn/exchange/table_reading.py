"""From rows of text to a table: which row is the header, and what each column holds."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.names import listing
from qaknn.exchange import cells, roles
from qaknn.exchange.headings import OTHER, Heading, heading
from qaknn.exchange.rows import (
    COMMENTS,
    MAX_COLUMNS,
    Row,
    TableSource,
    check_size,
    not_a_table,
    path_of,
    read_rows,
    refuse_typed_records,
)
from qaknn.exchange.table import Table

_ROWS_OF_A_GLANCE = 25
_ROWS_OF_A_LOG = 20_000
_WIDEST_LOG = 20
_OF_A_TABLE = ("point", "zone", "rssi", "ap", "wsta")
_LOG = "is a log and not a table: its rows differ in length"


def read_table(
    source: TableSource,
    sheet: str | None = None,
    declared: Mapping[str, str] | None = None,
    text: str | None = None,
) -> Table:
    """`declared` has the roles that the user gave to columns. `text` is the file's, if read."""
    path = path_of(source)
    declared = declared or {}
    rows = read_rows(source, sheet, text)
    header, rows = _header(path, rows, is_numbered=any(map(roles.is_by_number, declared)))
    titles = roles.as_declared(_titles(path, header), declared)
    width = len(titles)
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    codes = array("i")
    lines = array("i")
    too_long = []
    for line, row in rows:
        if row == header or row[0] == f"\ufeff{header[0]}":  # files joined end to end
            continue
        if len(row) != width:
            too_long += [line] if "".join(row[width:]).strip() else []
            row = row[:width] + [""] * (width - len(row))
        codes.extend(map(vocabulary.__getitem__, row))
        lines.append(line)
        check_size(path, cells=len(codes))
    if too_long:
        raise _uneven(path, too_long, titles)
    kept = [column for column, title in enumerate(titles) if title.role != roles.IGNORE]
    matrix = np.frombuffer(codes, np.intc).reshape(len(lines), width)
    table = Table(
        path,
        [titles[column] for column in kept],
        [cells.tidy(word) for word in vocabulary],
        matrix if len(kept) == width else matrix[:, kept],
        np.array(lines),
    )
    absent = [name for name in declared if not roles.columns_named(name, titles)]
    headings = roles.settled(table.headings, table.holds_levels, table.distinct)
    return replace(table, headings=headings, absent=tuple(absent))


def _header(path: Path, rows: Iterator[Row], is_numbered: bool) -> tuple[list[str], Iterator[Row]]:
    """The header and the other rows. Columns that the user has numbered need none in the file."""
    first = list(islice(rows, _ROWS_OF_A_GLANCE))
    line, header = first[0] if first else (0, [])
    is_known = any(heading(cells.tidy(cell)).role in _OF_A_TABLE for cell in header[:MAX_COLUMNS])
    if 0 < len(header) <= _WIDEST_LOG and (header[0].startswith(COMMENTS) or not is_known):
        first += islice(rows, _ROWS_OF_A_LOG)
        refuse_typed_records(path, [row for _, row in first])
    if not _is_data([row[:MAX_COLUMNS] for _, row in first[:_ROWS_OF_A_GLANCE]]):
        return header, chain(first[1:], rows)
    if is_numbered:
        return [f"AP{number}" for number in range(1, len(header) + 1)], chain(first, rows)
    if len({len(row) for _, row in first}) > 2:
        raise not_a_table(path, _LOG)
    raise TableError(
        f"{path} has no header above line {line}. Add a row of column names, or say by number "
        "what the columns hold, as with --column 1-4=level --column 5=zone, or for one reading to "
        "a row --column 2=ap --column 3=rssi. If a second file has each row's position, paste the "
        "two side by side under one header."
    )


def _is_data(rows: list[list[str]]) -> bool:
    """Whether the first row has levels. Positive numbers name APs only if levels follow them."""
    numbers = ([cells.number(cells.tidy(cell), "dbm") for cell in row] for row in rows)
    first = next(numbers, [])
    if any(value < 0 for value in first):
        return True
    are_most = 2 * sum(value >= 10 for value in first) > len(first)
    if not are_most or any(heading(cell).role for cell in rows[0]):
        return False
    return not any(value < 0 for row in numbers for value in row)


def _titles(path: Path, header: list[str]) -> list[Heading]:
    if any(header[MAX_COLUMNS:]):
        check_size(path, aps=len(header))
    titles = [cells.tidy(cell) for cell in header[:MAX_COLUMNS]]
    while titles and not titles[-1]:
        titles.pop()
    if not titles:
        raise TableError(f"{path} is empty. Check that it is the right file.")
    if heading(uncommented := titles[0].lstrip("# ")).role:
        titles[0] = uncommented
    return list(map(heading, titles))


def _uneven(path: Path, lines: list[int], titles: list[Heading]) -> TableError:
    has_number = any(not math.isnan(cells.number(title.text)) for title in titles)
    if (has_number or len(titles) == 1) and all(title.role in (None, OTHER) for title in titles):
        return not_a_table(path, _LOG)
    where = (
        f"line {lines[0]} has" if len(lines) == 1 else f"lines {listing([*map(str, lines)])} have"
    )
    return TableError(
        f"{path}, {where} more cells than the header has names. "
        "Name every column, and put quotes round a cell with a comma in it."
    )
