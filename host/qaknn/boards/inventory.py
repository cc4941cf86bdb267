"""Which boards a site has, which it lacks, and which no longer hold what it asks for."""

import hmac
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from qaknn.boards import firmware
from qaknn.boards.chips import CHIPS, ESP8266, Chip
from qaknn.core.errors import SiteError
from qaknn.core.layout import BoardRecord, Changes, Layout, RadioSettings
from qaknn.core.layout_changes import free_name
from qaknn.core.names import listing, name_key
from qaknn.store.secrets import Secrets
from qaknn.store.site import Site

STALE_FIRMWARE = "its firmware is not this qaknn's"
NO_RECORD = "the site has no record of what it holds, as after qaknn 0.1.0"
# Why a board is out of date, by the field of its record that differs.
_REASONS = {
    "firmware": STALE_FIRMWARE,
    "channel": "it is on channel {has}, not {wanted}",
    "standard": "it uses 802.11{has}, not {wanted}",
    "txpower_dbm": "it sends at {has} dBm, not {wanted}",
    "site": "it has another token",
    "ap_key": "it has another key",
    "router": "it has not joined the site's router",
    "push_token": "it has another push token",
    "name": "it calls itself {has}",
    "http_port": "it serves on port {has}, not {wanted}",
    "announce_port": "it announces itself on port {has}, not {wanted}",
}


class Slot(NamedTuple):
    """What a board is to the site. Another board can take its place."""

    role: str  # "ap", "wsta", "receiver" or "tag"
    name: str


def missing_boards(site: Site) -> list[Slot]:
    """The WSTA is last, because its self-test needs the APs. A laptop or a phone will do."""
    layout = site.layout
    unflashed = [name for name in _our_aps(layout) if not layout.aps[name].bssid]
    aps = [] if site.shares_aps() else [Slot("ap", name) for name in unflashed]
    wstas = [name for name, wsta in layout.wstas.items() if not wsta.board and not wsta.address]
    flashed = [slot for slot in _macs(layout) if slot.role == "wsta"]
    if flashed and boards_of_others(site).issuperset(flashed):
        wstas = [flashed[0].name]  # the copy's own board takes the place of the original's
    if layout.wstas.keys() == layout.tags.keys() and not is_for_tags_only(layout):
        wstas = [free_name("wsta", layout.wstas) if "wsta" in layout.wstas else "wsta"]
    return aps + [Slot("wsta", name) for name in wstas]


def boards_of_others(site: Site) -> set[Slot]:
    """In a site that shares its APs, the boards that were not flashed from this copy."""
    if not site.shares_aps():
        return set()
    layout = site.layout
    site_id = site.secrets().site_id
    # A tag's record names no site, and nor does that of an update that is under way.
    own = {mac for mac, board in layout.boards.items() if board.site in (None, site_id)}
    return {slot for slot, mac in _macs(layout).items() if mac not in own}


def is_for_tags_only(layout: Layout) -> bool:
    return bool(layout.receivers or layout.tags) and layout.aps.keys() == layout.receivers.keys()


def receiver_id(mac: str) -> str:
    """Under which one of our boards reports. It ties the board's record to its entry."""
    return f"qaknn-{mac.replace(':', '')}"


def _our_aps(layout: Layout) -> list[str]:
    return [name for name, ap in layout.aps.items() if not (ap.existing or ap.receiver)]


def outdated_boards(site: Site) -> dict[Slot, list[str]]:
    """The reasons of each, such as "it is on channel 4, not 9". No board need be in reach."""
    layout = site.layout
    secrets = site.secrets()
    found = {}
    others = boards_of_others(site)
    for slot, mac in _macs(layout).items():
        if slot in others:
            continue
        record = layout.boards.get(mac or "")
        is_apart = slot.role == "wsta" and stays_off_the_router(layout, secrets, slot.name)
        wanted = settings(slot, layout, secrets.with_router("", "") if is_apart else secrets)
        if record and slot.role == "ap" and record.chip in CHIPS:
            wanted["txpower_dbm"] = txpower_dbm(layout, CHIPS[record.chip], record)
        if reasons := _reasons(record, wanted):
            found[slot] = reasons
    return found


def by_reasons(reasons: Iterable[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """From each board's name and reasons, the names that share their reasons, under one clause."""
    names: dict[str, list[str]] = {}
    for name, why in reasons:
        names.setdefault("; ".join(why), []).append(name)
    return names


def stays_off_the_router(layout: Layout, secrets: Secrets, name: str) -> bool:
    """Whether this WSTA was flashed with no router, as a robot may be."""
    wsta = layout.wstas.get(name)
    record = layout.boards.get(wsta.board or "") if wsta else None
    if not (wsta and wsta.address and record):
        return False
    if record.site != secrets.site_id:  # its digest was made with another token
        return not wsta.address.startswith("http")
    return record.router == _digest(secrets, "", "")


def txpower_dbm(layout: Layout, chip: Chip, record: BoardRecord | None) -> float:
    """An AP's. It is the chip's safe one, unless the site has chosen another than the default.

    A board that already sends at more goes on so, as its survey would no longer hold.
    """
    wanted_dbm = layout.radio.txpower_dbm
    is_in_use = record is not None and record.txpower_dbm == wanted_dbm
    if chip.safe_txpower_dbm and wanted_dbm == RadioSettings().txpower_dbm and not is_in_use:
        return chip.safe_txpower_dbm
    return wanted_dbm


def ap_named(layout: Layout, spelling: str) -> str:
    """ "3" will do for AP3."""
    ours = _our_aps(layout)
    for key in (name_key(spelling), name_key(f"AP{spelling}")):
        if layout.ap_spellings.get(key) in ours:
            return layout.ap_spellings[key]
    name = f"AP{spelling}" if spelling.isdecimal() else spelling
    raise SiteError(
        f"{name} is not one of our APs ({listing(ours) or 'none yet'}). For a new one, put the "
        f"line `{json.dumps(name, ensure_ascii=False)} = {{}}` under [aps] in site.toml, "
        "and run this again."
    )


def slot_of(layout: Layout, chip: Chip, mac: str) -> Slot | None:
    """What the site knows this board as. `mac` is its station's."""
    for slot, recorded in _macs(layout).items():
        if recorded == mac:
            return slot
        # An AP with no record. An ESP8266's two addresses differ only in their first byte.
        if not recorded and chip == ESP8266 and (layout.aps[slot.name].bssid or "")[2:] == mac[2:]:
            return slot
    return None


def settings(slot: Slot, layout: Layout, secrets: Secrets) -> dict[str, Any]:
    """What a board that is flashed now gets, as its record says it."""
    common = {"firmware": firmware.version(slot.role)}
    if slot.role == "tag":
        return common
    common["site"] = secrets.site_id
    router = _digest(secrets, secrets.router_ssid or "", secrets.router_password)
    if slot.role == "receiver":
        return common | {"router": router, "push_token": _digest(secrets, secrets.push_token or "")}
    common["standard"] = layout.radio.standard
    if slot.role == "ap":
        return common | layout.radio.model_dump() | {"ap_key": _digest(secrets, secrets.ap_key)}
    return common | layout.network.model_dump() | {"name": slot.name, "router": router}


def recording(layout: Layout, mac: str, record: BoardRecord) -> Changes:
    """Also drops the records of boards that have been replaced."""
    bssids = {ap.bssid for ap in (*layout.aps.values(), *layout.retired_aps.values()) if ap.bssid}
    retired = {ap.receiver for ap in layout.retired_aps.values()}
    in_use = set(_macs(layout).values())
    replaced = [
        other
        for other, board in layout.boards.items()
        if other not in in_use and board.bssid not in bssids and receiver_id(other) not in retired
    ]
    return {"boards": dict.fromkeys(replaced) | {mac: record.model_dump()}}


def _macs(layout: Layout) -> dict[Slot, str | None]:
    """Every board that has been flashed. An AP with no record has no known MAC."""
    by_bssid = {board.bssid: mac for mac, board in layout.boards.items()}
    macs = {
        Slot("ap", name): by_bssid.get(ap.bssid)
        for name, ap in layout.aps.items()
        if ap.bssid and not ap.existing
    }
    macs |= {Slot("wsta", name): w.board for name, w in layout.wstas.items() if w.board}
    tags = {identity: name for name, identity in layout.tags.items()}
    for mac, board in layout.boards.items():
        if board.tag in tags:
            macs[Slot("tag", tags[board.tag])] = mac
        elif board.server and (name := layout.receiver_named(receiver_id(mac))):
            macs[Slot("receiver", name)] = mac
    return macs


def _reasons(record: BoardRecord | None, wanted: dict[str, Any]) -> list[str]:
    if record is None:
        return [NO_RECORD]
    if record.firmware is None:
        return ["its last update did not finish"]
    has = record.model_dump()
    differing = {key for key in wanted if has[key] != wanted[key]}
    if "site" in differing:  # the digests are made with the token, so they tell nothing more
        differing -= {"ap_key", "router", "push_token"}
    return [
        reason.format(has=has[key], wanted=wanted[key])
        for key, reason in _REASONS.items()
        if key in differing
    ]


def _digest(secrets: Secrets, *private: str) -> str:
    """Shows that a secret has changed. site.toml is shared, so it must not help to guess one."""
    message = f"record {json.dumps(private)}".encode()
    return hmac.new(secrets.token.encode(), message, "sha256").hexdigest()[:8]
