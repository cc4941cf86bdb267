"""Making an ESP32 a Bluetooth receiver or an iBeacon tag of the site."""

import hmac
import logging
from uuid import UUID

from qaknn.boards import firmware, flashing, inventory, repl
from qaknn.boards.chips import Chip
from qaknn.boards.flashing import Job
from qaknn.boards.inventory import Slot
from qaknn.core.errors import BoardError
from qaknn.core.layout import Layout
from qaknn.core.layout_changes import free_name, unused_name, zone_spelling
from qaknn.core.names import listing, name_key
from qaknn.store.edits import Editor
from qaknn.store.layout_file import edited
from qaknn.store.secrets import Secrets
from qaknn.store.tokens import stored_tokens

log = logging.getLogger(__name__)

_JOIN_S = 45.0  # the board gives its verdict after three tries
_VERDICT = r"qaknn receiver: (router|server) ([a-z-]+)\s"


def require_bluetooth(chip: Chip, role: str) -> None:
    if not chip.has_bluetooth:
        raise BoardError(
            f"An {chip.label} has no Bluetooth, so it cannot be a {role}. Nothing was erased. "
            "Use an ESP32, or an ESP32-C3, S3 or C6."
        )


def slot_named(layout: Layout, role: str, spelling: str) -> Slot:
    """A receiver may take the name and the place of an AP that has never had a board."""
    if role == "tag":
        known = {name_key(name): name for name in layout.tags}.get(name_key(spelling))
        return Slot(role, known or unused_name(spelling, layout.wstas))
    ap = layout.aps.get(name := layout.ap_named(spelling))
    if ap and (ap.receiver or not (ap.bssid or ap.id or ap.existing)):
        return Slot(role, name)
    return Slot(role, unused_name(name, layout.aps))


def new_slot(layout: Layout, role: str, zone: str | None) -> Slot:
    """For a board that was given no name. A receiver is called after its room."""
    taken = [*layout.aps, *layout.retired_aps, *layout.wstas]
    if zone and name_key(zone) not in map(name_key, taken):
        return Slot(role, zone_spelling(layout, zone))
    return Slot(role, free_name(role, taken))


def flash_receiver(
    job: Job, name: str, mac: str, router: tuple[str, str], server: str, zone: str | None = None
) -> str:
    """Returns what the board says of the server, such as "ok" or "no-answer". Raises NotJoined."""
    slot = Slot("receiver", name)
    require_bluetooth(job.chip, slot.role)
    layout = job.site.layout
    entry = {"receiver": inventory.receiver_id(mac), "average_s": None}
    if zone:
        entry["zone"] = _known_zone(layout, zone)
    _check_receiver(job, name, entry)
    stored_tokens(job.site)  # an old site has no push token yet
    secrets = job.site.secrets().with_router(*router)
    config = firmware.receiver_config(inventory.receiver_id(mac), server, secrets)
    replacing = "It replaces that receiver; the survey is kept. " * (name in layout.receivers)
    flashing.install(job, slot, mac, config, replacing)
    holds = inventory.settings(slot, layout, secrets) | {"server": server}
    # Before it starts, or a running server would add it under its id.
    flashing.record(job, mac, holds | {"router": None}, {"aps": {name: entry}})
    log.warning("Joining %s, for up to %d seconds.", secrets.router_ssid, _JOIN_S)
    subject, state = repl.restart(job.port, _VERDICT, job.patience_s + _JOIN_S).groups()
    if subject == "router":
        raise flashing.not_joined(state, name, router[0], "n")
    flashing.keep_router(job.site, *router)
    flashing.record(job, mac, holds, {})
    return state


def _known_zone(layout: Layout, spelling: str) -> str:
    zone = zone_spelling(layout, spelling)
    if layout.has_a_map and zone not in layout.zone_names():
        raise BoardError(
            f"The site's map has no zone named {zone} ({listing(layout.zone_names()) or 'none yet'}"
            "). Nothing was erased. Leave out --zone, and place the receiver in the page."
        )
    return zone


def _check_receiver(job: Job, name: str, entry: dict[str, str | None]) -> None:
    """That the site will take it, once the board has left the place that it has."""
    former = job.site.layout.receiver_named(entry["receiver"] or "")
    leaving = {former: None} if former else {}
    job.site.check(edited(job.site.layout_text(), {"aps": leaving | {name: entry}}))


def flash_tag(job: Job, name: str, mac: str) -> str:
    """Returns the tag's identity, once the board has said that it sends it."""
    slot = Slot("tag", name)
    require_bluetooth(job.chip, slot.role)
    layout = job.site.layout
    secrets = job.site.secrets()
    former = inventory.slot_of(layout, job.chip, mac)
    its_own = layout.tags[former.name] if former and former.role == "tag" else None
    identity = its_own or _free_identity(layout, secrets, name, mac)
    leaving = {former.name: None} if former and its_own else {}
    job.site.check(edited(job.site.layout_text(), {"wstas": leaving | {name: {"tag": identity}}}))
    replacing = "It replaces that tag's beacon. " * (name in layout.tags)
    flashing.install(job, slot, mac, firmware.tag_config(identity), replacing)
    repl.restart(job.port, "qaknn tag ready", job.patience_s)
    Editor(job.site).name_tag(name, identity)
    flashing.record(job, mac, inventory.settings(slot, layout, secrets) | {"tag": identity}, {})
    return identity


def _free_identity(layout: Layout, secrets: Secrets, name: str, mac: str) -> str:
    """Its numbers come from the board, so a tag that was removed and still sends is not mistaken
    for it. Everybody hears the UUID, from which the token does not follow.
    """
    digest = hmac.digest(secrets.token.encode(), b"tag uuid", "sha256")
    uuid = UUID(bytes=digest[:16], version=4)
    major, minor = divmod(int(mac.replace(":", "")[-8:], 16), 2**16)
    taken = {identity for tag, identity in layout.tags.items() if tag != name}
    while (identity := f"ibeacon:{uuid}-{major}-{minor}") in taken:
        minor = (minor + 1) % 2**16
    return identity
