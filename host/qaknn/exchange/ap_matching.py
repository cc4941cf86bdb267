"""Which of a site's APs each column of an imported file is."""

import logging

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import Column
from qaknn.core.errors import Problems, SiteError
from qaknn.core.layout import Layout, free_ap_id
from qaknn.core.names import bssid, listing, name_key
from qaknn.exchange.positions import Entry, read_ap_positions
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile, scans_in

log = logging.getLogger(__name__)


def read_survey(
    snapshot: Snapshot,
    source: TableSource,
    aps: TableSource | None,
    options: ReadOptions,
    problems: Problems,
) -> tuple[ScanFile, dict[str, Entry]]:
    """The scans and the APs' positions, under the site's names and without its retired APs."""
    layout = snapshot.layout
    former = _former_ap_spellings(snapshot)
    known = former | layout.ap_spellings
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
    file = scans_in(options.read(source), known, options, problems, adds_aps=True)
    survey = file.table.path

    for title in file.table.headings:
        key = name_key(title.ap)
        if key not in layout.ap_spellings and former.get(key) in layout.aps:
            log.warning(
                "%s: %s is taken as the AP now named %s.", survey.name, title.ap, known[key]
            )
    retired = layout.retired_aps.keys() - layout.aps.keys()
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
    return file, entries


def _former_ap_spellings(snapshot: Snapshot) -> dict[str, str]:
    """The present name of each AP, retired ones too, by the names and BSSIDs that it has had."""
    layout = snapshot.layout
    names_by_id = {ap.id: name for name, ap in layout.retired_aps.items()}
    names_by_id |= {column.ap_id: name for name, column in layout.columns.items()}
    spellings = {}
    for columns in dict.fromkeys(capture.columns for capture in snapshot.captures):
        for column in columns:
            if name := names_by_id.get(column.ap_id):
                spellings[name_key(column.name)] = name
                spellings[name_key(column.bssid or column.name)] = name
    for name, ap in layout.retired_aps.items():
        spellings[name_key(name)] = name
        spellings[name_key(ap.bssid or name)] = name
    return spellings


def capture_columns(
    layout: Layout, aps: tuple[str, ...], entries: dict[str, Entry]
) -> tuple[dict[str, Column], dict[str, Entry]]:
    """Each AP's column in a capture, and the changes that the layout's APs need."""
    taken_ids = layout.taken_ap_ids()
    changes = {ap: dict(entry) for ap, entry in entries.items() if ap in layout.aps}
    columns = {}
    for ap in aps:
        if ap in layout.aps:
            ap_id = layout.columns[ap].ap_id
        else:
            ap_id = free_ap_id(ap, taken_ids)
            radio: Entry = {"bssid": ap, "existing": True} if bssid(ap) else {}
            changes[ap] = radio | entries.get(ap, {})
        if ap not in layout.aps or not layout.aps[ap].id:
            changes.setdefault(ap, {})["id"] = ap_id
        columns[ap] = Column(ap_id, ap, bssid(ap))
    return columns, changes
