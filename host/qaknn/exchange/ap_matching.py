"""Which of a site's APs each column of an imported file is."""

import logging

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import Column
from qaknn.core.errors import Problems, SiteError, TableError
from qaknn.core.layout import Ap, Layout, WstaEntry, free_ap_id
from qaknn.core.layout_changes import zone_spelling
from qaknn.core.limits import MAX_RECEIVERS
from qaknn.core.names import bssid, listing, name_key, quoted
from qaknn.core.reading import irk_in
from qaknn.core.receivers import naming_tag
from qaknn.exchange.positions import Entry, read_ap_positions, read_receivers
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource, path_of
from qaknn.exchange.scan_file import ScanFile, scans_in
from qaknn.exchange.table import Table

log = logging.getLogger(__name__)


def receiver_entries(layout: Layout, source: TableSource, options: ReadOptions) -> dict[str, Entry]:
    """What a file of receivers sets, under the site's names for those that it has."""
    retired = {name_key(ap.receiver or name) for name, ap in layout.retired_aps.items()}
    entries: dict[str, Entry] = {}
    for reports_as, entry in read_receivers(source, options).items():
        wanted = entry.pop("name", reports_as)
        name = layout.ap_spellings.get(name_key(reports_as)) or layout.ap_named(wanted)
        if name not in layout.aps and name_key(reports_as) in retired:
            log.warning("%s: left out, as retired: %s.", path_of(source).name, name)
            continue
        if name in entries or (name in layout.aps and layout.aps[name].bssid):
            raise TableError(
                f"{path_of(source)}: {name} is already an AP or another receiver. Give this one "
                "its own name."
            )
        if name_key(reports_as) != name_key(name) or name not in layout.receivers:
            entry["receiver"] = reports_as
        if "zone" in entry:
            entry["zone"] = zone_spelling(layout, entry["zone"])
        entries[name] = entry
    if len({*layout.receivers, *entries}) > MAX_RECEIVERS:
        raise TableError(f"A site can have {MAX_RECEIVERS:,} receivers. Leave some out.")
    return entries


def tag_entries(layout: Layout, source: TableSource, options: ReadOptions) -> dict[str, Entry]:
    """What a file of tag,identity sets."""
    table = options.read_companion(source)
    column = table.titled("identity")
    if column is None or table.find("wsta") is None:
        raise TableError(f"{table.path} needs the header tag,identity. Add it.")
    entries: dict[str, Entry] = {}
    names = table.names(table.require("wsta"))
    for line, name, identity in zip(table.lines, names, table.texts(column), strict=True):
        try:
            if irk_in(identity):
                raise SiteError("An IRK is a secret. Give it to `qaknn tag SITE add` instead.")
            entry = naming_tag(layout, name, identity)["wstas"]
        except SiteError as error:
            raise TableError(f"{table.path}, line {line}: {error}") from None
        if identity.startswith("irk:") and identity not in layout.tags.values():
            command = f"qaknn tag SITE add {quoted(name)} irk"
            log.warning("%s has no IRK here. Give it with `%s`.", name, command)
        entries |= entry
    return entries


def with_listed(layout: Layout, receivers: dict[str, Entry], tags: dict[str, Entry]) -> Layout:
    """The radios of the site as it will be, by which a survey is read."""
    aps = {
        name: layout.aps.get(name, Ap()).model_copy(update=entry)
        for name, entry in receivers.items()
    }
    wstas = {name: WstaEntry(**entry) for name, entry in tags.items()}
    return Layout.model_construct(aps=layout.aps | aps, wstas=layout.wstas | wstas)


def read_survey(
    snapshot: Snapshot,
    table: Table,
    aps: TableSource | None,
    options: ReadOptions,
    problems: Problems,
    radios: Layout,
) -> tuple[ScanFile, dict[str, Entry]]:
    """The scans and the APs' positions, under the site's names and without its retired APs."""
    layout = snapshot.layout
    former = former_ap_spellings(snapshot)
    known = former | radios.ap_spellings
    entries = {}
    listed: dict[str, Entry] = {}
    if aps is not None:
        with problems.noting():
            listed = read_ap_positions(aps, options)
    for name, entry in listed.items():
        spelt = known.setdefault(name_key(name), name)
        entries[spelt] = entry
        if "bssid" in entry:
            known.setdefault(name_key(entry["bssid"]), spelt)
    file = scans_in(table, known, options, problems, adds_aps=True, layout=radios)
    survey = file.table.path

    if all(ap.endswith(("_q1", "_q2", "_q3")) for ap in file.scans.aps):
        raise TableError(f"{survey} holds quartiles, and not scans. Import scans.csv instead.")
    note_former_names(file, layout, former)
    if aps is not None and (moved := [ap for ap in entries if _moves(layout, ap, entries[ap])]):
        log.warning(
            "%s gives new positions to %s. To keep the site's, undo this and leave out --aps.",
            path_of(aps).name,
            listing(moved),
        )
    retired = layout.restorable_aps()
    if strays := [ap for ap in entries if ap not in {*layout.aps, *retired, *file.scans.aps}]:
        log.warning(
            "Left out of the APs, as %s has no such column: %s.", survey.name, listing(strays)
        )
    if left_out := [ap for ap in file.scans.aps if ap in retired]:
        if len(left_out) == len(file.scans.aps):
            raise SiteError(
                f"{survey} has only retired APs: {listing(left_out)}. If these are other APs, "
                "give their columns new names."
            )
        log.warning("%s: left out, as retired: %s.", survey.name, listing(left_out))
        file = file.without_aps(left_out)
    for ap in file.scans.aps if file.is_of_receivers else ():
        if ap not in radios.receivers:
            entries[ap] = entries.get(ap, {}) | {"receiver": ap}
    return file, entries


def _moves(layout: Layout, ap: str, entry: Entry) -> bool:
    placed = layout.aps.get(ap, Ap()).model_dump(include={"x", "y", "z"}, exclude_none=True)
    return any(entry.get(axis, value) != value for axis, value in placed.items())


def note_former_names(file: ScanFile, layout: Layout, former: dict[str, str]) -> None:
    name = file.table.path.name
    for title in file.table.headings:
        key = name_key(title.ap)
        if key not in layout.ap_spellings and former.get(key) in layout.aps:
            log.warning("%s: %s is taken as the AP now named %s.", name, title.ap, former[key])


def former_ap_spellings(snapshot: Snapshot) -> dict[str, str]:
    """The present name of each AP, retired ones too, by the names and BSSIDs that it has had."""
    layout = snapshot.layout
    retired = layout.restorable_aps()
    names_by_id = {ap.id: name for name, ap in retired.items()}
    names_by_id |= {column.ap_id: name for name, column in layout.columns.items()}
    spellings = {}
    for columns in dict.fromkeys(capture.columns for capture in snapshot.captures):
        for column in columns:
            if name := names_by_id.get(column.ap_id):
                spellings[name_key(column.name)] = name
                spellings[name_key(column.bssid or column.name)] = name
    for name, ap in retired.items():
        spellings[name_key(name)] = name
        spellings[name_key(ap.bssid or ap.receiver or name)] = name
    return spellings


def capture_columns(
    layout: Layout, aps: tuple[str, ...], entries: dict[str, Entry]
) -> tuple[dict[str, Column], dict[str, Entry]]:
    """Each AP's column in a capture, and the changes that the layout's APs need."""
    taken_ids = layout.taken_ap_ids()
    changes = {ap: dict(entry) for ap, entry in entries.items() if ap in layout.aps}
    columns = {}
    for ap in aps:
        is_receiver = ap in layout.receivers or "receiver" in entries.get(ap, {})
        address = None if is_receiver else bssid(ap)
        if ap in layout.aps:
            ap_id = layout.columns[ap].ap_id
        else:
            ap_id = free_ap_id(ap, taken_ids)
            radio: Entry = {"bssid": ap, "existing": True} if address else {}
            changes[ap] = radio | entries.get(ap, {})
        if ap not in layout.aps or not layout.aps[ap].id:
            changes.setdefault(ap, {})["id"] = ap_id
        columns[ap] = Column(ap_id, ap, address)
    return columns, changes
