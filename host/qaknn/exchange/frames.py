"""A table in memory: a DataFrame of any library, or a dict of columns."""

import os
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol

from qaknn.core.errors import TableError


class Frame(Protocol):
    def __getitem__(self, name: Any, /) -> Any: ...


TableSource = str | os.PathLike[str] | Frame  # of a table

_NAME = "the table"
_MISSING = {"None", "nan", "NaT", "<NA>"}


def is_file(source: TableSource) -> bool:
    return isinstance(source, str | os.PathLike)


def path_of(source: TableSource) -> Path:
    """The file, or what messages call a table that is not in one."""
    return Path(source if isinstance(source, str | os.PathLike) else _NAME)


def frame_rows(frame: Any) -> Iterator[tuple[int, list[str]]]:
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
