"""Flashing in the terminal: plug in, confirm, label, next."""

import getpass
import os
import sys
from contextlib import closing
from dataclasses import dataclass

from qaknn.boards import flashing, tools
from qaknn.boards.image import OFFICIAL_URL
from qaknn.boards.self_test import self_test
from qaknn.cli.output import ask, confirm, note
from qaknn.core.errors import BoardError, LinkError
from qaknn.sources.connection import connect
from qaknn.sources.wsta.board import Wsta
from qaknn.sources.wsta.ports import the_board_port
from qaknn.sources.wsta.usb_link import ANY_PORT
from qaknn.store.site import Site


@dataclass
class Bench:
    site: Site
    port: str | None
    image: str | None
    erase: bool
    router: str | None  # "" for none, and None for the site's own
    yes: bool

    def flash_missing(self) -> None:
        for role, name in flashing.missing_boards(self.site.layout):
            if role == "wsta" and self.site.layout.aps:
                note("Now put the APs in their places and power them, for the WSTA's self-test.")
            while True:
                answer = ask(f"Plug in the board for {name}. Enter starts, s skips, q quits:")
                if answer is None or answer.lower().startswith("q"):
                    note(f"Stopped before {name}. Carry on with: qaknn flash {self.site.path}")
                    return
                if answer.lower().startswith("s"):
                    break
                try:
                    self.flash(role, name, only_new=True)
                    break
                except (BoardError, LinkError) as error:
                    note(str(error))
        if not flashing.missing_boards(self.site.layout):
            note(f"Every board is flashed. Next: qaknn survey {self.site.path}")

    def flash(self, role: str, name: str, only_new: bool = False) -> None:
        port = self.port or the_board_port("--port (PORT= with make)")
        mac = tools.read_mac(port)
        known = flashing.name_of_board(self.site.layout, mac)
        if only_new and known and known[1] != name:
            raise BoardError(f"That board is {known[1]}. Unplug it, and plug in a new one.")
        job = flashing.Job(self.site, port, self._confirm, self.image or OFFICIAL_URL, self.erase)
        if role == "ap":
            note(f"{name} is up as {flashing.flash_ap(job, name, mac)}. Label the board {name}.")
            return
        self._choose_router()
        address = flashing.flash_wsta(job, name, mac, self.port or ANY_PORT)
        if address is None:
            raise BoardError(
                f"{name} is flashed but did not join the router, which must be 2.4 GHz with a "
                "plain password. Run this again with --router SSID, or with --no-router for USB."
            )
        note(f"{name} is up at {address}. Label the board {name}.")
        with closing(self._reach(name, address, port)) as wsta:
            note("Testing fast scans. Keep still for half a minute.")
            note(self_test(wsta, self.site.layout).explanation)

    def _reach(self, name: str, address: str, port: str) -> Wsta:
        if address.startswith("http"):
            try:
                return connect(self.site, address)
            except LinkError:
                note(f"This laptop cannot reach {name}. Join its network, or use --wsta usb.")
        return connect(self.site, port)

    def _confirm(self, question: str) -> bool:
        if self.yes:
            note(f"{question} yes")
        return self.yes or confirm(question)

    def _choose_router(self) -> None:
        secrets = self.site.secrets()
        ssid = self.router
        if ssid is None and secrets.router_ssid is not None:
            return
        if ssid is None:
            question = "Name of the 2.4 GHz network for the WSTA to join (Enter for USB only):"
            ssid = None if self.yes else ask(question)
        if ssid is None:
            raise BoardError("Say which network the WSTA joins: --router SSID, or --no-router.")
        password = os.environ.get("QAKNN_ROUTER_PASSWORD") if ssid else ""
        if password is None and self.yes:
            raise BoardError("Put the router's password in the variable QAKNN_ROUTER_PASSWORD.")
        if password is None:
            question = f"Password of {ssid}:"
            password = getpass.getpass(f"{question} ") if sys.stdin.isatty() else ask(question)
        chosen = {"router_ssid": ssid, "router_password": password or ""}
        self.site.save_secrets(secrets.model_copy(update=chosen))
