"""Rows of text from a CSV, TSV or xlsx file, starting at the header."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from qaknn.core.errors import TableError
from qaknn.core.limits import MAX_APS, MAX_CELLS, MAX_FILE_BYTES
from qaknn.exchange.cells import is_blank, number, seconds, tidy
from qaknn.exchange.find3 import dump_rows
from qaknn.exchange.headings import heading
from qaknn.exchange.text import check_file, read_text

Row = tuple[int, list[str]]  # the line it is on, and its cells

MAX_COLUMNS = MAX_APS + 20
_HEADER_WITHIN_ROWS = 25
_CELLS_SCORED = 40
_DELIMITERS = ",;\t|"
_OUR_OWN_HEADERS = ("point,", "walk,", "time,")


def read_rows(path: Path, sheet: str | None, whole_lines_only: bool) -> Iterator[Row]:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _from_header(_sheet_rows(path, sheet))
    if path.suffix.lower() == ".jsons":
        return dump_rows(path)
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".mat"):
        raise TableError(f"{path}: this kind of file cannot be read. Save it as CSV or xlsx.")
    text = read_text(path)
    if whole_lines_only:
        text = text[: text.rfind("\n") + 1]
    delimiter = _delimiter(text)
    if text.count(delimiter) + text.count("\n") > MAX_CELLS:
        raise too_many_cells(path)
    return _from_header(_text_rows(path, text, delimiter))


def too_many_cells(path: Path) -> TableError:
    return TableError(f"{path} has more than {MAX_CELLS:,} cells, which is the limit. Split it up.")


def _header_score(cells: list[str]) -> int:
    """A header has no readings, more words than a title, and some that are known."""
    if _has_a_reading(cells):
        return 0
    texts = [text for cell in cells[:_CELLS_SCORED] if not is_blank(text := tidy(cell))]
    words = [t for t in texts if math.isnan(number(t, "dbm")) and math.isnan(seconds(t))]
    if not words or (words[0].startswith("#") and not heading(words[0].lstrip("# ")).role):
        return 0
    known = sum(heading(word).role not in (None, "other") for word in words)
    return len(words) + 2 * known


def _has_a_reading(cells: list[str]) -> bool:
    return any(number(tidy(cell), "dbm") < 0 for cell in cells[:_CELLS_SCORED])


def _delimiter(text: str) -> str:
    """The one that gives the best header. Names in rows of data may be full of the others."""
    if text.startswith(_OUR_OWN_HEADERS):
        return ","
    lines = text[:200_000].replace('"', "").splitlines()[:_HEADER_WITHIN_ROWS]
    lines = [line for line in lines if not _has_a_reading(re.split(f"[{_DELIMITERS}]", line))]
    return max(
        _DELIMITERS,
        key=lambda mark: max((_header_score(line.split(mark)) for line in lines), default=0),
    )


def _from_header(rows: Iterator[Row]) -> Iterator[Row]:
    first = list(islice(rows, _HEADER_WITHIN_ROWS))
    scores = [(_header_score(cells), sum(map(bool, cells))) for _, cells in first]
    return chain(first[scores.index(max(scores)) :] if first else [], rows)


def _text_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    # StringIO would hold four bytes for each character of a large file.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    reader = csv.reader(_bounded(path, lines), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if any(cell.count("\n") and cell.count(delimiter) > 2 for cell in cells[-1:]):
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
