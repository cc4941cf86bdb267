"""Making a site, and moving data in and out of it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import note, working
from qaknn.core.names import counted, quoted

_MOST_APS_LISTED = 24  # site.toml has them all


def init(
    site: o.SitePath,
    room: Annotated[
        str | None, Option(metavar="WxD", help="The room's size in metres. Default: 3.5x3.56.")
    ] = None,
    grid: Annotated[
        str | None, Option(metavar="NxM", help="RPs across and deep. Default: 4x4.")
    ] = None,
    aps: Annotated[
        int | None, Option(min=0, help="How many of our APs. Default: 8, or none with --zones.")
    ] = None,
    zones: Annotated[
        str | None, Option(metavar="NAME,NAME", help="Rooms by name, which need no coordinates.")
    ] = None,
    channel: Annotated[
        int | None,
        Option(min=1, max=13, help="Our APs' Wi-Fi channel. An ESP32 stops at 11. Default: 4."),
    ] = None,
) -> None:
    """Make a site. The default is the QA-kNN paper's room.

    Example: qaknn init lab --room 6x4.5 --grid 5x4 --aps 6

    Example: qaknn init home --zones kitchen,hall,study
    """
    from qaknn.boards.chips import CHIPS
    from qaknn.cli.views.room_map import room_map
    from qaknn.cli.views.terminal import notes
    from qaknn.core import templates
    from qaknn.store.site import Site

    has_room = bool(room or grid or zones is None)
    changes = dict(templates.named_zones(o.names(zones) or [], aps or 0))
    if has_room:
        changes |= templates.room(
            o.pair(room, "--room") if room else templates.PAPER_SIZE_M,
            o.grid_size(grid) if grid else templates.PAPER_GRID,
            templates.PAPER_APS if aps is None else aps,
        )
    if channel:
        changes["radio"] = {"channel": channel}
    with working("Making the site"):
        made = Site.create(site, changes)
        layout = made.layout
    counts = [counted(len(layout.aps), "AP")]
    counts += [counted(len(layout.rps), "RP")] if has_room else []
    counts += [counted(len(layout.zones), "zone")] if layout.zones else []
    if has_room:
        notes().print(room_map(layout, number_aps=True))
        for name, ap in list(layout.aps.items())[:_MOST_APS_LISTED]:
            note(f"{name} at x {ap.x:g} m, y {ap.y:g} m, {ap.z:g} m high")
    note(f"Made {made.layout_path}: {', '.join(counts)}.")
    if layout.radio.channel > CHIPS["esp32"].last_channel:
        note(f"Only an ESP8266 can be an AP on channel {channel}, and not every country allows it.")
    if has_room and layout.aps:
        note(f"Put the APs where it says, or edit it to match. Next: qaknn flash {quoted(site)}")
    elif layout.aps:
        note(
            "Spread the APs over the rooms. "
            f"Next: qaknn flash {quoted(site)}, and qaknn survey {quoted(site)}"
        )
    else:
        note(f"Next, with this computer's own Wi-Fi: qaknn survey {quoted(site)} --wsta laptop")
        note(f"Or with a board: qaknn flash {quoted(site)}, and qaknn survey {quoted(site)}")
        note(f"Or with Bluetooth receivers: qaknn serve {quoted(site)} --mqtt mqtt://BROKER")


def import_(
    site: o.SitePath,
    survey: Annotated[
        Path | None,
        Argument(
            metavar="SURVEY.csv",
            help="It has a column for each AP, or time,receiver,rssi. The columns point,x,y or "
            "x,y,time or zone say where each scan was taken. FIND3's .jsons dumps are read too.",
        ),
    ] = None,
    aps: Annotated[
        Path | None, Option(metavar="APS.csv", help="The APs' positions, as ap,x,y,z.")
    ] = None,
    receivers: Annotated[
        Path | None,
        Option(
            metavar="RECEIVERS.csv",
            help="Add receivers, with the column receiver and any of x,y,z,floor,zone,average_s.",
        ),
    ] = None,
    tags: Annotated[
        Path | None, Option(metavar="TAGS.csv", help="Add tags, as tag,identity.")
    ] = None,
    tag: Annotated[
        list[str] | None, Option(metavar="NAME", help="The tag that was carried on the survey.")
    ] = None,
    points: Annotated[
        Path | None, Option(metavar="POINTS.csv", help="The points' positions, as point,x,y.")
    ] = None,
    poses: Annotated[
        Path | None,
        Option(
            metavar="POSES.csv",
            help="Place the scans by time,x,y, a ROS bag, an echoed topic or a TUM file.",
        ),
    ] = None,
    topic: o.Topic = None,
    clock_offset: Annotated[
        float, Option(metavar="SECONDS", help="Add this to the times of the poses.")
    ] = 0.0,
    map_file: Annotated[
        Path | None, Option("--map", metavar="MAP.yaml", help="Use this ROS map as the floor plan.")
    ] = None,
    floor: Annotated[
        str | None, Option(help="The floor of the map, and of a walk that names none.")
    ] = None,
    prefix: Annotated[
        str, Option(help="Put this before each point's, walk's or zone's name.")
    ] = "",
    test: Annotated[
        bool, Option("--test", help="Keep these as test points for `evaluate`.")
    ] = False,
    sheet: o.Sheet = None,
    ignore: o.Ignore = None,
    unsigned: o.Unsigned = False,
    not_heard: o.NotHeard = None,
    unit: o.Unit = None,
    columns: o.Columns = None,
) -> None:
    """Add surveyed scans from a CSV, xlsx or FIND3 file, creating SITE if needed.

    Example: qaknn import lab survey.csv --aps aps.csv

    Example: qaknn import lab log.csv --column radio=ap --column t=time:ms

    Example: qaknn import home --receivers receivers.csv

    Example: qaknn import lab recording.csv --poses poses.csv
    """
    from qaknn.core.names import listing
    from qaknn.store.transfers import import_survey

    if survey is None:
        given.refuse("--prefix --test --tag --sheet --unsigned --not-heard", "needs SURVEY.csv")
        given.needs("--column --ignore", "--receivers --tags")
        given.needs("--unit", "--receivers")
        given.needs("--floor", "--map")
    how = o.read_options(sheet, ignore, unsigned, not_heard, unit, columns, topic, tag)
    with working(f"Importing {survey.name}" if survey else "Importing"):
        done = import_survey(
            site,
            survey,
            aps,
            points,
            how,
            prefix=prefix,
            test=test,
            poses=poses,
            clock_offset_s=clock_offset,
            receivers=receivers,
            tags=tags,
            map_file=map_file,
            floor=floor,
        )
    layout = done.site.layout
    if receivers or tags:
        radios = (
            f"{counted(len(layout.receivers), 'receiver')} and {counted(len(layout.tags), 'tag')}"
        )
        note(f"{site} has {radios}.")
    if plan := done.plan:
        on_floor = "" if plan.floor is None else f" of floor {plan.floor}"
        note(
            f"The map is the plan{on_floor}: {plan.width_m:.4g} m wide, with its lower left corner "
            f"at x {plan.x:.2f} m, y {plan.y:.2f} m. To see it: qaknn serve {quoted(site)}"
        )
    if done.replaced_a_plan:
        note(
            "It replaces another plan, and what was placed on that keeps its coordinates. "
            f"To go back: qaknn undo {quoted(site)}"
        )
    if survey is None:
        return
    if done.repeated_scans and not done.scans:
        note(f"Nothing was added: {site} already has the {counted(done.repeated_scans, 'scan')}.")
        return
    if done.rps:
        where = f"at {counted(done.rps, 'RP')}"
    elif done.zones:
        where = f"in {counted(len(done.zones), 'zone')}"
    else:
        where = f"along {counted(len(done.walks), 'new walk')}"
    note(f"Imported {counted(done.scans, 'scan')} {where} into {site}.")
    if not (done.span_m or aps or receivers):
        given.note_unused("--unit", "the scans have no coordinates")
    if done.walks:
        note(f"Added: {listing(done.walks, 4)}.")
    if done.repeated_scans:
        note(f"Not added again: {counted(done.repeated_scans, 'scan')} that the site already has.")
    kind = "receivers" if set(done.aps) <= layout.receivers.keys() else "APs"
    note(f"Taken as {kind}: {listing(done.aps, _MOST_APS_LISTED)}.")
    if unsigned:
        note(
            "Levels were given minus signs, so 40 is louder than 80. If they are percent, that is "
            f"upside down: run `qaknn undo {quoted(site)}`, and convert them to dBm."
        )
    if done.span_m and any(done.span_m):
        width_m, depth_m = done.span_m
        note(
            f"The scans cover {width_m:.4g} by {depth_m:.4g} m. If that size is wrong, "
            f"run `qaknn undo {quoted(site)}` and import again with --unit."
        )


def export(
    site: o.SitePath,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to put the files.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files there.")] = False,
) -> None:
    """Write the quartile dataset, the raw scans, and the APs, receivers and tags as CSV.

    Example: qaknn export lab lab-data
    """
    from qaknn.store import transfers

    with working("Exporting"):
        paths = transfers.export(site, folder, overwrite)
    for path in paths:
        print(path)


def hand_out(
    site: o.SitePath,
    target: Annotated[
        Path, Argument(metavar="FOLDER|FILE.zip", help="A new one, or a group's site to update.")
    ],
    survey: Annotated[bool, Option("--survey", help="Include the site's survey.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the zip file.")] = False,
) -> None:
    """Make a copy of the site for a class, whose groups share its APs and bring their own WSTAs.

    The copy has no secrets, history, WSTAs, tags or receivers. If FOLDER is a group's site
    already, only its APs are brought up to date.

    Example: qaknn hand-out lab class.zip
    """
    from qaknn.store import handout
    from qaknn.store.shared_aps import update_aps
    from qaknn.store.site import LAYOUT_FILE, Site

    if not handout.is_zip(target):
        given.refuse("--overwrite", "applies only to a zip file")
    if (target / LAYOUT_FILE).exists():
        given.refuse("--survey", f"needs a new folder, and {target} is a site already")
        for sentence in update_aps(Site(site), Site(target)):
            note(sentence)
        return
    with working("Copying the site"):
        captures = handout.hand_out(Site(site), target, survey, overwrite)
    note(f"Made {target}, with {counted(captures, 'capture') if survey else 'no survey'}.")
    note("Give each group a copy that nobody has used, as it makes its own secrets at first use.")
    folder = target.stem if handout.is_zip(target) else target.name
    steps = "unpacks it, plugs in its board" if handout.is_zip(target) else "plugs in its board"
    note(f"Each group then {steps}, and runs: qaknn flash {quoted(folder)}")
    note(f"A group that has a SITE already runs this instead: qaknn hand-out {quoted(folder)} SITE")
