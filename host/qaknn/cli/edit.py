"""Correcting a site from the terminal. Each command is one step of the editor."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Context, Exit, Option, Typer

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.history import note_if_history_stays
from qaknn.cli.output import ask, note, working
from qaknn.core.errors import ChoiceNeeded, SiteError
from qaknn.core.names import floor_named, name_key, quoted

if TYPE_CHECKING:
    from qaknn.store.edits import Editor, ScanChoice

edit = Typer(cls=o.Group, no_args_is_help=True, rich_markup_mode=None)

NameArgument = Annotated[str, Argument(metavar="NAME")]
OnFloor = Annotated[str | None, Option("--floor", metavar="FLOOR", help="Choose this floor.")]
_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}  # so that -1,2 is a place and not an option
_SCAN_CHOICES: dict[bool | None, "ScanChoice"] = {True: "keep", False: "drop"}


@edit.callback()
def choose_site(context: Context, site: o.SitePath) -> None:
    """Rename, move or remove things, with the survey kept.

    `qaknn undo` takes each step back.

    Example: qaknn edit lab rename ap AP1 hall
    """
    context.obj = site


@edit.command(cls=o.PlainCommand, context_settings=_NEGATIVE_NUMBERS)
def rename(
    context: Context,
    kind: Literal["ap", "receiver", "rp", "zone", "floor"],
    old: str,
    new: str,
    floor: OnFloor = None,
) -> None:
    """Rename an AP, a receiver, an RP, a zone or a floor."""
    if kind != "zone":
        given.refuse("--floor", "is only for a zone")
    with _editing(context) as editor:
        if kind == "zone":
            editor.rename_zone(old, new, floor)
        elif kind == "floor":
            editor.rename_floor(old, new)
        else:
            editor.rename("rp" if kind == "rp" else "ap", old, new)


@edit.command(cls=o.PlainCommand, context_settings=_NEGATIVE_NUMBERS)
def move(
    context: Context,
    kind: Literal["ap", "receiver", "rp"],
    name: NameArgument,
    place: Annotated[str | None, Argument(metavar="X,Y")] = None,
    floor: Annotated[
        str | None, Option("--floor", metavar="FLOOR", help="Move it to this floor.")
    ] = None,
    room: Annotated[
        str | None, Option("--zone", metavar="NAME", help="Move it into this room.")
    ] = None,
    height: Annotated[float | None, Option(help="An AP's height in metres.")] = None,
    keep: Annotated[
        bool | None,
        Option(
            "--keep-scans/--survey-anew",
            help="Say whether the coordinates were wrong, or it has really moved.",
        ),
    ] = None,
) -> None:
    """Give an AP, a receiver or an RP another place."""
    from qaknn.core.layout_changes import find, zone_spelling

    if kind == "rp" and height is not None:
        raise BadParameter("only an AP has a height", param_hint="--height")
    x, y = o.pair(place, "X,Y") if place else (None, None)
    wanted = {"x": x, "y": y, "floor": floor_named(floor), "z": height}
    fields = {key: value for key, value in wanted.items() if value is not None}
    if not fields and not room:
        raise BadParameter("give X,Y, --floor or --zone")
    if kind == "rp" and keep is False and not fields:
        raise BadParameter("--survey-anew needs X,Y or --floor, as --zone does not move an RP")
    if room and kind == "ap":
        raise BadParameter("only a receiver or an RP stands in a zone", param_hint="--zone")
    with _editing(context) as editor:
        layout = editor.site.layout
        if room:
            fields["zone"] = zone_spelling(layout, room)
        if kind != "rp":
            names = layout.aps if kind == "ap" else layout.receivers
            name = find("AP" if kind == "ap" else kind, layout.ap_named(name), names)
            editor.place_ap(name, fields, redo=keep is False)
            return
        try:
            editor.change_rp(name, fields, _SCAN_CHOICES.get(keep))
        except ChoiceNeeded as question:
            keep = _choose(question, "--keep-scans", "--survey-anew")
            editor.change_rp(name, fields, _SCAN_CHOICES[keep])


@edit.command(cls=o.PlainCommand, context_settings=_NEGATIVE_NUMBERS)
def remove(
    context: Context,
    kind: Literal["rp", "zone", "floor", "wsta"],
    name: NameArgument,
    floor: OnFloor = None,
) -> None:
    """Remove an RP, a zone, a whole floor or a WSTA. Captures move to dropped/."""
    if kind != "zone":
        given.refuse("--floor", "is only for a zone")
    with _editing(context) as editor:
        if kind == "rp":
            editor.remove_rp(name)
        elif kind == "zone":
            editor.remove_zone(name, floor)
        elif kind == "floor":
            editor.remove_floor(name)
        else:
            editor.remove_wsta(name)
            note_if_history_stays(editor.site, name)
            if not editor.steps_made:
                note(f"Forgot {name}. It comes back if it pushes another scan.")
                raise Exit


@edit.command(cls=o.PlainCommand)
def interval(
    context: Context,
    wsta: str,
    seconds: Annotated[float, Argument(min=0, help="With 0 it never rests.")],
) -> None:
    """Let a WSTA rest between fixes, except during surveys."""
    with _editing(context) as editor:
        editor.set_interval(wsta, seconds or None)


@edit.command(cls=o.PlainCommand)
def drop(context: Context, kind: Literal["rp", "zone", "walk"], name: NameArgument) -> None:
    """Move the captures of an RP or a zone, or a walk, to dropped/. The layout stays."""
    with _editing(context) as editor:
        if kind == "rp":
            editor.drop_captures(name)
        elif kind == "zone":
            editor.drop_zone_captures(name)
        else:
            editor.drop_walk(name)


@edit.command(cls=o.PlainCommand)
def redo(
    context: Context,
    zone: Annotated[str | None, Option(metavar="NAME", help="Mark only this zone.")] = None,
    floor: OnFloor = None,
) -> None:
    """Mark the survey to be redone. Each capture counts until a new one replaces it."""
    given.needs("--floor", "--zone")
    with _editing(context) as editor:
        if zone is None:
            editor.redo_all()
        else:
            editor.redo_zone(zone, floor)


@edit.command(cls=o.PlainCommand)
def retire(context: Context, aps: Annotated[list[str], Argument(metavar="AP")]) -> None:
    """Stop using APs or receivers. Their readings stay in the captures."""
    with _editing(context) as editor:
        editor.retire_aps(aps)


@edit.command(cls=o.PlainCommand)
def restore(context: Context, ap: str) -> None:
    """Use a retired AP or receiver again."""
    with _editing(context) as editor:
        editor.restore_ap(ap)


@edit.command(cls=o.PlainCommand, context_settings=_NEGATIVE_NUMBERS)
def zone(
    context: Context,
    name: NameArgument,
    corners: Annotated[list[str] | None, Argument(metavar="X,Y")] = None,
    floor: OnFloor = None,
) -> None:
    """Add a zone by its name alone, draw one by its corners, or reshape one.

    Without --floor, a new zone is on every floor.
    """
    with _editing(context) as editor:
        polygon = [o.pair(corner, "X,Y") for corner in corners or []]
        outlines = editor.site.layout.outlines()
        floors = [outline.floor for known, outline in outlines if name_key(known) == name_key(name)]
        if polygon and floors and floor_named(floor) in (None, *floors):
            editor.reshape_zone(name, polygon, floor)
        else:
            editor.add_zone(name, polygon or None, floor)


@edit.command(cls=o.PlainCommand, context_settings=_NEGATIVE_NUMBERS)
def add_floor(context: Context, floor: str) -> None:
    """Add a floor.

    What has no floor yet goes on that of the APs, or else on floor 0, or on 1 if you add 0.
    """
    with _editing(context) as editor:
        editor.add_floor(floor)


@edit.command(cls=o.PlainCommand)
def resize(context: Context, size: Annotated[str, Argument(metavar="WxD")]) -> None:
    """Set the room's size in metres."""
    with _editing(context) as editor:
        editor.resize_room(*o.pair(size, "WxD"))


@edit.command(cls=o.PlainCommand)
def scale_plan(
    context: Context,
    factor: Annotated[
        float, Argument(min=0.001, help="A real length divided by that on the plan.")
    ],
    floor: OnFloor = None,
    carry: Annotated[
        bool | None, Option("--carry/--leave", help="Say whether what is on the plan moves too.")
    ] = None,
) -> None:
    """Rescale a floor's plan about the origin."""
    with _editing(context) as editor:
        plans = editor.site.layout.plans
        names = [name for name, plan in plans.items() if floor_named(floor) in (None, plan.floor)]
        if not names:
            raise SiteError("There is no floor plan there to scale. Add one in the page.")
        if len(names) > 1:
            raise SiteError(f"There are {len(names)} floor plans. Choose one with --floor.")
        old = plans[names[0]]
        lengths = {key: round(getattr(old, key) * factor, 3) for key in ("x", "y", "width_m")}
        plan = old.model_copy(update=lengths)
        try:
            editor.move_plan(names[0], plan, carry)
        except ChoiceNeeded as question:
            editor.move_plan(names[0], plan, _choose(question, "--carry", "--leave"))


@edit.command(cls=o.PlainCommand)
def strays(
    context: Context,
    keep: Annotated[
        bool | None,
        Option("--keep/--drop", help="Give them to the RP or zone of their name, or drop them."),
    ] = None,
) -> None:
    """Settle the captures that have no RP or zone, after site.toml was edited by hand."""
    if keep is None:
        raise BadParameter("give --keep or --drop")
    with _editing(context) as editor:
        editor.settle_strays(_SCAN_CHOICES[keep])


@contextmanager
def _editing(context: Context) -> Iterator["Editor"]:
    """Afterwards it says what was done."""
    with working("Editing"):
        from qaknn.store.edits import Editor
        from qaknn.store.site import Site

        site = Site(context.obj)
        editor = Editor(site)
        yield editor
        if editor.steps_made:
            note(f"Finished {editor.last_step()}. To take it back: qaknn undo {quoted(site.path)}")
        else:
            note("Nothing needed to change.")
        site.warn()


def _choose(question: ChoiceNeeded, first: str, second: str) -> bool:
    """Whether the user means the first of the question's two choices."""
    answer = ask(f"{question} Type 1 for the first, or 2 for the second:")
    if answer not in ("1", "2"):
        raise SiteError(f"Nothing was changed. Answer 1 or 2, or add {first} or {second}.")
    return answer == "1"
