"""The devices that are known only because they have pushed scans.

They are kept in .cache and not in site.toml, since the push token may not change the site.
"""

import json
import re
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from qaknn.core.layout import PUSHED, Layout, Name, WstaEntry
from qaknn.core.names import name_key
from qaknn.store.files import write_whole
from qaknn.store.site import Site

_NAMES = TypeAdapter(list[Name])
# Whoever pushes chooses the name, and must not get to stand in for `--wsta usb`.
_ADDRESS = re.compile(r"laptop|usb|com\d+|.*[/\\].*|\d+(\.\d+){3}(:\d+)?|.*\.local(:\d+)?")


class PushingDevices:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._path = site.cache_path / "pushing-devices.json"
        self._unwritten: list[str] = []  # in a read-only site

    def names(self) -> list[str]:
        with suppress(OSError, ValidationError):
            return _NAMES.validate_json(self._path.read_bytes()) + self._unwritten
        return list(self._unwritten)

    def beside(self, layout: Layout, *, all_names: bool = False) -> dict[str, WstaEntry]:
        """The layout's WSTAs, and then those of these that `--wsta` can name, or all."""
        taken = set(map(name_key, layout.wstas))
        others = [name for name in self.names() if name_key(name) not in taken]
        if not all_names:
            others = [name for name in others if not _ADDRESS.fullmatch(name_key(name))]
        return layout.wstas | dict.fromkeys(others, WstaEntry(address=PUSHED))

    def add(self, name: str) -> None:
        try:
            with self._site.locked():
                self._write([*self.names(), name])
        except OSError:
            self._unwritten.append(name)

    def forget(self, name: str) -> None:
        with self._site.locked():
            names = self.names()
            kept = [other for other in names if name_key(other) != name_key(name)]
            if kept != names:
                self._write(kept)

    def _write(self, names: list[str]) -> None:
        self._site.cache_path.mkdir(exist_ok=True)
        write_whole(self._path, json.dumps(names).encode())
        self._unwritten = []
