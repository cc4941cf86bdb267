"""Flashing in the terminal: plug in, confirm, label, next."""

import getpass
import os
import sys
from contextlib import closing
from dataclasses import dataclass, replace

from qaknn.boards import esptool, flashing, inventory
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
_TRY_AGAIN = "Run this again with --router SSID, or with --no-router for USB. That erases nothing."


@dataclass
class Flasher:
    site: Site
    port: str | None
    image: str | None
    erase: bool
    router: str | None  # "" for none, and None for the site's own
    yes: bool

    def flash_all(self) -> None:
        """New boards are named in order, and known ones are taken in any."""
        reasons = ((slot.name, why) for slot, why in self._outdated().items())
        for why, names in inventory.by_reasons(reasons).items():
            note(f"Out of date: {listing(names)} ({why}).")
        skipped: set[Slot] = set()
        has_succeeded = False  # with the last board
        while True:
            outdated = [slot for slot in self._outdated() if slot not in skipped]
            missing = [s for s in inventory.missing_boards(self.site.layout) if s not in skipped]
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
                    has_succeeded = True
                except (BoardError, LinkError) as error:
                    note(str(error))
                    has_succeeded = False
        self._say_what_is_next()

    def flash(self, slot: Slot) -> None:
        job, mac = self._detect()
        self._flash(job, slot, mac)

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
        return found

    def _ask_for_a_board(self, outdated: list[Slot], new: list[Slot]) -> str:
        due = [*outdated, *new]
        if self.site.layout.aps and all(slot.role == "wsta" for slot in due):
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
        if known and known not in self._outdated():
            raise BoardError(f"That board is {known.name}, and is up to date. Plug in another.")
        if not (known or missing):
            raise BoardError(
                "That board is not one of this site's. To have it replace one, run "
                f"`qaknn flash {quoted(self.site.path)} ap NAME`, or the same with `wsta`."
            )
        return known or missing[0]

    def _say_what_is_next(self) -> None:
        path = self.site.path
        left = [*self._outdated(), *inventory.missing_boards(self.site.layout)]
        if left:
            names = listing([slot.name for slot in left])
            note(f"Still to flash: {names}. Carry on with: qaknn flash {quoted(path)}")
        else:
            note(f"Every board is flashed and up to date. Next: qaknn live {quoted(path)}")
            note(f"To make its fixes better: qaknn survey {quoted(path)}")

    def _detect(self) -> tuple[Job, str]:
        port = self.port or the_board_port("--port (PORT= with make)")
        chip, mac = esptool.detect(port)
        return Job(self.site, port, self._confirm, self.image, self.erase, chip=chip), mac

    def _flash(self, job: Job, slot: Slot, mac: str) -> None:
        name = slot.name
        if slot.role == "ap":
            note(f"{name} is up as {flashing.flash_ap(job, name, mac)}. Label the board {name}.")
            return
        address = self._flash_until_joined(job, name, mac)
        if self.router:
            self.router = None  # it is the site's own now
        note(f"{name} is up at {address}. Label the board {name}.")
        with closing(self._reach(name, address, find_again(job.port))) as wsta:
            if wsta.health().get("can_mask"):
                note("Testing fast scans. Keep still for half a minute.")
            note(self_test(wsta, self.site.layout).explanation)

    def _flash_until_joined(self, job: Job, name: str, mac: str) -> str:
        ssid, password = self._choose_router(name)
        while True:
            try:
                return flashing.flash_wsta(job, name, mac, (ssid, password), self.port or ANY_PORT)
            except NotJoined as error:
                if self.yes or not isinstance(error, WrongPassword):
                    raise BoardError(f"{error} {_TRY_AGAIN}") from None
                note(str(error))
            password = _ask_password(f"Password of {ssid} (Enter gives up):")
            if not password:
                raise BoardError(f"{name} has not joined {ssid}. {_TRY_AGAIN}")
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

    def _choose_router(self, name: str) -> tuple[str, str]:
        """Its name and its password."""
        secrets = self.site.secrets()
        ssid = self.router
        if ssid is None and inventory.stays_off_the_router(self.site.layout, secrets, name):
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
