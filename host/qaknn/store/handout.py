"""A site for a class: the groups share its APs, and each brings its own WSTA and secrets."""

import io
import tomllib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.layout import Ap, Layout
from qaknn.core.names import listing, quoted
from qaknn.store.captures import capture_text
from qaknn.store.files import relative, write_whole
from qaknn.store.layout_file import blank_layout, edited
from qaknn.store.site import LAYOUT_FILE, Site

# In place of the site's id, and of the names of its WSTAs, which a group's may have too.
_TEACHER = "teacher"
_COPIED_WHOLE = ("room", "radio", "network", "locating", "path_loss", "rps", "zones", "plans")


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def hand_out(site: Site, target: Path, with_survey: bool = False, overwrite: bool = False) -> int:
    """Write a new folder or a zip file, whole or not at all. Returns how many captures it has."""
    if is_zip(target) and target.exists() and not overwrite:
        raise SiteError(f"{target} exists. Name another file, or add --overwrite.")
    if not is_zip(target) and target.exists():
        raise SiteError(f"{target} is there already, and is not a site. Name a new folder.")
    if target.resolve().is_relative_to(site.path.resolve()):
        raise SiteError(f"{target} is inside the site. Name a place outside it.")
    snapshot = site.snapshot()
    check_aps(site)
    captures = _captures(site, snapshot) if with_survey else {}
    if with_survey and not captures:
        raise SiteError(f"{site.path} has no survey of its APs yet. Leave out --survey.")
    plans = [site.plans_path / name for name in snapshot.layout.plans]
    contents = {relative(site.path, path): path.read_bytes() for path in plans} | captures
    contents[LAYOUT_FILE] = _layout_text(site).encode()
    target.parent.mkdir(parents=True, exist_ok=True)
    (_write_zip if is_zip(target) else _write_folder)(target, contents)
    return len(captures)


def check_aps(site: Site) -> None:
    """The groups can put none of this right."""
    layout = site.layout
    channels = {board.bssid: board.channel for board in layout.boards.values() if board.bssid}
    unready = [
        name
        for name, ap in wifi_aps(layout.aps).items()
        if not ap.bssid or channels.get(ap.bssid) not in (None, ap.channel or layout.radio.channel)
    ]
    if unready or not layout.bssids:
        raise SiteError(
            f"The groups could not hear {listing(unready) or 'any AP'} yet. First run `qaknn flash "
            f"{quoted(site.path)}`, and take any AP that has no board out of {LAYOUT_FILE}."
        )


def wifi_aps(aps: dict[str, Ap]) -> dict[str, Ap]:
    """A receiver reports to one server alone, so it cannot be shared."""
    return {name: ap for name, ap in aps.items() if not ap.receiver}


def board_records(layout: Layout) -> dict[str, dict[str, Any]]:
    """Enough for `flash` to know an AP's board, and to leave it alone."""
    return {
        mac: {"chip": board.chip, "bssid": board.bssid, "site": _TEACHER}
        for mac, board in layout.boards.items()
        if board.bssid in layout.bssids
    }


def _layout_text(site: Site) -> str:
    """Written anew, as the teacher's comments may be private."""
    layout = site.layout
    written = tomllib.loads(site.layout_text())
    sections = {section: written.get(section, {}) for section in _COPIED_WHOLE}
    for section, aps in (("aps", layout.aps), ("retired_aps", layout.retired_aps)):
        sections[section] = {name: written[section][name] for name in wifi_aps(aps)}
    return edited(blank_layout(), sections | {"boards": board_records(layout)})


def _captures(site: Site, snapshot: Snapshot) -> dict[str, bytes]:
    aps = wifi_aps(snapshot.layout.aps).keys()
    return {
        relative(site.path, capture.path): capture_text(replace(capture, wsta=_TEACHER)).encode()
        for capture in snapshot.captures_in_use
        if not aps.isdisjoint(snapshot.scans(capture).aps)
    }


def _write_zip(target: Path, contents: dict[str, bytes]) -> None:
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(f"{target.stem}/{name}", content)
    write_whole(target, packed.getvalue())


def _write_folder(target: Path, contents: dict[str, bytes]) -> None:
    with TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        folder = Path(scratch, "site")
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        folder.rename(target)
