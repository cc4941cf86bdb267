"""The folder that holds one site."""

import glob
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import Capture, InZone
from qaknn.core.errors import SiteError
from qaknn.core.fix import Finding
from qaknn.core.layout import FORMAT, Changes, Layout
from qaknn.core.layout_changes import find
from qaknn.core.limits import MAX_LAYOUT_BYTES, MAX_ZONES
from qaknn.core.mistakes import checking
from qaknn.core.names import as_meant, listing, quoted
from qaknn.core.site_warnings import warnings_about
from qaknn.core.survey import Survey
from qaknn.exchange.headings import can_name_an_ap
from qaknn.store import files, migration
from qaknn.store.captures import (
    LoadedCapture,
    NotACapture,
    capture_entries,
    read_capture,
    state_by_name,
)
from qaknn.store.copies import copies_among
from qaknn.store.layout_file import blank_layout, edited, parse_layout
from qaknn.store.secrets import SECRETS_FILE, Secrets, new_secrets, read_secrets, write_secrets

log = logging.getLogger(__name__)

LAYOUT_FILE = "site.toml"
_GITIGNORE = (
    SECRETS_FILE,
    "history.sqlite*",
    "history-edits.json",
    ".cache/",
    ".lock",
    ".pending/",
    ".*.tmp",
)
_LOCK_TIMEOUT_S = 120
_REFUSAL = "The layout would be wrong", "Nothing was changed."

_Version = tuple[str, int, int, int, int]  # of a file. Making a Path takes longer than a stat.


class Site:
    """Opens the site in `path`. Every call reflects what is on disk now."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.layout_path = self.path / LAYOUT_FILE
        self.secrets_path = self.path / SECRETS_FILE
        self.captures_path = self.path / "captures"
        self.dropped_path = self.path / "dropped"
        self.plans_path = self.path / "plans"
        self.cache_path = self.path / ".cache"
        if not self.layout_path.is_file():
            raise SiteError(_not_a_site(self.path))
        self._lock = _lock_of(self.path)
        self._parse = lru_cache(2)(parse_layout)  # the present text, and the one that is proposed
        self._loaded: dict[_Version, LoadedCapture] = {}
        self._snapshot: Snapshot | None = None
        self._warned: set[str] = set()
        if self.layout.format < FORMAT:  # and a mistake in the file is reported on opening
            with suppress(OSError), self.locked():  # a read-only site is read as it is
                self.upgrade()

    @classmethod
    def create(cls, path: str | Path, changes: Changes | None = None) -> Self:
        folder = Path(path)
        if not start_site(folder, changes or {}):
            raise SiteError(
                f"{folder} is a site already. Edit its {LAYOUT_FILE}, or name a new folder."
            )
        site = cls(folder)
        site.secrets()  # made now, with the rule that keeps them out of git
        return site

    def layout_text(self) -> str:
        return files.read_toml(self.layout_path)

    @property
    def layout(self) -> Layout:
        with checking(str(self.layout_path), "Correct it there."):
            return self._parse(self.layout_text())

    def rp_named(self, name: str) -> str:
        return find("RP", name, self.layout.rps)

    def locked(self) -> AbstractContextManager[None]:
        """One user of the folder at a time. The lock dies with its process."""
        return _holding(self._lock, self.path)

    def edit(self, changes: Changes) -> None:
        """Note a fact in the layout, such as a board's address. `Editor` makes a user's changes."""
        with self.locked():
            self.upgrade()
            before = self.layout_text()
            after = edited(before, changes)
            if after != before:
                self.check(after)
                files.commit(self.path, {self.layout_path: after})

    def check(self, text: str) -> Layout:
        """The layout that this text would give. One that breaks a rule is refused."""
        present = self.layout
        with checking(*_REFUSAL):
            if len(text.encode()) > MAX_LAYOUT_BYTES:  # it could not be opened again
                raise ValueError(f"it is over {MAX_LAYOUT_BYTES // 10**6} MB, so split the site up")
            layout = self._parse(text)
            if len(layout.zone_names()) > len(present.zone_names()):
                _check_zones(layout)
        check_ap_names(layout.aps.keys() - present.aps.keys())
        return layout

    def snapshot(self) -> Snapshot:
        """The layout and the captures, as no change has half left them."""
        with ExitStack() as stack:
            with suppress(OSError):  # nobody changes a site that cannot be locked
                stack.enter_context(self.locked())
            if self.captures_path.is_symlink() and not self.captures_path.exists():
                raise SiteError(f"{self.captures_path} is a link to nothing. Connect its disk.")
            layout = self.layout
            versions = self._versions()
            known = self._snapshot
            if known and known.layout is layout and versions == list(self._loaded):
                return known
            earlier = self._loaded if layout.format == FORMAT else {}
            loaded = {v: earlier.get(v) or _read(Path(v[0]), layout) for v in versions}
            captures = [capture for capture, _ in loaded.values() if capture]
            damage = {Path(v[0]): why for v, (_, why) in loaded.items() if why}
            copies = self._copies(captures)
            originals = [capture for capture in captures if capture.path not in copies]
            captures = list(_with_names_as_meant(originals, layout))
            self._loaded = loaded
            self._snapshot = Snapshot(layout, captures, damage | copies, quoted(self.path))
            return self._snapshot

    def _copies(self, captures: Sequence[Capture]) -> dict[Path, str]:
        copies = copies_among(captures, capture_entries(self.dropped_path))
        warning = (
            "These are copies of other captures, as a sync tool makes them, and are not used: "
            f"{listing([path.name for path in copies], 3)}. If one is the better, give it its "
            f"original's name. `qaknn edit {quoted(self.path)} strays --drop` drops the rest."
        )
        return dict.fromkeys(copies, warning)

    def captures(self) -> Sequence[Capture]:
        return self.snapshot().captures

    def warnings(self, snapshot: Snapshot | None = None) -> list[str]:
        """What the user should know about the site, each with the next step."""
        return warnings_about(snapshot or self.snapshot())

    def advice(self, finding: Finding) -> str:
        remedy = finding.remedy.lower()
        return f"{finding.sentence} To {remedy}, run `qaknn accept {quoted(self.path)}`."

    def warn(self, snapshot: Snapshot | None = None) -> None:
        """Log each warning once, and again only if it comes back."""
        warnings = self.warnings(snapshot)
        for warning in warnings:
            if warning not in self._warned:
                log.warning("%s", warning)
        self._warned = set(warnings)

    def survey(
        self,
        use_aps: Sequence[str] | None = None,
        snapshot: Snapshot | None = None,
        *,
        needs_places: bool = True,
    ) -> Survey:
        """Without `needs_places`, placed APs, captures in zones or receivers in zones will do."""
        snapshot = snapshot or self.snapshot()
        with checking(str(self.path), "If an import added them, run `qaknn undo SITE`."):
            _check_zones(snapshot.layout)
        self.warn(snapshot)
        survey = snapshot.survey
        if use_aps is not None and (survey.stays or not needs_places):
            survey = survey.with_aps([snapshot.layout.ap_named(ap) for ap in use_aps])
        has_zones = survey.zone_captures or any(each and each.zone for each in survey.receivers)
        is_enough = not needs_places and (survey.gives_positions or has_zones)
        if not (is_enough or survey.hears_anything) and not needs_places and any(survey.receivers):
            raise SiteError(
                f"No receiver of {self.path} has a zone or a position yet. Give each the zone that "
                f"it stands in, in {LAYOUT_FILE}, or run `qaknn survey {quoted(self.path)}`."
            )
        if not (is_enough or survey.hears_anything):
            raise SiteError(
                f"{self.path} has no captures that hear an AP yet. Run "
                f"`qaknn survey {quoted(self.path)}`, "
                "or bring scans in with `qaknn import`."
            )
        return survey

    def stamp(self, growing: bool = True) -> object:
        """Changes when a file is touched. Captures under way count only if `growing`."""
        try:
            versions = [version_of(self.layout_path), *self._versions()]
        except OSError:
            return ()
        return [v for v in versions if growing or state_by_name(v[0]) != "partial"]

    def _versions(self) -> list[_Version]:
        return list(map(version_of, capture_entries(self.captures_path)))

    def secrets(self) -> Secrets:
        """A site that was handed out, or came through git, has none, and gets new ones."""
        if not self.secrets_path.exists():
            with self.locked():
                if not self.secrets_path.exists():
                    aps = self.layout.aps.values()
                    shares = any(ap.bssid and not ap.existing for ap in aps) or None
                    self.save_secrets(new_secrets().model_copy(update={"shares_aps": shares}))
        return read_secrets(self.secrets_path)

    def shares_aps(self) -> bool:
        """Whether its APs were flashed from another copy of the site, as a class's are."""
        secrets = self.secrets()
        if secrets.shares_aps is not None:
            return secrets.shares_aps
        records = [board for board in self.layout.boards.values() if board.bssid]
        return any(board.site not in (None, secrets.site_id) for board in records)

    def save_secrets(self, secrets: Secrets) -> None:
        self.keep_out_of_git()
        write_secrets(self.secrets_path, secrets)

    def keep_irks(self, new: bytes | None = None) -> None:
        """Only those of the site's tags."""
        secrets = self.secrets()
        kept = secrets.with_irks_of(self.layout.tags.values(), new)
        if kept != secrets:
            self.save_secrets(kept)

    def keep_out_of_git(self, private: Path | None = None) -> None:
        """Add the rules that .gitignore lacks. The user's own come last, and so prevail."""
        ignore = self.path / ".gitignore"
        rules = ignore.read_bytes() if ignore.exists() else b""
        wanted = list(_GITIGNORE)
        if private and private.resolve().is_relative_to(self.path.resolve()):
            name = private.resolve().relative_to(self.path.resolve()).as_posix()
            wanted.append("/" + glob.escape(name).replace(" ", "[ ]"))
        present = [line.strip() for line in rules.splitlines()]
        if missing := "".join(f"{rule}\n" for rule in wanted if rule.encode() not in present):
            files.write_whole(ignore, missing.encode() + rules)

    def upgrade(self) -> None:
        """Migrate a site of an earlier format. The caller holds the lock."""
        if self.layout.format < FORMAT:
            migration.migrate(self.path, self.layout_path, self.layout_text(), self.layout)


def as_site(site: Site | str | Path) -> Site:
    return site if isinstance(site, Site) else Site(site)


def start_site(folder: Path, changes: Changes) -> bool:
    """Make a site with no captures, unless there is one. Says whether it did."""
    layout_path = folder / LAYOUT_FILE
    if folder.is_file() or ((folder / "captures").exists() and not layout_path.exists()):
        raise SiteError(f"{folder} is in use, but has no {LAYOUT_FILE}. Name a new folder.")
    text = edited(blank_layout(), changes)
    with checking(*_REFUSAL):
        layout = parse_layout(text)
        _check_zones(layout)
    check_ap_names(layout.aps)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # scans say where someone has been
    with _holding(_lock_of(folder), folder):
        if layout_path.exists():
            return False
        files.commit(folder, {layout_path: text})
    return True


def check_ap_names(names: Iterable[str]) -> None:
    """For new names and for exports. Opening a site must not depend on the importer's words."""
    for name in names:
        if not can_name_an_ap(name):
            raise SiteError(
                f"An AP named {name} would be taken for another column in a file of scans. "
                "Give it another name."
            )


def _check_zones(layout: Layout) -> None:
    """Not a rule of the layout, so that a site that is over the limit can still be put right."""
    if (count := len(layout.zone_names())) > MAX_ZONES:
        raise ValueError(
            f"it has {count:,} zones, and the limit is {MAX_ZONES:,}, so join some or split the "
            "site up"
        )


def _with_names_as_meant(captures: Iterable[Capture], layout: Layout) -> Iterator[Capture]:
    zones = set(layout.zone_names())
    floors = layout.floors()
    for capture in captures:
        truth = capture.truth
        if isinstance(truth, InZone):
            truth = InZone(as_meant(truth.name, zones))
        elif isinstance(truth.floor, str) and truth.floor not in floors:
            truth = replace(truth, floor=as_meant(truth.floor, floors))
        yield capture if truth == capture.truth else replace(capture, truth=truth)


def _read(path: Path, layout: Layout) -> LoadedCapture:
    try:
        return read_capture(path) if layout.format == FORMAT else migration.read(path, layout)
    except NotACapture as error:
        return None, str(error)


def version_of(file: Path | os.DirEntry[str]) -> _Version:
    stat = file.stat()
    return os.fspath(file), stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder / ".lock", timeout=_LOCK_TIMEOUT_S)


@contextmanager
def _holding(lock: FileLock, folder: Path) -> Iterator[None]:
    if not folder.is_dir():  # the lock would make it again, and a server would write into that
        raise SiteError(f"{folder} is no longer there. Move it back, or start the command again.")
    try:
        lock.acquire(poll_interval=0.005)
    except Timeout:
        raise SiteError(f"Another command is changing {folder}. Let it finish.") from None
    try:
        if lock.lock_counter == 1:
            files.recover(folder)
        yield
    finally:
        lock.release()


def _not_a_site(path: Path) -> str:
    inner = path / path.name  # as Windows unpacks a zip file
    if (inner / LAYOUT_FILE).is_file():
        return f"{path} is not a site, but {inner} is. Name that folder."
    if not path.is_file():
        return f"{path} is not a site. Make one with `qaknn init {quoted(path)}`."
    if path.suffix.lower() == ".zip":
        return f"{path} is not a site. Unpack it, and name the folder."
    return (
        f"{path} is not a site, which is a folder. If it holds a survey, make a site of it with "
        f"`qaknn import my-room {quoted(path)}`."
    )
