"""Flashing in the terminal: plug in, confirm, label, next."""

import getpass
import os
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

from qaknn.boards import bluetooth, esptool, flashing, inventory
from qaknn.boards.addresses import SERVE_PORT, usual_server
from qaknn.boards.flashing import Job, NotJoined, WrongPassword
from qaknn.boards.inventory import Slot
from qaknn.boards.self_test import self_test
from qaknn.cli.output import ask, ask_key, confirm, note
from qaknn.core.errors import BoardError, LinkError
from qaknn.core.names import listing, quoted
from qaknn.live.client import connect_board
from qaknn.sources.wsta.board import Board
from qaknn.sources.wsta.ports import find_again, the_board_port
from qaknn.sources.wsta.usb_link import ANY_PORT
from qaknn.store.site import Site

_PASSWORD_VARIABLE = "QAKNN_ROUTER_PASSWORD"
_NO_INPUT = "\n"  # which nobody can give as an answer
_TRY_AGAIN = {
    "wsta": "Run this again with --router SSID, or with --no-router for USB. That erases nothing.",
    "receiver": "Run this again with --router SSID. That erases nothing.",
}
_OF_THE_SERVER = {  # by what a receiver says of it
    "ok": "The server takes its readings.",
    "no-answer": "No server answers there yet. If one is running, check --share and its firewall.",
    "wrong-token": "The server there refuses its token, so it serves another site.",
    "wrong-name": "The server there does not know that name. Give --server its IP address.",
    "wrong-answer": "What answers there is not this version of qaknn. Check --server.",
}


@dataclass
class Flasher:
    site: Site
    port: str | None
    image: str | None
    erase: bool
    router: str | None  # "" for none, and None for the site's own
    yes: bool
    server: str | None = None  # as HOST:PORT, or None for the usual one
    zone: str | None = None

    def flash_all(self) -> int:
        """New boards are named in order, and known ones are taken in any. Returns how many."""
        if self.site.shares_aps():
            note(f"The APs are shared, and need nothing from you. {flashing.IF_THEY_ARE_YOURS}")
        reasons = ((slot.name, why) for slot, why in self._outdated().items())
        for why, names in inventory.by_reasons(reasons).items():
            note(f"Out of date: {listing(names)} ({why}).")
        skipped: set[Slot] = set()
        flashed = 0
        has_succeeded = False  # with the last board
        while True:
            outdated = [slot for slot in self._outdated() if slot not in skipped]
            missing = [s for s in inventory.missing_boards(self.site) if s not in skipped]
            if not (outdated or missing):
                break
            answer = self._ask_for_a_board(outdated, missing[:1])
            if answer == _NO_INPUT and not has_succeeded:
                raise self._left_undone([*outdated, *missing])
            if answer in ("quit", _NO_INPUT):
                break
            if answer == "skip":
                skipped.update(missing[:1] or outdated)
            elif answer == "":
                try:
                    job, mac = self._detect()
                    self._flash(job, self._slot_for(job, mac, missing), mac)
                    flashed += 1
                    has_succeeded = True
                except (BoardError, LinkError) as error:
                    note(str(error))
                    has_succeeded = False
        self._say_what_is_next()
        return flashed

    def flash(self, slot: Slot) -> None:
        job, mac = self._detect()
        self._flash(job, slot, mac)

    def flash_bluetooth(self, role: str, name: str | None) -> None:
        """With no name, a board that has this role already keeps its own."""
        layout = self.site.layout
        slot = bluetooth.slot_named(layout, role, name) if name else None
        job, mac = self._detect()
        bluetooth.require_bluetooth(job.chip, role)
        known = inventory.slot_of(layout, job.chip, mac)
        if not slot and known and known.role == role:
            slot = known
        is_new = not slot or slot.name not in layout.aps
        if role == "receiver" and is_new and not (self.zone or self.yes or layout.has_a_map):
            self.zone = ask("Which room will it stand in? (Enter leaves that for later):")
        self._flash(job, slot or bluetooth.new_slot(layout, role, self.zone), mac)

    def _left_undone(self, due: list[Slot]) -> BoardError:
        """Even with --yes, only a person can say that the right board is plugged in."""
        role, name = due[0]
        return BoardError(
            f"The input has ended, with {listing([slot.name for slot in due])} still to flash. "
            "A script must say which board is plugged in: "
            f"qaknn flash {quoted(self.site.path)} {role} {quoted(name)} --yes"
        )

    def _outdated(self) -> dict[Slot, list[str]]:
        found = inventory.outdated_boards(self.site)
        is_new = self.router != self.site.secrets().router_ssid
        for name, wsta in self.site.layout.wstas.items():
            has_joined = (wsta.address or "").startswith("http")
            changes = (is_new or not has_joined) if self.router else has_joined
            if wsta.board and self.router is not None and changes:
                found.setdefault(Slot("wsta", name), ["it is to change its router"])
        for mac, board in self.site.layout.boards.items():
            name = self.site.layout.receiver_named(inventory.receiver_id(mac)) or ""
            if name and self.router and is_new:
                found.setdefault(Slot("receiver", name), ["it is to change its router"])
            if name and self.server not in (None, board.server):
                found.setdefault(Slot("receiver", name), ["it is to change its server"])
        others = inventory.boards_of_others(self.site)
        return {slot: why for slot, why in found.items() if slot not in others}

    def _ask_for_a_board(self, outdated: list[Slot], new: list[Slot]) -> str:
        due = [*outdated, *new]
        has_own_aps = self.site.layout.aps and not self.site.shares_aps()
        if has_own_aps and all(slot.role == "wsta" for slot in due):
            note("Now put the APs in their places and power them, for the WSTA's self-test.")
        choices = []
        if outdated:
            any_of = "any of " * (len(outdated) > 1)
            choices.append(f"{any_of}{listing([slot.name for slot in outdated])} to update it")
        choices += [f"{'a new' if outdated else 'the'} board for {slot.name}" for slot in new]
        question = f"Plug in {', or '.join(choices)}. Enter starts, s skips, q quits:"
        return ask_key(question, ["skip"], unanswered=_NO_INPUT)

    def _slot_for(self, job: Job, mac: str, missing: list[Slot]) -> Slot:
        known = inventory.slot_of(self.site.layout, job.chip, mac)
        if known and known not in {*self._outdated(), *inventory.boards_of_others(self.site)}:
            raise BoardError(f"That board is {known.name}, and is up to date. Plug in another.")
        if not (known or missing):
            raise BoardError(
                "That board is not one of this site's. To have it replace one, run "
                f"`qaknn flash {quoted(self.site.path)} ap NAME`, or the same with `wsta`. "
                "With `receiver` or `tag` it joins the site as one of those."
            )
        return known or missing[0]

    def _say_what_is_next(self) -> None:
        path = self.site.path
        left = [*self._outdated(), *inventory.missing_boards(self.site)]
        if left:
            names = listing([slot.name for slot in left])
            note(f"Still to flash: {names}. Carry on with: qaknn flash {quoted(path)}")
        elif inventory.is_for_tags_only(self.site.layout):
            note(f"Every board is up to date. Next: qaknn serve {quoted(path)} --share")
            note(f"To add one: qaknn flash {quoted(path)} receiver, or the same with tag")
        else:
            note(f"Every board is flashed and up to date. Next: qaknn live {quoted(path)}")
            note(f"To make its fixes better: qaknn survey {quoted(path)}")

    def _detect(self) -> tuple[Job, str]:
        port = self.port or the_board_port("--port (PORT= with make)")
        chip, mac = esptool.detect(port)
        return Job(self.site, port, self._confirm, self.image, self.erase, chip=chip), mac

    def _flash(self, job: Job, slot: Slot, mac: str) -> None:
        name = slot.name
        if slot.role == "wsta":
            self._flash_wsta(job, slot, mac)
        elif slot.role == "receiver":
            self._flash_receiver(job, slot, mac)
        else:
            flash = flashing.flash_ap if slot.role == "ap" else bluetooth.flash_tag
            note(f"{name} is up as {flash(job, name, mac)}. Label the board {name}.")

    def _flash_receiver(self, job: Job, slot: Slot, mac: str) -> None:
        name = slot.name
        server = self.server or usual_server(self.site.layout, mac)
        note(f"{name} will report to {server}. For another address, give --server HOST[:PORT].")

        def flash(job: Job, router: tuple[str, str]) -> str:
            if not router[0]:
                raise BoardError("A receiver needs a router. Name one with --router SSID.")
            return bluetooth.flash_receiver(job, name, mac, router, server, self.zone)

        state = self._flash_until_joined(job, slot, flash)
        note(f"{name} is up. Label the board {name}. {_OF_THE_SERVER[state]}")
        host, _, port = server.partition(":")
        options = "--share" if int(port) == SERVE_PORT else f"--share --port {port}"
        note(f"It needs this to run on {host}: qaknn serve {quoted(self.site.path)} {options}")

    def _flash_wsta(self, job: Job, slot: Slot, mac: str) -> None:
        name = slot.name

        def flash(job: Job, router: tuple[str, str]) -> str:
            return flashing.flash_wsta(job, name, mac, router, self.port or ANY_PORT)

        address = self._flash_until_joined(job, slot, flash)
        label = "with your own name" if self.site.shares_aps() else name  # as all may be "wsta"
        note(f"{name} is up at {address}. Label the board {label}.")
        with closing(self._reach(name, address, find_again(job.port))) as wsta:
            if wsta.health().get("can_mask"):
                note("Testing fast scans. Keep still for half a minute.")
            note(self_test(wsta, self.site.layout).explanation)

    def _flash_until_joined(
        self, job: Job, slot: Slot, flash: Callable[[Job, tuple[str, str]], str]
    ) -> str:
        ssid, password = self._choose_router(slot)
        while True:
            try:
                result = flash(job, (ssid, password))
                if self.router:
                    self.router = None  # it is the site's own now
                return result
            except NotJoined as error:
                if self.yes or not isinstance(error, WrongPassword):
                    raise BoardError(f"{error} {_TRY_AGAIN[slot.role]}") from None
                note(str(error))
            password = _ask_password(f"Password of {ssid} (Enter gives up):")
            if not password:
                raise BoardError(f"{slot.name} has not joined {ssid}. {_TRY_AGAIN[slot.role]}")
            job = replace(job, erase=False)

    def _reach(self, name: str, address: str, port: str) -> Board:
        if address.startswith("http"):
            try:
                return connect_board(self.site, address, "be tested")
            except LinkError:
                note(f"This laptop cannot reach {name}. Join its network, or use --wsta usb.")
        return connect_board(self.site, port, "be tested")

    def _confirm(self, question: str) -> bool:
        if self.yes:
            note(f"{question} yes")
        return self.yes or confirm(question)

    def _choose_router(self, slot: Slot) -> tuple[str, str]:
        """Its name and its password."""
        secrets = self.site.secrets()
        ssid = self.router
        if ssid is None and secrets.router_ssid and slot.role == "receiver":
            return secrets.router_ssid, secrets.router_password
        if ssid is None and slot.role == "receiver":
            ssid = "" if self.yes else ask("Name of the 2.4 GHz network for it to join:") or ""
        is_apart = inventory.stays_off_the_router(self.site.layout, secrets, slot.name)
        if ssid is None and is_apart and slot not in inventory.boards_of_others(self.site):
            return "", ""
        if ssid is None and secrets.router_ssid is not None:
            return secrets.router_ssid, secrets.router_password
        if ssid is None:
            question = "Name of the 2.4 GHz network for the WSTA to join (Enter for USB only):"
            ssid = None if self.yes else ask(question)
        if ssid is None:
            raise BoardError("Say which network the WSTA joins: --router SSID, or --no-router.")
        password = os.environ.get(_PASSWORD_VARIABLE) if ssid else ""
        if password is None and self.yes and ssid == secrets.router_ssid:
            return ssid, secrets.router_password
        if password is None and self.yes:
            raise BoardError(f"Put the router's password in the variable {_PASSWORD_VARIABLE}.")
        return ssid, _ask_password(f"Password of {ssid}:") if password is None else password


def _ask_password(question: str) -> str:
    return (getpass.getpass(f"{question} ") if sys.stdin.isatty() else ask(question)) or ""
