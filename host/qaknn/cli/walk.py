"""The survey on the move."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from qaknn.cli import options as o
from qaknn.cli.output import working
from qaknn.cli.signals import signals_as_ctrl_c
from qaknn.core.names import Floor, floor_named, name_key

if TYPE_CHECKING:
    from qaknn.core.layout import Layout


def walk(
    site: o.SitePath,
    more: Annotated[list[str] | None, Argument(metavar="", hidden=True)] = None,
    route: Annotated[
        list[str] | None,
        Option(
            metavar="CORNER ...",
            help="Each corner is X,Y or an RP's name. Default: a suggested route.",
        ),
    ] = None,
    floor: Annotated[str | None, Option(help="Walk on this floor.")] = None,
    wsta: o.WstaChoice = None,
) -> None:
    """Survey while walking a route. Press Enter at each corner.

    Example: qaknn walk lab --route 0.5,0.5 4.5,0.5 RP12 0.5,3.5
    """
    from qaknn.cli.views.walk import lead_walk
    from qaknn.core.routes import checked_route, suggested_route, walked_floor
    from qaknn.live.client import connect
    from qaknn.store.site import Site

    if more and len(route or ()) > 1:
        raise BadParameter("give it once, with all the corners after it", param_hint="--route")
    with working("Reading the survey"):
        opened = Site(site)
        opened.warn()
    layout = opened.layout
    words = [word for text in (*(route or ()), *(more or ())) for word in _words(layout, text)]
    chosen_floor = walked_floor(layout, _floor(layout, words, floor_named(floor)))
    if words:
        corners = checked_route(layout, [_corner(layout, word) for word in words])
    else:
        corners = suggested_route(layout, chosen_floor)
    with signals_as_ctrl_c(), connect(opened, wsta) as source:
        lead_walk(opened, source, corners, chosen_floor)


def _words(layout: "Layout", text: str) -> list[str]:
    """One argument may hold several corners, as "0,0 4,0" and RP1,RP4 do."""
    if name_key(text) in layout.rp_spellings:
        return [text]
    words = [word.strip() for word in text.split(",")]
    # RPs may be named by numbers, but two numbers are a position.
    is_position = len(words) == 2 and all(map(str.isdigit, words))
    are_rps = all(name_key(word) in layout.rp_spellings for word in words)
    return words if are_rps and not is_position else text.split()


def _corner(layout: "Layout", word: str) -> tuple[float, float]:
    if name := layout.rp_spellings.get(name_key(word)):
        return layout.rps[name].x, layout.rps[name].y
    try:
        return o.pair(word, "--route")
    except BadParameter:
        problem = f"{word!r} is neither an RP of the site nor a position such as 1.5,2"
        raise BadParameter(problem, param_hint="--route") from None


def _floor(layout: "Layout", words: list[str], given: Floor) -> Floor:
    """RPs among the corners say which it is."""
    names = filter(None, (layout.rp_spellings.get(name_key(word)) for word in words))
    floors = {given, *(layout.rps[name].floor for name in names)} - {None}
    if len(floors) > 1:
        raise BadParameter("a walk keeps to one floor: make one for each", param_hint="--route")
    return next(iter(floors), None)
