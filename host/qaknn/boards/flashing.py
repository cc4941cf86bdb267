"""From a blank board to an AP or a WSTA of the site."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from qaknn.boards import firmware, image, tools
from qaknn.core.errors import BoardError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.names import listing, name_key
from qaknn.sources.wsta.discovery import http_address
from qaknn.sources.wsta.usb_link import ANY_PORT, UsbLink
from qaknn.store.layout_file import edited
from qaknn.store.site import Site

log = logging.getLogger(__name__)

# The image's own mode, qio, does not boot on every NodeMCU.
_FLASH_MODES = ("dio", "dout")


@dataclass(frozen=True)
class Job:
    """`confirm` is shown what will happen to which device, and nothing does unless it agrees."""

    site: Site
    port: str
    confirm: Callable[[str], bool]
    image: str = image.OFFICIAL_URL
    erase: bool = False
    patience_s: float = 30.0


def missing_boards(layout: Layout) -> list[tuple[str, str]]:
    """Roles and names. The WSTA is last, because its self-test needs the APs."""
    aps = [("ap", name) for name, ap in layout.aps.items() if not ap.bssid and not ap.existing]
    wstas = [name for name, wsta in layout.wstas.items() if not wsta.board and not wsta.address]
    return aps + [("wsta", name) for name in (wstas if layout.wstas else ["wsta"])]


def ap_named(layout: Layout, spelling: str) -> str:
    """ "3" will do for AP3."""
    ours = [name for name, ap in layout.aps.items() if not ap.existing]
    for key in (name_key(spelling), name_key(f"AP{spelling}")):
        if layout.ap_spellings.get(key) in ours:
            return layout.ap_spellings[key]
    raise SiteError(f"{spelling} is not one of our APs ({listing(ours)}). Add it to site.toml.")


def name_of_board(layout: Layout, mac: str) -> tuple[str, str] | None:
    """The section and name under which the site knows this board."""
    for name, ap in layout.aps.items():
        if ap.bssid and ap.bssid[2:] == mac[2:]:  # the two MACs differ in their first byte
            return "aps", name
    return next((("wstas", name) for name, w in layout.wstas.items() if w.board == mac), None)


def flash_ap(job: Job, name: str, mac: str) -> str:
    """Returns the AP's BSSID, once the board has booted and given it."""
    layout = job.site.layout
    replacing = (
        "It replaces that AP's board; the survey is kept. " if layout.aps[name].bssid else ""
    )
    config = firmware.ap_config(name, layout, job.site.secrets())
    _install(job, "ap", name, mac, config, replacing)
    bssid = tools.restart(job.port, r"qaknn AP .* ([0-9a-f:]{17}) ready", job.patience_s)[1]
    job.site.edit({"aps": {name: {"bssid": bssid, "channel": None}}})
    return bssid


def flash_wsta(job: Job, name: str, mac: str, usb_address: str = ANY_PORT) -> str | None:
    """Returns where the WSTA can be reached, or None if it could not join the router."""
    layout = job.site.layout
    secrets = job.site.secrets()
    job.site.check(edited(job.site.layout_text(), {"wstas": {name: {}}}))  # is the name allowed?
    known = layout.wstas.get(name)
    replacing = "It replaces that WSTA's board. " if known and known.board else ""
    _install(job, "wsta", name, mac, firmware.wsta_config(name, layout, secrets), replacing)
    tools.restart(job.port, "qaknn WSTA ready", job.patience_s)
    deadline = time.monotonic() + job.patience_s
    with closing(UsbLink(job.port, secrets.token, name)) as link:
        while not (ip := link.identify().ip) and secrets.router_ssid:
            if time.monotonic() > deadline:
                break
            time.sleep(0.5)
    joined_at = http_address(ip, layout.network.http_port) if ip else None
    address = joined_at if secrets.router_ssid else usb_address
    job.site.edit({"wstas": {name: {"board": mac, "address": address}}})
    return address


def _tie_aps_to_their_captures(site: Site) -> None:
    """An AP whose line was typed anew is known by its BSSID alone, which may now change hands."""
    with site.locked():
        contents = site.contents()
        written = set(contents.layout.written_ap_ids())
        columns = {column for capture in contents.captures for column in capture.columns}
        loose = {column.bssid: column.ap_id for column in columns if column.ap_id not in written}
        aps = contents.layout.aps.items()
        by_id = {
            loose[ap.bssid]: name
            for name, ap in aps
            if not ap.id and ap.bssid and ap.bssid in loose
        }
        site.edit({"aps": {name: {"id": ap_id} for ap_id, name in by_id.items()}})


def _install(
    job: Job, role: str, name: str, mac: str, config: dict[str, Any], replacing: str
) -> None:
    known_as = name_of_board(job.site.layout, mac)
    ours = known_as == (f"{role}s", name)
    if ours and not job.erase and tools.prepare(job.port, patience_s=0):
        log.warning("Updating %s, with no erase.", name)
    else:
        was = f"It is {known_as[1]} now. " if known_as and not ours else ""
        _erase(
            job,
            f"the ESP8266 {mac} on {job.port}",
            name,
            was + ("" if ours else replacing),
            known_as,
        )
    log.warning("Copying the firmware.")
    tools.upload(job.port, firmware.files(role), json.dumps(config, ensure_ascii=False))


def _erase(job: Job, device: str, name: str, remark: str, known_as: tuple[str, str] | None) -> None:
    if image.is_url(job.image) and not image.local_path(job.image).exists():
        remark += f"This downloads {job.image} once. "
    else:
        image.obtain(job.image)  # a bad image is reported before the question, not after it
    if not job.confirm(f"About to ERASE {device} and make it {name}. {remark}Go ahead?"):
        raise BoardError("Nothing was erased. Answer y to go ahead, or add --yes in a script.")
    path = image.obtain(job.image)
    _tie_aps_to_their_captures(job.site)
    if known_as:  # from here on it is no longer that board, even if we are interrupted
        forgotten = {"bssid": None} if known_as[0] == "aps" else {"board": None, "address": None}
        job.site.edit({known_as[0]: {known_as[1]: forgotten}})
    for mode in _FLASH_MODES:
        log.warning("Erasing, and writing MicroPython in %s mode.", mode)
        tools.write_image(job.port, path, mode)
        if tools.prepare(job.port, job.patience_s):
            return
    raise BoardError("The board does not start MicroPython. Press RST and retry, or try another.")
