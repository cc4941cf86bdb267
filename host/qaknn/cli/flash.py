"""Flashing boards."""

from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.signals import signals_as_ctrl_c

Role = Literal["ap", "wsta", "receiver", "tag"]


@signals_as_ctrl_c()  # or the board's secrets would stay in a temporary file
def flash(
    site: o.SitePath,
    role: Annotated[
        Role | None,
        Argument(
            help="Default: every board that is missing or out of date.",
        ),
    ] = None,
    name: Annotated[str | None, Argument(help="The board's name, or an AP's number.")] = None,
    port: Annotated[
        str | None, Option(help="The serial port. Default: that of the only board.")
    ] = None,
    image: Annotated[
        str | None,
        Option(
            metavar="FILE|URL", help="Write this MicroPython image instead of the official one."
        ),
    ] = None,
    erase: Annotated[
        bool, Option("--erase", help="Erase the board, even where an update would do.")
    ] = False,
    router: Annotated[str | None, Option(metavar="SSID", help="Join this Wi-Fi network.")] = None,
    no_router: Annotated[bool, Option("--no-router", help="Use the WSTA over USB only.")] = False,
    zone: Annotated[str | None, Option(help="The room that a receiver stands in.")] = None,
    server: Annotated[
        str | None,
        Option(
            metavar="HOST[:PORT]", help="Where receivers report, which at first is this computer."
        ),
    ] = None,
    yes: o.Yes = False,
) -> None:
    """Flash a board as an AP, a WSTA, a receiver or a tag, or update one.

    It asks before it erases. A Bluetooth receiver or tag must be an ESP32.

    Example: qaknn flash lab ap 3
    """
    from qaknn.boards.addresses import server_address
    from qaknn.boards.inventory import Slot, ap_named
    from qaknn.cli.views.flashing import Flasher
    from qaknn.sources.connection import board_wstas
    from qaknn.store.site import Site

    given.excludes("--router", "--no-router")
    if role != "receiver":
        given.refuse("--zone", "is for a receiver")
    if role not in (None, "receiver"):
        given.refuse("--server", "is for receivers")
    if role in ("ap", "tag"):
        given.refuse("--router --no-router", "is for a WSTA or a receiver")
    opened = Site(site)
    server = server_address(server) if server else None
    flasher = Flasher(opened, port, image, erase, "" if no_router else router, yes, server, zone)
    if role is None:
        if not opened.layout.receivers:
            given.note_unused("--server", "the site has no receivers")
        if not flasher.flash_all():
            given.note_unused("--erase --image", "no board was flashed. Name the board to flash")
    elif role in ("receiver", "tag"):
        flasher.flash_bluetooth(role, name)
    elif role == "wsta":
        known = {each.casefold(): each for each in opened.layout.wstas}
        boards = board_wstas(opened.layout)
        wanted = name or next(iter(boards), "wsta")
        wanted = known.get(wanted.casefold(), wanted)
        if wanted in opened.layout.wstas and wanted not in boards:
            raise BadParameter(f"{wanted} is not a board: give the board another name")
        flasher.flash(Slot("wsta", wanted))
    elif name:
        flasher.flash(Slot("ap", ap_named(opened.layout, name)))
    else:
        raise BadParameter("say which AP, as in `qaknn flash SITE ap 3` or `make flash-ap N=3`")
