"""Looking at the radio around a WSTA."""

from typing import Annotated

from typer import Exit, Option

from qaknn.cli import options as o
from qaknn.cli.output import note, print_json
from qaknn.core.errors import QaknnError
from qaknn.core.names import counted


def doctor(
    site: o.SitePath,
    wsta: o.WstaChoice = None,
    repeat: Annotated[bool, Option("--self-test", help="Test fast scans, even if on.")] = False,
    as_json: o.Json = False,
) -> None:
    """Check the link, the WSTA, the APs and the site. Tests fast scans if they are off.

    Example: qaknn doctor lab
    """
    from dataclasses import asdict

    from qaknn.boards.doctor import check_up
    from qaknn.boards.self_test import self_test
    from qaknn.cli.views.checkup import print_checkup, versions
    from qaknn.sources.connection import connect
    from qaknn.store.observations import Observations
    from qaknn.store.site import Site

    opened = Site(site)
    verdict = None
    note("Checking. Keep still for about half a minute.")
    try:
        with connect(opened, wsta) as source:
            if repeat or not source.health()["listen_ms"]:
                verdict = self_test(source, opened.layout).explanation
            checkup = check_up(source, opened)
    except QaknnError:
        opened.warn()  # these need no WSTA
        for finding in Observations(opened).findings(opened.contents()):
            note(opened.advice(finding))
        raise
    if as_json:
        print_json({"versions": versions(), "self_test": verdict} | asdict(checkup))
    else:
        print_checkup(checkup, verdict, opened.layout.radio.channel)
    raise Exit(bool(checkup.problems))


def adopt(
    site: o.SitePath,
    wsta: o.WstaChoice = None,
    most: Annotated[int, Option(min=1, help="Add up to this many.")] = 12,
    instead: Annotated[bool, Option("--instead", help="Retire our own APs.")] = False,
) -> None:
    """Use the building's existing APs: add the steadiest that the WSTA hears from here.

    Example: qaknn adopt lab --most 8
    """
    from qaknn.boards import adoption
    from qaknn.cli.views.checkup import print_receptions
    from qaknn.sources.connection import connect
    from qaknn.store.site import Site

    opened = Site(site)
    note("Listening for about twenty seconds.")
    with connect(opened, wsta) as source:
        trial = source.networks(adoption.TRIAL_SCANS)
    chosen = adoption.adopt(opened, trial, most, instead)
    print_receptions(chosen)
    go_round = f"qaknn survey {site}{' --again' if opened.captures() else ''}"
    note(f"Added {counted(len(chosen), 'AP')}. `qaknn undo {site}` takes that back.")
    note("An AP is used wherever a capture has listened for it.")
    note(f"Run this in other rooms too, and then: {go_round}")
