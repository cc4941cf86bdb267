"""What a survey and a walk share: APs to listen for, and a WSTA that hears them."""

from typing import TYPE_CHECKING

from qaknn.cli.output import confirm, note
from qaknn.core.errors import SiteError
from qaknn.core.names import counted, listing, quoted
from qaknn.live.survey import silent_aps
from qaknn.sources.connection import remember
from qaknn.sources.source import LAPTOP, WifiScanner
from qaknn.store.site import Site

if TYPE_CHECKING:
    from qaknn.boards.self_test import NetworkScans


def prepare(site: Site, source: WifiScanner, prompt: bool, expects_all_aps: bool) -> None:
    is_laptop = source.address == LAPTOP
    if not site.layout.aps or (is_laptop and not site.layout.bssids):
        _adopt(site, source, prompt)
        if is_laptop:
            return  # it has just heard them, and its scans are slow
    note("Listening for the APs...")
    silent = silent_aps(site.layout, source)
    remember(site, source.name)
    note(f"{source.name}: {source.pace()}.")
    if source.pace().startswith("plain"):
        note(
            "Fast scans would be over ten times quicker. "
            f"Try them with: qaknn doctor {quoted(site.path)}"
        )
    if silent:
        note(f"Not heard: {listing(silent)}. Check the power, unless that is out of range here.")
        is_suspect = expects_all_aps or len(silent) == len(site.layout.aps)
        if prompt and is_suspect and not confirm("Survey anyway?"):
            raise SiteError("Nothing was surveyed. Run this again when the APs are up.")


def listen_for_aps(site: Site, source: WifiScanner) -> "NetworkScans":
    from qaknn.boards.adoption import candidates

    note("Listening for about half a minute.")
    return candidates(site, source)


def _adopt(site: Site, source: WifiScanner, prompt: bool) -> None:
    from qaknn.boards import adoption

    note("The site has no APs yet. The Wi-Fi networks that are already in the building will do.")
    question = "Stand near the middle of the site. Use the networks heard there?"
    if prompt and not confirm(question, enter_agrees=True):
        raise SiteError(
            "Nothing was surveyed. "
            f"Flash APs of your own with `qaknn flash {quoted(site.path)} ap 1`, "
            f"or use the building's with `qaknn adopt {quoted(site.path)}`."
        )
    while True:
        trial = listen_for_aps(site, source)
        try:
            chosen = adoption.adopt(site, trial)
            note(f"Added {counted(len(chosen), 'AP')}: {listing(chosen)}.")
        except SiteError as error:
            if not site.layout.bssids:
                raise
            note(str(error))
        if len(site.layout.bssids) < adoption.FEWEST_APS:
            note("That is few to tell places apart by. An ESP8266 as an AP of your own would help.")
        if not prompt or not confirm("Other floors may hear others. Listen from another spot too?"):
            return
