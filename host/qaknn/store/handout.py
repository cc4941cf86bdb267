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
from qaknn.core.layout import Ap, Changes, Layout
from qaknn.core.layout_changes import new_identity, retiring
from qaknn.core.names import listing, quoted
from qaknn.store.captures import capture_text
from qaknn.store.edits import Editor
from qaknn.store.files import relative, write_whole
from qaknn.store.layout_file import blank_layout, edited
from qaknn.store.site import LAYOUT_FILE, Site

# In place of the site's id, and of the names of its WSTAs, which a group's may have too.
_TEACHER = "teacher"
_COPIED_WHOLE = ("room", "radio", "network", "locating", "path_loss", "rps", "zones", "plans")
_POSITION = {"x", "y", "z", "floor"}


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
    _check_aps(site)
    captures = _captures(site, snapshot) if with_survey else {}
    if with_survey and not captures:
        raise SiteError(f"{site.path} has no survey of its APs yet. Leave out --survey.")
    plans = [site.plans_path / name for name in snapshot.layout.plans]
    contents = {relative(site.path, path): path.read_bytes() for path in plans} | captures
    contents[LAYOUT_FILE] = _layout_text(site).encode()
    target.parent.mkdir(parents=True, exist_ok=True)
    (_write_zip if is_zip(target) else _write_folder)(target, contents)
    return len(captures)


def update_aps(site: Site, group: Site) -> list[str]:
    """Give a group's site the APs as they are now, in one step to undo. Says what has changed."""
    is_used = group.secrets_path.exists()  # or it must get none, as it may yet be copied
    if group.path.samefile(site.path) or (is_used and not group.shares_aps()):
        raise SiteError(f"{group.path} is a site with APs of its own. Name a new folder.")
    _check_aps(site)
    with group.locked():
        before = group.snapshot()
        site_id = group.secrets().site_id if is_used else ""
        Editor(group).change("updating the shared APs", _updating(before, site.layout, site_id))
        return _differences(before, group.layout)


def _updating(group: Snapshot, layout: Layout, site_id: str) -> Changes:
    """The APs that the group has flashed or adopted itself stay."""
    old = group.layout
    shared = _matched_aps(layout, old)
    own = {board.bssid for board in old.boards.values() if board.site == site_id}
    flashed = [name for name, ap in old.aps.items() if ap.bssid and not ap.existing]
    gone = [name for name in flashed if name not in shared and old.aps[name].bssid not in own]
    changes = retiring(group, gone)
    for name, ap in shared.items():
        entry = ap.model_dump(include={*_POSITION, "bssid", "channel"})
        if name in group.asked_aps and _has_moved(old.aps[name], ap):
            entry |= new_identity(old, name)
        changes["aps"][name] = entry | {"existing": ap.existing or None}
    records = {mac: record for mac, record in _records(layout).items() if mac not in old.boards}
    return changes | {"radio": layout.radio.model_dump(), "boards": records}


def _differences(before: Snapshot, new: Layout) -> list[str]:
    old = before.layout
    if new == old:
        return [f"The APs of {before.folder} are up to date."]
    kept = [name for name in new.aps if name in old.aps]
    changed = {
        "Added": [name for name in new.aps if name not in kept],
        "Retired": [name for name in old.aps if name not in kept],
        "On a new board": [name for name in kept if old.aps[name].bssid != new.aps[name].bssid],
        "Moved": [name for name in kept if _has_moved(old.aps[name], new.aps[name])],
    }
    sentences = [f"Updated the APs of {before.folder}, and kept its WSTA, RPs and survey."]
    sentences += [f"{what}: {listing(names)}." for what, names in changed.items() if names]
    if before.asked_aps.intersection(changed["Moved"]):
        command = f"qaknn survey {before.folder}"
        sentences.append(f"The readings of a moved AP are set aside. To take new ones: {command}")
    if new.channels() != old.channels():
        command = f"qaknn doctor {before.folder} --self-test"
        sentences.append(f"The channels have changed. To get fast scans back: {command}")
    return sentences


def _check_aps(site: Site) -> None:
    """The groups can put none of this right."""
    layout = site.layout
    channels = {board.bssid: board.channel for board in layout.boards.values() if board.bssid}
    unready = [
        name
        for name, ap in _wifi_aps(layout.aps).items()
        if not ap.bssid or channels.get(ap.bssid) not in (None, ap.channel or layout.radio.channel)
    ]
    if unready or not layout.bssids:
        raise SiteError(
            f"The groups could not hear {listing(unready) or 'any AP'} yet. First run `qaknn flash "
            f"{quoted(site.path)}`, and take any AP that has no board out of {LAYOUT_FILE}."
        )


def _wifi_aps(aps: dict[str, Ap]) -> dict[str, Ap]:
    """A receiver reports to one server alone, so it cannot be shared."""
    return {name: ap for name, ap in aps.items() if not ap.receiver}


def _matched_aps(layout: Layout, group: Layout) -> dict[str, Ap]:
    """Under the group's names, which differ where either side has renamed one."""
    renamed = {ap.bssid: name for name, ap in group.aps.items() if name not in layout.aps}
    return {
        name if name in group.aps else renamed.get(ap.bssid, name): ap
        for name, ap in _wifi_aps(layout.aps).items()
    }


def _has_moved(old: Ap, new: Ap) -> bool:
    """A coordinate that was not known before is no move."""
    known = old.model_dump(include=_POSITION, exclude_none=True)
    return known != new.model_dump(include=set(known))


def _records(layout: Layout) -> dict[str, dict[str, Any]]:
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
        sections[section] = {name: written[section][name] for name in _wifi_aps(aps)}
    return edited(blank_layout(), sections | {"boards": _records(layout)})


def _captures(site: Site, snapshot: Snapshot) -> dict[str, bytes]:
    aps = _wifi_aps(snapshot.layout.aps).keys()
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
