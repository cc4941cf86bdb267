"""The folder that holds one site."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeVar

from filelock import FileLock, Timeout

from qaknn.errors import SiteError, TableError
from qaknn.limits import MAX_LAYOUT_BYTES
from qaknn.site.assembly import assemble
from qaknn.site.captures import Capture, capture_paths, read_capture
from qaknn.site.files import scratch_name, write_whole
from qaknn.site.layout import Layout
from qaknn.site.layout_file import Changes, blank_layout, edited, parse_layout
from qaknn.site.secrets import Secrets, new_secrets, read_secrets, write_secrets
from qaknn.site.survey import Survey
from qaknn.tables.cells import name_key
from qaknn.tables.readings import listing
from qaknn.tables.text import read_text

T = TypeVar("T")
_Version = tuple[Path, bytes]

LAYOUT_FILE = "site.toml"
_GITIGNORE = "secrets.toml\n.cache/\n.lock\n.*.tmp\n"
_LOCK_TIMEOUT_S = 120


class Site:
    """Opens the site in `path`. Every call reflects what is on disk now."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.layout_path = self.path / LAYOUT_FILE
        self.captures_path = self.path / "captures"
        self.dropped_path = self.path / "dropped"
        self.plans_path = self.path / "plans"
        self.cache_path = self.path / ".cache"
        if not self.layout_path.is_file():
            raise SiteError(f"{self.path} is not a site. Make one with `qaknn init {self.path}`.")
        self._lock = FileLock(self.path / ".lock", timeout=_LOCK_TIMEOUT_S)
        self._parsed: tuple[str, Layout] | None = None
        self._captures: tuple[dict[str, str], dict[_Version, Capture | None]] = {}, {}
        self._read_layout()  # a mistake in the file is reported on opening

    @classmethod
    def create(cls, path: str | Path, changes: Changes | None = None) -> Self:
        with new_site(Path(path), changes or {}):
            pass
        return cls(path)

    def layout_text(self) -> str:
        return read_text(self.layout_path, MAX_LAYOUT_BYTES)

    @property
    def layout(self) -> Layout:
        return self._read_layout()

    def _read_layout(self) -> Layout:
        text, parsed = self.layout_text(), self._parsed
        if parsed is None or parsed[0] != text:
            parsed = self._parsed = text, parse_layout(text, str(self.layout_path))
        return parsed[1]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time. The lock dies with its process."""
        try:
            self._lock.acquire()
        except Timeout:
            raise SiteError(f"Another command is changing {self.path}. Let it finish.") from None
        try:
            yield
        finally:
            self._lock.release()

    def edit(self, changes: Changes) -> None:
        """Change the layout, keeping its comments. A change that breaks a rule is refused."""
        with self.locked():
            self._read_layout()  # a mistake already in the file is not this change's fault
            write_whole(self.layout_path, checked(self.layout_text(), changes))

    def rp_named(self, name: str) -> str:
        layout = self.layout
        if found := layout.rp_spellings.get(name_key(name)):
            return found
        raise SiteError(f"There is no RP {name}. The site has {listing(list(layout.rps))}.")

    def secrets(self) -> Secrets:
        """A site that came through git has none, and gets new ones."""
        path = self.path / "secrets.toml"
        if not path.exists():
            with self.locked():
                if not path.exists():
                    self.save_secrets(new_secrets())
        return read_secrets(path)

    def save_secrets(self, secrets: Secrets) -> None:
        ignore = self.path / ".gitignore"
        rules = read_text(ignore) if ignore.exists() else ""
        if "secrets.toml" not in rules.split():
            write_whole(ignore, _GITIGNORE + rules)
        write_secrets(self.path / "secrets.toml", secrets)

    def captures(self) -> list[Capture]:
        """Parsing is slow in a large site, so a file whose bytes are unchanged is parsed once."""
        layout, (spellings, parsed) = self.layout, self._captures
        parsed = parsed if spellings == layout.ap_spellings else {}

        def read(path: Path) -> tuple[_Version, Capture | None]:
            key = path, _digest(path)
            return key, parsed[key] if key in parsed else read_capture(path, layout.ap_spellings)

        found = dict(self._each_capture(read))
        self._captures = layout.ap_spellings, found
        return [
            replace(capture, rp=layout.rp_spellings.get(name_key(capture.rp), capture.rp))
            for capture in found.values()
            if capture
        ]

    def fingerprint(self) -> str:
        """Changes whenever anything that a method is fitted on does."""
        layout = self.layout.model_dump_json(exclude={"wstas", "plans", "radio", "zones"})
        return hashlib.sha256(layout.encode() + b"".join(self._each_capture(_digest))).hexdigest()

    def stamp(self) -> object:
        """Quicker than a fingerprint, for noticing that a file has been touched."""
        try:
            stats = [(p, p.stat()) for p in (self.layout_path, *capture_paths(self.captures_path))]
        except OSError:
            return ()
        return [(path, stat.st_mtime_ns, stat.st_size, stat.st_ino) for path, stat in stats]

    def _each_capture(self, read: Callable[[Path], T]) -> list[T]:
        while True:
            paths = capture_paths(self.captures_path)
            try:
                return [read(path) for path in paths]
            except (FileNotFoundError, TableError):
                if paths == capture_paths(self.captures_path):  # else a survey has just moved one
                    raise

    def survey(self, use_aps: Sequence[str] | None = None) -> Survey:
        survey = assemble(self.layout, self.captures())
        if use_aps is not None and survey.stays:
            survey = survey.with_aps([self.layout.ap_named(ap) for ap in use_aps])
        if not survey.stays or not survey.readings.any():
            raise SiteError(
                f"{self.path} has no captures that hear an AP yet. Run `qaknn survey {self.path}`, "
                "or bring scans in with `qaknn import`."
            )
        return survey

    def drop(self, captures: Iterable[Path]) -> list[Path]:
        """Move captures to dropped/, where nothing reads them, and return where they are now."""
        return self._move(captures, self.captures_path, self.dropped_path)

    def restore(self, dropped: Iterable[Path]) -> list[Path]:
        return self._move(dropped, self.dropped_path, self.captures_path)

    def _move(self, paths: Iterable[Path], source: Path, target: Path) -> list[Path]:
        moved = []
        with self.locked():
            for path in filter(Path.exists, paths):
                destination = target / path.relative_to(source)
                destination.parent.mkdir(parents=True, exist_ok=True)
                moved.append(path.replace(destination))
        return moved


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def checked(text: str, changes: Changes) -> str:
    result = edited(text, changes)
    parse_layout(result, "The layout would be wrong", "Nothing was changed.")
    return result


@contextmanager
def new_site(path: Path, changes: Changes) -> Iterator[Site]:
    """A site that appears at `path`, whole, only if the block succeeds."""
    if (path / LAYOUT_FILE).exists():
        raise SiteError(f"{path} is a site already. Edit its {LAYOUT_FILE}, or name a new folder.")
    if path.exists() and (not path.is_dir() or (path / "captures").exists()):
        raise SiteError(f"{path} is in use, but has no {LAYOUT_FILE}. Name a new folder.")
    text = checked(blank_layout(), changes)
    scratch = scratch_name(path / "site" if path.exists() else path.absolute())
    scratch.mkdir(parents=True)
    try:
        write_whole(scratch / LAYOUT_FILE, text)
        yield Site(scratch)
        if path.exists():
            for name in (LAYOUT_FILE, "captures"):
                if (scratch / name).exists():
                    (scratch / name).replace(path / name)
        else:
            scratch.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    Site(path).secrets()  # made now, with the rule that keeps them out of git
