"""Rows of text from a CSV, TSV or xlsx file, starting at the header."""

import csv
import io
import logging
import math
import os
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

from qaknn.core.errors import TableError
from qaknn.core.limits import MAX_APS, MAX_CELLS, MAX_FILE_BYTES
from qaknn.core.names import bssid, listing
from qaknn.exchange.cells import is_blank, number, tidy
from qaknn.exchange.find3 import dump_rows, is_dump
from qaknn.exchange.headings import OTHER, heading
from qaknn.exchange.text import check_file, read_text

log = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # the line it is on, and its cells

MAX_COLUMNS = MAX_APS + 20
COMMENTS = ("#", "%", "//")
_XLSX = (".xlsx", ".xlsm")
WORKBOOKS = (*_XLSX, ".xls", ".ods", ".numbers", ".mat")

_HEADER_WITHIN_ROWS = 25
_CELLS_SCORED = 40
_DELIMITERS = ",;\t|"
_OUR_OWN_HEADERS = ("point,", "walk,", "time,")
_JSON = re.compile(r'\s*(?:\{\s*["\'}]|\[\s*[{\["\]])')
_MARKUP = re.compile(r"\s*<[?!a-zA-Z]")
_MISSING = {"None", "nan", "NaT", "<NA>"}
_DATE_OR_CLOCK = re.compile(r"\d+[:/-]\d+[:/-]\d")


class Frame(Protocol):
    def __getitem__(self, name: Any, /) -> Any: ...


TableSource = str | os.PathLike[str] | Frame


def path_of(source: TableSource) -> Path:
    """The file, or what messages call a table that is not in one."""
    return Path(source if isinstance(source, str | os.PathLike) else "the table")


def read_rows(source: TableSource, sheet: str | None, text: str | None) -> Iterator[Row]:
    if not isinstance(source, str | os.PathLike):
        return _frame_rows(source)
    path = Path(source)
    if path.suffix.lower() in _XLSX:
        return _from_header(_sheet_rows(path, sheet))
    if sheet is not None:
        log.warning("%s: --sheet has no effect, as it is not an xlsx file.", path.name)
    if path.suffix.lower() in WORKBOOKS:
        raise TableError(f"{path}: this kind of file cannot be read. Save it as CSV or xlsx.")
    if text is None:
        text = read_text(path, shows_guess=True)
    if is_dump(text):
        return dump_rows(path, text)
    _refuse_other_kinds(path, text[:1000])
    delimiter = _delimiter(text)
    check_size(path, cells=text.count(delimiter) + text.count("\n"))
    return _from_header(_text_rows(path, text, delimiter))


def check_size(path: Path, cells: int = 0, aps: int = 0) -> None:
    if cells > MAX_CELLS:
        raise TableError(f"{path} has more than {MAX_CELLS:,} cells, the limit. Split it up.")
    if aps > MAX_APS:
        raise TableError(f"{path} has more than {MAX_APS:,} APs, the limit. Leave some out.")


def not_a_table(path: Path, what_it_is: str) -> TableError:
    return TableError(
        f"{path} {what_it_is}. Turn it into a CSV file with the header ap,rssi and a reading on "
        "each row, such as AP1,-59. Add the columns point,x,y or zone for a survey, and time if "
        "you have it."
    )


def _refuse_other_kinds(path: Path, start: str) -> None:
    if "\0" in start:
        raise TableError(f"{path} is not text. Save it as CSV (UTF-8) or xlsx.")
    if _JSON.match(start):
        raise not_a_table(path, "is JSON, of which only FIND3's dumps are read")
    if _MARKUP.match(start):
        raise not_a_table(path, "is XML or a web page, and not a table")


def refuse_typed_records(path: Path, rows: list[list[str]]) -> None:
    """In a log, a word near the start of each line says which cells follow."""
    first = rows[0]
    is_header = all(map(_is_word, first)) and len(first) == max(map(len, rows))
    has_header = is_header and not first[0].startswith(COMMENTS)
    records = [row[:_CELLS_SCORED] for row in rows[has_header:] if not row[0].startswith(COMMENTS)]
    for column in range(3):
        kinds = defaultdict(list)
        for row in records:
            kinds["".join(row[column : column + 1])].append(row)
        if not (1 < len(kinds) <= len(records) / 2 and all(map(_is_word, kinds))):
            continue
        # The kinds differ from each other in a way that the rows of one kind do not.
        samples = [own[:_HEADER_WITHIN_ROWS] for own in kinds.values()]
        widths = [set(map(len, sample)) for sample in samples]
        by_width = max(map(len, widths)) == 1 < len(set.union(*widths)) and not is_header
        by_cells = _mixed_columns(list(chain(*samples))).difference(*map(_mixed_columns, samples))
        if by_width or by_cells:
            raise not_a_table(
                path,
                f"is a log and not a table: it has several kinds of record, {listing(kinds, 4)}, "
                "of which only those with a level in dBm are needed",
            )


def _mixed_columns(rows: list[list[str]]) -> set[int]:
    """Those that have both words and numbers."""
    sorts = {(at, _is_word(c)) for row in rows for at, c in enumerate(row) if not is_blank(c)}
    return {at for at, is_word in sorts if (at, not is_word) in sorts}


def _ends(cells: list[str]) -> list[str]:
    """The columns that say where a scan was taken come before the APs or after them."""
    return cells[:_CELLS_SCORED] + cells[_CELLS_SCORED:][-_CELLS_SCORED:]


def _header_score(cells: list[str]) -> int:
    """A header has no readings, more words than a title, and some that are known."""
    if _readings(cells):
        return 0
    words = [text for cell in _ends(cells) if _is_word(text := tidy(cell))]
    if not words or (words[0].startswith("#") and not heading(words[0].lstrip("# ")).role):
        return 0
    known = sum(heading(word).role not in (None, OTHER) for word in words)
    return len(words) + 2 * known


def _is_word(text: str) -> bool:
    is_moment = _DATE_OR_CLOCK.match(text) and not bssid(heading(text).ap)
    return not (is_blank(text) or is_moment) and math.isnan(number(text, "dbm"))


def _readings(cells: list[str]) -> int:
    return sum(number(tidy(cell), "dbm") < 0 for cell in _ends(cells))


def _delimiter(text: str) -> str:
    """The one that sets readings apart, under the best header. Names may be full of the others."""
    if text.startswith(_OUR_OWN_HEADERS):
        return ","
    lines = text[:200_000].replace('"', "").splitlines()[:_HEADER_WITHIN_ROWS]
    headers = [line for line in lines if not _readings(re.split(f"[{_DELIMITERS}]", line))]

    def merit(mark: str) -> tuple[bool, bool, int, int]:
        readings = sum(_readings(line.split(mark)) for line in lines if mark in line)
        score = max((_header_score(line.split(mark)) for line in headers), default=0)
        return readings > 0, any(mark in line for line in lines), score, readings

    best = max(_DELIMITERS, key=merit)
    widths = {len(line.split()) for line in lines if line.strip()}
    is_spaced = len(widths) == 1 and not any(best in line or ": " in line for line in lines)
    return " " if is_spaced and merit(" ")[0] else best


def _from_header(rows: Iterator[Row]) -> Iterator[Row]:
    """Without the title. A row of readings that is fuller than the header is no title."""
    first = list(islice(rows, _HEADER_WITHIN_ROWS))
    if not first:
        return rows
    filled = [sum(_is_word(cell) or number(cell) < 0 for cell in _ends(row)) for _, row in first]
    scores = [(_header_score(cells), sum(map(bool, cells))) for _, cells in first]
    start = scores.index(max(scores)) if max(scores)[0] else 0
    above = (i for i in range(start) if _readings(first[i][1]) and filled[i] > filled[start])
    return chain(first[next(above, start) :], rows)


def _text_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    # StringIO would hold four bytes for each character of a large file.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    reader = csv.reader(_bounded(path, lines), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if cells and "\n" in cells[-1] and cells[-1].count(delimiter) > 2:
                raise csv.Error("a quotation mark is never closed")
            if "".join(cells).strip():
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"{path}, line {start}: {error}. Correct that line.") from None


def _bounded(path: Path, lines: io.TextIOWrapper) -> Iterator[str]:
    longest = MAX_COLUMNS * 100
    while line := lines.readline(longest):
        if len(line) == longest:
            raise TableError(f"{path} has a line of over {longest:,} characters. Is it a table?")
        yield line


def _sheet_rows(path: Path, sheet: str | None) -> Iterator[Row]:
    import openpyxl

    check_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > 2 * MAX_FILE_BYTES:
                raise TableError(f"{path} unpacks to more than the limit. Save it as CSV.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            filled = {s.title: s for s in book.worksheets if any(map(any, islice(s.values, 99)))}
            chosen = filled[_choose_sheet(path, list(filled), sheet)]
            chosen.reset_dimensions()  # writers often misstate them
            for line, values in enumerate(chosen.values, start=1):
                cells = ["" if value is None else str(value) for value in values]
                if "".join(cells).strip():
                    yield line, cells
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise TableError(f"{path} is not a readable workbook ({error}). Save it again.") from None


def _choose_sheet(path: Path, titles: list[str], wanted: str | None) -> str:
    matches = [t for t in titles if wanted is None or t.strip().casefold() == wanted.casefold()]
    if len(matches) == 1:
        return matches[0]
    if not titles:
        raise TableError(f"{path} is empty. Check that it is the right file.")
    raise TableError(f"{path} has the sheets {', '.join(titles)}. Choose one with --sheet NAME.")


def _frame_rows(frame: Any) -> Iterator[Row]:
    """The header and the rows, numbered as the lines of the same table in a file."""
    if any(getattr(getattr(frame, "index", None), "names", ())):  # as after set_index("point")
        frame = frame.reset_index(allow_duplicates=True)
    try:
        pairs = frame.items() if hasattr(frame, "items") else ((n, frame[n]) for n in frame.columns)
        names, columns = zip(*pairs, strict=True)
        rows = zip(*map(_texts, columns), strict=True)
        yield 1, list(map(str, names))
        yield from enumerate(map(list, rows), 2)
    except (AttributeError, TypeError, ValueError):
        raise TableError(
            f"This {type(frame).__name__} is not a table. Give a path, a DataFrame, or a dict of "
            'columns of one length, such as {"AP1": [-41, -42], "AP2": [-60, None]}.'
        ) from None


def _texts(column: Any) -> list[str]:
    if isinstance(column, str | dict):
        raise TypeError
    is_numeric = getattr(getattr(column, "dtype", None), "kind", "") in ("f", "i")
    values = column.tolist() if is_numeric else list(column)
    return list(map(_text, values))


def _text(value: Any) -> str:
    text = str(value.total_seconds() if isinstance(value, timedelta) else value)
    if isinstance(value, str):
        return text
    return "" if text in _MISSING else text.removesuffix(".0")  # a gap makes whole numbers floats
