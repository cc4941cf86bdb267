"""Expected failures. Each message says what is wrong and what to do next."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self

MOST_SHOWN = 5  # of one kind


class QaknnError(Exception):
    """Base of every failure that the user can put right."""


class TableError(QaknnError):
    """A file cannot be read, or can be read in more than one way."""


class SiteError(QaknnError):
    """A site's folder or layout is wrong, or lacks what was asked for."""


class ChoiceNeeded(SiteError):
    """A change can mean two things, and only the user knows which."""


class MethodError(QaknnError):
    """A method cannot work with this survey or these options."""


class LinkError(QaknnError):
    """The WSTA did not answer as it should. Trying again may help."""


class BoardError(QaknnError):
    """A board could not be found, flashed or set up."""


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
