"""The tables in docs/accuracy.md that the tools write, each between two comments that name it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/accuracy.md"

Cells = Sequence[str]


def markers(name: str) -> tuple[str, str]:
    return f"<!--generated:{name}-->\n", f"<!--end:{name}-->"


def read_table(page: Path, name: str) -> list[list[str]]:
    """The rows below the heading."""
    lines = _parts(page, name)[1].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def write_table(page: Path, name: str, table: Iterable[Cells]) -> None:
    """The first row is the heading. A column that holds only figures is set to the right."""
    heading, *rows = table
    rule = [
        "--:" if all(re.match(r"[*+-]*\d|$", row[column]) for row in rows) else "---"
        for column in range(len(heading))
    ]
    lines = "".join(f"{table_line(cells)}\n" for cells in (heading, rule, *rows))
    before, _, after = _parts(page, name)
    page.write_text(before + lines + after, encoding="utf-8", newline="\n")


def table_line(cells: Cells) -> str:
    return f"|{'|'.join(cells)}|"


def _parts(page: Path, name: str) -> tuple[str, str, str]:
    start, end = markers(name)
    before, _, rest = page.read_text(encoding="utf-8").partition(start)
    inside, is_found, after = rest.partition(end)
    if not is_found:
        raise SystemExit(f"{page} has no place for this table. Add the lines:\n{start}{end}")
    return before + start, inside, end + after
