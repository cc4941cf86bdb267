"""Reading a site of format 1, whose captures knew their RP and their APs by name alone."""

from pathlib import Path

import numpy as np

from qaknn.core.assembly import truth_at
from qaknn.core.capture import AtRp, Capture, Column
from qaknn.core.errors import TableError
from qaknn.core.layout import Layout, free_ap_id
from qaknn.core.names import name_key
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import group_rows, scans_in
from qaknn.exchange.table import read_table
from qaknn.store.captures import NotACapture, state_by_name

# These files were checked when they were written, so a run of weak readings is just that.
_AS_WRITTEN = ReadOptions(not_heard=(0,))


def read_format_1(path: Path, layout: Layout) -> Capture:
    """Format 1 read its captures like any table, so they may be in any form that tables take."""
    state = state_by_name(path)
    try:
        table = read_table(path, whole_lines_only=state == "partial")
        table.require("point")
        if not len(table):
            raise TableError("It holds no scans.")
        file = scans_in(table, layout.ap_spellings, _AS_WRITTEN)
        labels = list(group_rows(file.labels() or []))
        if len(labels) > 1:
            raise TableError("It has several RPs. Move it out, and add it with `qaknn import`.")
    except TableError as error:
        raise NotACapture(f"{path} is not used. {error}") from None
    name = layout.rp_spellings.get(name_key(labels[0]))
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


def _column(ap: str, layout: Layout) -> Column:
    """Which board an AP was at the time was not recorded, so no BSSID is claimed for it."""
    if ap in layout.aps:
        return layout.columns[ap]._replace(bssid=None)
    return Column(free_ap_id(ap, set()), ap, None)
