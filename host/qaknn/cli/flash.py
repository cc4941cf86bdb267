"""Flashing boards."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, BadParameter, Option

from qaknn.cli import options as o
from qaknn.cli.signals import signals_as_ctrl_c


class Role(StrEnum):
    ap = "ap"
    wsta = "wsta"


@signals_as_ctrl_c()  # or the board's secrets would stay in a temporary file
def flash(
    site: o.SitePath,
    role: Annotated[Role | None, Argument(help="Default: all missing or out of date.")] = None,
    name: Annotated[str | None, Argument(help="An AP's number or name, or a WSTA's name.")] = None,
    port: Annotated[str | None, Option(help="The serial port. Default: the one board.")] = None,
    image: Annotated[str | None, Option(help="A file or URL. Default: the official image.")] = None,
    erase: Annotated[bool, Option("--erase", help="Erase, even where an update would do.")] = False,
    router: Annotated[str | None, Option(metavar="SSID", help="The network to join.")] = None,
    no_router: Annotated[bool, Option("--no-router", help="Use the WSTA over USB only.")] = False,
    yes: o.Yes = False,
) -> None:
    """Flash an ESP8266 or ESP32 as an AP or a WSTA, or update one. Asks before it erases.

    Example: qaknn flash lab ap 3
    """
    from qaknn.boards.inventory import Slot, ap_named
    from qaknn.cli.views.flashing import Flasher
    from qaknn.sources.connection import board_wstas
    from qaknn.store.site import Site

    if router and no_router:
        raise BadParameter("give --router or --no-router, not both")
    opened = Site(site)
    flasher = Flasher(opened, port, image, erase, "" if no_router else router, yes)
    if role is None:
        flasher.flash_all()
    elif role is Role.wsta:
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
