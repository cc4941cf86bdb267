"""What surveying and following need from a source of scans."""

from collections.abc import Generator
from typing import Protocol

from qaknn.core.scan import Scan


class Source(Protocol):
    name: str

    def scans(self, count: int) -> Generator[Scan, None, None]:
        """`count` scans, each taken after this call and none twice. May raise LinkError."""

    def pace(self) -> str:
        """The kind of scan and its measured rate, in a few words."""

    def close(self) -> None: ...
