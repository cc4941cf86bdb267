"""What a survey and a walk share: APs to listen for, a WSTA that hears them, and the keys."""

import math
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qaknn.cli.output import ask_key, confirm, note
from qaknn.core.errors import SiteError
from qaknn.core.names import counted, listing, quoted
from qaknn.live.survey import silent_aps
from qaknn.sources.connection import remember
from qaknn.sources.source import LAPTOP, WifiScanner
from qaknn.store.site import Site

if TYPE_CHECKING:
    from qaknn.boards.self_test import NetworkScans

_DOUBLE_PRESS_S = 0.6
_NO_INPUT = "\0"  # which nobody can type


class Keyboard:
    """An Enter says "I am there", so one that was pressed early or twice must not count.

    A script's lines all arrive at once, and each is meant, unless their `moments_matter`.
    """

    def __init__(self, moments_matter: bool = False) -> None:
        self.has_ended = False  # there is no more input
        self._moments_matter = moments_matter
        self._answered_at = -math.inf

    def ask(self, question: str, words: Sequence[str]) -> str:
        _drop_typed_ahead()
        if self._moments_matter and math.isfinite(self._answered_at):
            self._answered_at = time.monotonic()  # a second Enter may have waited in a pipe
        is_guarded = self._moments_matter or sys.stdin.isatty()
        while True:
            answer = ask_key(question, words, unanswered=_NO_INPUT)
            is_soon = time.monotonic() - self._answered_at < _DOUBLE_PRESS_S
            self._answered_at = time.monotonic()
            self.has_ended = answer == _NO_INPUT
            if answer or not (is_soon and is_guarded):
                return "quit" if self.has_ended else answer
            note("Enter was pressed twice, and counts once.")


def _drop_typed_ahead() -> None:
    if not sys.stdin.isatty():
        return
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _agrees(question: str, enter_agrees: bool = False) -> bool:
    _drop_typed_ahead()
    return confirm(question, enter_agrees)


def prepare(site: Site, source: WifiScanner, prompt: bool, expects_all_aps: bool) -> None:
    is_laptop = source.address == LAPTOP
    is_tag = source.name in site.layout.tags
    if is_tag and not site.layout.receivers:
        raise SiteError("The site has no receivers yet. Start one, and it adds itself.")
    radios = "receivers" if is_tag else "APs"
    if not site.layout.aps_of(source.name) or (is_laptop and not site.layout.bssids):
        _adopt(site, source, prompt)
        if is_laptop:
            return  # it has just heard them, and its scans are slow
    note(f"Listening for the {radios}...")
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
        is_suspect = (expects_all_aps and not is_tag) or len(silent) == len(
            site.layout.aps_of(source.name)
        )
        if prompt and is_suspect and not _agrees("Survey anyway?"):
            raise SiteError(f"Nothing was surveyed. Run this again when the {radios} are up.")


def listen_for_aps(site: Site, source: WifiScanner) -> "NetworkScans":
    from qaknn.boards.adoption import candidates

    note("Listening for about half a minute.")
    return candidates(site, source)


def _adopt(site: Site, source: WifiScanner, prompt: bool) -> None:
    from qaknn.boards import adoption

    note("The site has no APs yet. The Wi-Fi networks that are already in the building will do.")
    question = "Stand near the middle of the site. Use the networks heard there?"
    if prompt and not _agrees(question, enter_agrees=True):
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
        if not prompt or not _agrees("Other floors may hear others. Listen from another spot too?"):
            return
