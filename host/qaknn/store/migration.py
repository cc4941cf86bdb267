"""From format 1, whose captures knew their RP and their APs by name alone, to format 2.

Format 1 read its files like anyone's tables, so they may be in any form that tables take. The
reader of those is imported only when it is needed, as most sites are past this.
"""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qaknn.core.assembly import truth_at
from qaknn.core.capture import AtRp, Capture, Column
from qaknn.core.errors import Problems, TableError
from qaknn.core.layout import FORMAT, Layout, free_ap_id
from qaknn.core.names import as_meant, name_key
from qaknn.exchange.text import read_text
from qaknn.store import files
from qaknn.store.captures import (
    LoadedCapture,
    NotACapture,
    capture_files,
    capture_text,
    read_capture,
    state_by_name,
)
from qaknn.store.layout_file import edited, with_format

if TYPE_CHECKING:
    from qaknn.exchange.table import Table


def migrate(folder: Path, layout_path: Path, layout_text: str, layout: Layout) -> None:
    """In one commit, with the old files kept in format-1/. What cannot be read stays as it is."""
    captures = []
    for path in [*capture_files(folder / "captures"), *capture_files(folder / "dropped")]:
        with suppress(NotACapture):
            capture, damage = read(path, layout)
            captures += [capture] if capture and not damage else []
    for path in [*(capture.path for capture in captures), layout_path]:
        original = folder / "format-1" / path.relative_to(folder)
        if captures and not original.exists():
            original.parent.mkdir(parents=True, exist_ok=True)
            files.write_whole(original, path.read_bytes())
    used_ids = {column.ap_id for capture in captures for column in capture.columns}
    ids = {c.name: {"id": c.ap_id} for c in layout.columns.values() if c.ap_id in used_ids}
    writes = {capture.path: capture_text(capture) for capture in captures}
    writes[layout_path] = with_format(edited(layout_text, {"aps": ids}), FORMAT)
    files.commit(folder, writes)
    for scratch in folder.glob(".import.*.tmp"):  # left by a killed import
        shutil.rmtree(scratch, ignore_errors=True)


def read(path: Path, layout: Layout) -> LoadedCapture:
    """A capture of either format, as a site whose migration was cut short has both."""
    with suppress(NotACapture):
        capture, damage = read_capture(path)
        if capture or not path.stat().st_size:
            return capture, damage
    return _read_format_1(path, layout), None


def _read_format_1(path: Path, layout: Layout) -> Capture:
    from qaknn.exchange.readings import ReadOptions
    from qaknn.exchange.scan_file import group_rows, scans_in
    from qaknn.exchange.table_reading import read_table

    # The files were checked when they were written, so a run of weak readings is just that.
    as_written = ReadOptions(not_heard=(0,))
    state = state_by_name(path)
    try:
        text = read_text(path, shows_guess=True)
        table = read_table(path, text=text[: text.rfind("\n") + 1] if state == "partial" else text)
        table.require("point")
        if not len(table):
            raise TableError("It holds no scans.")
        with Problems() as problems:
            file = scans_in(
                _with_own_roles(table, layout), layout.ap_spellings, as_written, problems
            )
        labels = list(group_rows(file.labels() or []))
        if len(labels) > 1:
            raise TableError("It has several RPs. Move it out, and add it with `qaknn import`.")
    except TableError as error:
        raise NotACapture(f"{path} is not used. {error}") from None
    name = layout.rp_spellings.get(name_key(as_meant(labels[0], layout.rps)))
    truth = truth_at(name, layout.rps[name]) if name else AtRp(labels[0], None, None)
    wstas = set(file.table.optional_texts("wsta"))
    return Capture(
        truth=truth,
        wsta=wstas.pop() if len(wstas) == 1 else " + ".join(sorted(wstas - {""})),
        columns=tuple(_column(ap, layout) for ap in file.scans.aps),
        rssi_dbm=file.scans.rssi_dbm.astype(np.float32),
        times=file.scans.times,
        state=state,
        path=path,
    )


def _with_own_roles(table: "Table", layout: Layout) -> "Table":
    """Format 1 counted in seconds, and named a column after its AP, whatever that name suggests."""
    from qaknn.exchange.headings import LEVEL, can_name_an_ap

    headings = []
    for column, title in enumerate(table.headings):
        is_free = can_name_an_ap(title.text)
        ap = layout.ap_spellings.get(name_key(as_meant(title.text, layout.aps)))
        if is_free and (ap or table.holds_levels(column)):
            title = replace(title, role=LEVEL, ap=ap or title.ap)
        headings.append(replace(title, unit=title.unit or "s", is_declared=bool(title.role)))
    return replace(table, headings=headings)


def _column(ap: str, layout: Layout) -> Column:
    """Which board an AP was at the time was not recorded, so no BSSID is claimed for it."""
    if ap in layout.aps:
        return layout.columns[ap]._replace(bssid=None)
    return Column(free_ap_id(ap, set()), ap, None)
