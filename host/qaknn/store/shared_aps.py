"""Bringing the APs of a group's site up to date with the teacher's."""

from collections.abc import Mapping
from itertools import product
from statistics import mode

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.layout import Ap, Changes, Layout
from qaknn.core.layout_changes import free_name, new_identity, retiring
from qaknn.core.names import listing, name_key
from qaknn.store.edits import Editor
from qaknn.store.handout import board_records, check_aps, wifi_aps
from qaknn.store.site import Site

_POSITION = {"x", "y", "z", "floor"}


def update_aps(site: Site, group: Site) -> list[str]:
    """Give a group's site the APs as they are now, in one step to undo. Says what has changed."""
    is_used = group.secrets_path.exists()  # or it must get none, as it may yet be copied
    if group.path.samefile(site.path) or (is_used and not _shares_aps(group, site.layout)):
        raise SiteError(f"{group.path} is a site with APs of its own. Name a new folder.")
    check_aps(site)
    with group.locked():
        before = group.snapshot()
        site_id = group.secrets().site_id if is_used else ""
        Editor(group).change("updating the shared APs", _updating(before, site.layout, site_id))
        return _differences(before, group.layout, site.layout)


def _shares_aps(group: Site, teachers: Layout) -> bool:
    """A class that uses only the building's routers has no boards to show it by."""
    has_only_routers = all(ap.existing for ap in wifi_aps(group.layout.aps).values())
    is_in_the_building = not set(group.layout.bssids).isdisjoint(teachers.bssids)
    return group.shares_aps() or (has_only_routers and is_in_the_building)


def _updating(group: Snapshot, teachers: Layout, site_id: str) -> Changes:
    """The APs that the group has flashed or adopted itself stay."""
    old = group.layout
    own = {board.bssid for board in old.boards.values() if board.site == site_id}
    known = {name: ap for name, ap in _all_aps(old).items() if not (ap.bssid and ap.bssid in own)}
    names = _matched(teachers, old, known)
    retired = {ap.bssid for ap in teachers.retired_aps.values()}
    gone = [
        name
        for name, ap in known.items()
        if name in old.aps and name not in names.values()
        if ap.bssid and (not ap.existing or ap.bssid in retired)
    ]
    changes = retiring(group, gone)
    taken = [*old.aps, *old.retired_aps, *(column.name for column in group.orphans)]
    for teachers_name, ap in wifi_aps(teachers.aps).items():
        entry = ap.model_dump(include={*_POSITION, "bssid", "channel"})
        entry["existing"] = ap.existing or None
        name = names.get(teachers_name)
        if name is None:
            changes["aps"][_unused(teachers_name, [*taken, *changes["aps"]])] = entry
            continue
        was = known[name]
        if (was.id or name in group.asked_aps) and _has_moved(was, old, ap, teachers):
            entry |= new_identity(old, name)
        if name not in old.aps:
            entry = was.model_dump(mode="json", exclude_defaults=True) | entry
            changes["retired_aps"][name] = None
        changes["aps"][name] = entry
    records = {mac: each for mac, each in board_records(teachers).items() if mac not in old.boards}
    return changes | {"radio": teachers.radio.model_dump(), "boards": records}


def _all_aps(layout: Layout) -> dict[str, Ap]:
    """Those in use, and then the retired ones."""
    return wifi_aps(layout.aps | layout.restorable_aps())


def _matched(teachers: Layout, group: Layout, known: Mapping[str, Ap]) -> dict[str, str]:
    """The group's name for each AP that it has already. Either side may have renamed one.

    A router is known by its BSSID alone, as each site numbers those that it adopts.
    """

    def are_flashed(theirs: str, ours: str) -> bool:
        return not (teachers.aps[theirs].existing or known[ours].existing)

    def share_an_id(theirs: str, ours: str) -> bool:
        return are_flashed(theirs, ours) and bool(_ids(teachers, theirs) & _ids(group, ours))

    def share_a_bssid(theirs: str, ours: str) -> bool:
        return teachers.aps[theirs].bssid == known[ours].bssid

    def share_a_name(theirs: str, ours: str) -> bool:
        return are_flashed(theirs, ours) and name_key(theirs) == name_key(ours)

    names: dict[str, str] = {}
    for are_one in (share_an_id, share_a_bssid, share_a_name):
        for theirs, ours in product(wifi_aps(teachers.aps), known):
            if theirs not in names and are_one(theirs, ours) and ours not in names.values():
                names[theirs] = ours
    return names


def _ids(layout: Layout, name: str) -> set[str | None]:
    """By which captures know the AP, or knew it."""
    if name not in layout.aps:
        return {layout.retired_aps[name].id}
    ap = layout.aps[name]
    return {layout.columns[name].ap_id, *ap.old_ids, *dict(ap.shifts_db)}


def _unused(name: str, taken: list[str]) -> str:
    is_taken = name_key(name) in map(name_key, taken)
    return free_name(name.rstrip("0123456789"), taken) if is_taken else name


def _has_moved(old: Ap, old_layout: Layout, new: Ap, new_layout: Layout) -> bool:
    """A coordinate that was not known before is no move."""
    known = old.model_dump(include=_POSITION, exclude_none=True)
    if new.floor is not None and not old_layout.floors():
        # The site has gained floors, and most APs will have stayed where they were.
        known["floor"] = mode(ap.floor for ap in new_layout.aps.values() if ap.floor is not None)
    return known != new.model_dump(include=set(known))


def _differences(before: Snapshot, new: Layout, teachers: Layout) -> list[str]:
    old = before.layout
    if new == old:
        return [f"The APs of {before.folder} are up to date."]
    known = {name: ap for name, ap in _all_aps(old).items() if name in new.aps}
    moved = [name for name, ap in known.items() if _has_moved(ap, old, new.aps[name], teachers)]
    changed = {
        "Added": [name for name in new.aps if name not in old.aps],
        "Retired": [name for name in old.aps if name not in new.aps],
        "On a new board": [name for name, ap in known.items() if ap.bssid != new.aps[name].bssid],
        "Moved": moved,
    }
    sentences = [f"Updated the APs of {before.folder}, and kept its WSTA, RPs and survey."]
    sentences += [f"{what}: {listing(names)}." for what, names in changed.items() if names]
    if any(ap.old_ids != new.aps[name].old_ids for name, ap in known.items()):
        command = f"qaknn survey {before.folder}"
        sentences.append(f"The readings of a moved AP are set aside. To take new ones: {command}")
    if new.channels() != old.channels():
        command = f"qaknn doctor {before.folder} --self-test"
        sentences.append(f"The channels have changed. To get fast scans back: {command}")
    return sentences
