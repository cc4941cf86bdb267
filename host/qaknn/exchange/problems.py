"""What is wrong with a file, gathered so that one run names all of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self

from qaknn.core.errors import QaknnError, TableError

MOST_SHOWN = 5  # of one kind


class Problems:
    """Leaving its block raises what was noted, together with any failure that ended the block."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._messages)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self and isinstance(error, QaknnError):
            self.add(error)
        if error is None or isinstance(error, QaknnError):
            self.stop_if_any()

    def add(self, problem: QaknnError | str) -> None:
        self._messages += str(problem).splitlines()

    @contextmanager
    def noting(self) -> Iterator[None]:
        """A step whose failure need not hide those of the next."""
        try:
            yield
        except TableError as error:
            self.add(error)

    def stop_if_any(self) -> None:
        if self:
            raise TableError("\n".join(dict.fromkeys(self._messages))) from None


def first_few(messages: list[str]) -> TableError:
    """For many problems of one kind."""
    shown = "\n".join(messages[:MOST_SHOWN])
    more = len(messages) - MOST_SHOWN
    return TableError(f"{shown} There are {more:,} more like it." if more > 0 else shown)
