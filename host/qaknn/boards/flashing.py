"""From a blank board to one of the site's, and from an old one to a current one."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from qaknn.boards import esptool, firmware, image, inventory, mpremote, repl
from qaknn.boards.chips import ESP8266, Chip
from qaknn.boards.inventory import Slot
from qaknn.core.errors import BoardError
from qaknn.core.layout import BoardRecord, Changes
from qaknn.core.names import quoted
from qaknn.sources.wsta.discovery import http_address
from qaknn.sources.wsta.link import ask_once
from qaknn.sources.wsta.ports import find_again
from qaknn.sources.wsta.usb_link import ANY_PORT, UsbLink
from qaknn.store.edits import Editor
from qaknn.store.layout_file import edited
from qaknn.store.secrets import Secrets
from qaknn.store.site import Site

log = logging.getLogger(__name__)

IF_THEY_ARE_YOURS = "If the APs are yours alone, set shares_aps = false in secrets.toml."

_JOIN_S = 30.0  # time for three of the board's tries
_JOIN_POLL_S = 0.25


class NotJoined(BoardError):
    """The board is flashed, and a WSTA works over USB, but it is not on the router."""


class WrongPassword(NotJoined):
    pass


@dataclass(frozen=True)
class Job:
    """`confirm` is shown what an erase would do to which device, and must agree to it."""

    site: Site
    port: str
    confirm: Callable[[str], bool]
    image: str | None = None  # by default the chip's official one
    erase: bool = False
    patience_s: float = 30.0
    chip: Chip = ESP8266


def flash_ap(job: Job, name: str, mac: str) -> str:
    """Returns the AP's BSSID, once the board has booted and given it."""
    slot = Slot("ap", name)
    layout = job.site.layout
    secrets = job.site.secrets()
    if layout.radio.channel > job.chip.last_channel:
        raise BoardError(
            f"An {job.chip.label} cannot be an AP on channel {layout.radio.channel}. The board was "
            f"left as it is. Set channel to {job.chip.last_channel} or less under [radio] in "
            "site.toml, or use an ESP8266."
        )
    known = layout.boards.get(mac) if _is_update(job, slot, mac) else None
    power = {"txpower_dbm": inventory.txpower_dbm(layout, job.chip, known)}
    remark = "It replaces that AP's board; the survey is kept. " * bool(layout.aps[name].bssid)
    if power["txpower_dbm"] != layout.radio.txpower_dbm:
        remark += (
            f"It will send at {power['txpower_dbm']} dBm, as some of these boards fail at more, "
            "so survey again where a stronger board stood. "
        )
    install(job, slot, mac, firmware.ap_config(name, layout, secrets) | power, remark)
    bssid = repl.restart(job.port, r"qaknn AP .* ([0-9a-f:]{17}) ready", job.patience_s)[1]
    holds = inventory.settings(slot, layout, secrets) | power | {"bssid": bssid}
    record(job, mac, holds, {"aps": {name: {"bssid": bssid, "channel": None}}})
    with job.site.locked():  # so that the APs are still this site's after a change of its token
        shares = {"shares_aps": job.site.shares_aps()}
        job.site.save_secrets(job.site.secrets().model_copy(update=shares))
    return bssid


def flash_wsta(
    job: Job, name: str, mac: str, router: tuple[str, str], usb_address: str = ANY_PORT
) -> str:
    """Returns where the WSTA can be reached. Raises NotJoined.

    `router` is a name and a password, both empty for USB only. The site keeps them once they work,
    and only others that work take their place.
    """
    slot = Slot("wsta", name)
    layout = job.site.layout
    secrets = job.site.secrets().with_router(*router)
    job.site.check(edited(job.site.layout_text(), {"wstas": {name: {}}}))  # is the name allowed?
    known = layout.wstas.get(name)
    replacing = "It replaces that WSTA's board. " if known and known.board else ""
    install(job, slot, mac, firmware.wsta_config(name, layout, secrets), replacing)
    repl.restart(job.port, "qaknn WSTA ready", job.patience_s)
    holds = inventory.settings(slot, layout, secrets)
    # The site knows the board from here on, so another try at the router erases nothing.
    record(job, mac, holds | {"router": None}, {"wstas": {name: {"board": mac}}})
    if secrets.router_ssid:
        address = http_address(_await_router(job, name, secrets), layout.network.http_port)
    else:
        address = find_again(usb_address)  # an S3 has another port once MicroPython runs
    keep_router(job.site, *router)
    record(job, mac, holds, {"wstas": {name: {"address": address}}})
    return address


def _await_router(job: Job, name: str, secrets: Secrets) -> str:
    """The WSTA's IP address. No failure ends the wait, since a right password may get one too."""
    ssid = secrets.router_ssid
    deadline = time.monotonic() + _JOIN_S
    with closing(UsbLink(find_again(job.port), secrets.token, name)) as link:
        log.warning("Joining %s, for up to half a minute.", ssid)
        while not (ip := link.identify().ip) and time.monotonic() < deadline:
            time.sleep(_JOIN_POLL_S)
        if ip:
            return ip
        state = ask_once(link, "GET", "/health", {"join": str})["join"]
    raise not_joined(state, name, ssid, job.site.layout.radio.standard)


def not_joined(state: str, name: str, ssid: str | None, standard: str) -> NotJoined:
    """From the board's own word for why its last join failed."""
    if state == "wrong-password":
        return WrongPassword(f"{ssid} keeps refusing the password.")
    return NotJoined(
        f"{name} hears no network named {ssid}. Check the name, and that it is 2.4 GHz."
        if state == "no-router"
        else f"{name} did not join {ssid}. Check the password, and that the router "
        f"allows 802.11{standard} and needs no other login."
    )


def keep_router(site: Site, ssid: str, password: str) -> None:
    """The other secrets are read anew, as a token may have been replaced during the flash."""
    with site.locked():
        stored = site.secrets()
        if ssid or not stored.router_ssid:
            site.save_secrets(stored.with_router(ssid, password))


def record(job: Job, mac: str, holds: dict[str, Any], entry: Changes) -> None:
    with job.site.locked():
        board = BoardRecord(chip=job.chip.name, **holds)
        job.site.edit({**entry, **inventory.recording(job.site.layout, mac, board)})


def install(job: Job, slot: Slot, mac: str, config: dict[str, Any], replacing: str) -> None:
    files = firmware.compiled(slot.role, job.chip.port)  # a fault here leaves the board as it is
    known_as = inventory.slot_of(job.site.layout, job.chip, mac)
    _spare_shared_aps(job.site, slot, known_as)
    if _is_update(job, slot, mac):
        _begin_update(job, slot, mac)
    else:
        was = f"It is {known_as.name} now. " if known_as else ""
        if known_as and known_as.role in ("receiver", "tag"):
            was += f"That {known_as.role} leaves the site. "
        _erase(job, slot, mac, "" if known_as == slot else was + replacing, known_as)
    log.warning("Copying the firmware.")
    mpremote.upload(job.port, files, json.dumps(config, ensure_ascii=False))


def _spare_shared_aps(site: Site, slot: Slot, known_as: Slot | None) -> None:
    shared = {each for each in inventory.boards_of_others(site) if each.role == "ap"}
    if known_as and known_as in shared:
        what = f"That board is {known_as.name}, which"
    elif slot in shared:
        what = slot.name
    else:
        return
    raise BoardError(
        f"{what} is shared with the site that this one was copied from, so nothing was changed. "
        f"Flash your own board with `qaknn flash {quoted(site.path)} wsta`. {IF_THEY_ARE_YOURS}"
    )


def _is_update(job: Job, slot: Slot, mac: str) -> bool:
    return inventory.slot_of(job.site.layout, job.chip, mac) == slot and not job.erase


def _begin_update(job: Job, slot: Slot, mac: str) -> None:
    log.warning("Updating %s, with no erase.", slot.name)
    if job.image:
        log.warning("--image has no effect on an update. To write it, add --erase.")
    if not repl.interrupt(job.port, job.patience_s):
        raise BoardError(
            f"{slot.name} does not answer, and was left as it is. Press its RST button, and run "
            "this again. If it never answers, add --erase."
        )
    _check_format(job, slot, "Its files were left as they are. Run this again with --erase.")
    bssid = job.site.layout.aps[slot.name].bssid if slot.role == "ap" else None
    known = job.site.layout.boards.get(mac)
    kept = known.model_dump(include={"txpower_dbm", "router", "server", "tag"}) if known else {}
    record(job, mac, kept | {"bssid": bssid}, {})  # out of date, until the update is through


def _erase(job: Job, slot: Slot, mac: str, remark: str, known_as: Slot | None) -> None:
    source = job.image or job.chip.image_url
    if image.needs_download(source):
        remark += f"This downloads {source} once. "
    else:
        image.obtain(source, job.chip)  # a bad image is reported before the question, not after it
    device = f"the {job.chip.label} {mac} on {job.port}"
    if not job.confirm(f"About to ERASE {device} and make it {slot.name}. {remark}Go ahead?"):
        raise BoardError("Nothing was erased. Answer y to go ahead, or add --yes in a script.")
    path = image.obtain(source, job.chip)
    _tie_aps_to_their_captures(job.site)
    _forget(job.site, mac, known_as, slot)  # it is no longer that board, even if we are interrupted
    for mode in job.chip.flash_modes:
        log.warning("Erasing, and writing MicroPython%s.", f" in {mode} mode" * (mode != "keep"))
        esptool.write_image(job.port, job.chip, path, mode)
        _forget(job.site, mac, None, slot)  # until now a receiver could add itself to a server
        if repl.interrupt(job.port, job.patience_s):
            _check_format(job, slot, "Run this again without --image.")
            return
    raise BoardError("The board does not start MicroPython. Press RST and retry, or try another.")


def _forget(site: Site, mac: str, was: Slot | None, becomes: Slot) -> None:
    """An AP or a WSTA waits for another board. A receiver or a tag leaves with its own."""
    if was and was.role in ("ap", "wsta"):
        forgotten = {"bssid": None} if was.role == "ap" else {"board": None, "address": None}
        site.edit({f"{was.role}s": {was.name: forgotten}, "boards": {mac: None}})
        return
    # By its id, as a board that has been replaced may have added itself again.
    receiver = site.layout.receiver_named(inventory.receiver_id(mac))
    if receiver and Slot("receiver", receiver) != becomes:
        if site.layout.aps[receiver].id:  # captures have its readings
            Editor(site).retire_aps([receiver])
        else:
            Editor(site).change(f"removing {receiver}", {"aps": {receiver: None}})
    if was and was.role == "tag" and was != becomes:
        Editor(site).remove_wsta(was.name)
    if mac in site.layout.boards and not site.layout.boards[mac].bssid:
        site.edit({"boards": {mac: None}})


def _check_format(job: Job, slot: Slot, advice: str) -> None:
    loads = repl.mpy_version(job.port)
    ours = firmware.mpy_version(slot.role, job.chip.port)
    if loads != ours:
        raise BoardError(
            f"The board's MicroPython loads .mpy format {loads or 'of an early release'}, "
            f"and mpy-cross writes format {ours}. {advice}"
        )


def _tie_aps_to_their_captures(site: Site) -> None:
    """An AP whose line was typed anew is known by its BSSID alone, which may now change hands."""
    with site.locked():
        snapshot = site.snapshot()
        written = set(snapshot.layout.written_ap_ids())
        columns = {column for capture in snapshot.captures for column in capture.columns}
        loose = {column.bssid: column.ap_id for column in columns if column.ap_id not in written}
        aps = snapshot.layout.aps.items()
        by_id = {
            loose[ap.bssid]: name
            for name, ap in aps
            if not ap.id and ap.bssid and ap.bssid in loose
        }
        site.edit({"aps": {name: {"id": ap_id} for ap_id, name in by_id.items()}})
