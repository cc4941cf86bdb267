"""Looking at the radio around a WSTA, and at the receivers."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import ask, confirm, note, print_json
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.names import counted, listing, name_key, quoted

if TYPE_CHECKING:
    from qaknn.mqtt.broker import Broker
    from qaknn.store.site import Site

_NO_WSTA = "The radio was not checked, as that needs a WSTA that answers."
_NO_BROKER = "The receivers were not listened to. For ESPresense nodes, add --mqtt URL."


def doctor(
    site: o.SitePath,
    wsta: o.WstaChoice = None,
    repeat: Annotated[bool, Option("--self-test", help="Test fast scans in any case.")] = False,
    checklist: Annotated[
        bool, Option("--checklist", help="Run the trials of real boards, for a report to paste.")
    ] = False,
    minutes: Annotated[
        float, Option(min=0, max=1440, help="How long the checklist scans without a break.")
    ] = 1,
    mqtt: o.Mqtt = None,
    mqtt_ca: o.MqttCa = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Agree to all changes to the nodes.")] = False,
    as_json: o.Json = False,
) -> None:
    """Check the link, the WSTA, the APs and the site. Tests fast scans if they are off.

    With --mqtt it checks the ESPresense nodes at that broker, and the site.

    Example: qaknn doctor lab
    """
    from qaknn.boards.checklist import run_checklist
    from qaknn.boards.doctor import check_site, default_wsta, diagnose, uses_only_receivers
    from qaknn.boards.self_test import self_test
    from qaknn.cli.views.doctor import print_checklist, print_diagnosis, site_report, versions
    from qaknn.live.client import connect, connect_board
    from qaknn.sources.wsta.board import Board
    from qaknn.store.site import Site

    given.needs("--minutes", "--checklist")
    given.needs("--mqtt-ca", "--mqtt")
    if not mqtt:
        given.note_unused("--yes", "only the check of nodes with --mqtt asks anything")
    opened = Site(site)
    verdict = None
    checks = []
    needs_board = repeat or checklist
    if mqtt:
        from qaknn.mqtt.broker import Broker

        if wsta or needs_board:
            raise QaknnError("--mqtt checks nodes, and no WSTA. Run the two checks one by one.")
        raise Exit(_check_nodes(opened, Broker.at(mqtt, mqtt_ca), yes, as_json))
    is_tag = name_key(wsta or "") in map(name_key, opened.layout.tags)
    if not needs_board and (is_tag or (not wsta and uses_only_receivers(opened))):
        raise Exit(_check_files(opened, as_json))
    wsta = wsta if needs_board else wsta or default_wsta(opened)
    try:
        purpose = "take the self-test or the checklist"
        source = connect_board(opened, wsta, purpose) if needs_board else connect(opened, wsta)
        with source:
            note("Checking. Keep still for up to a minute.")
            if isinstance(source, Board) and (needs_board or not source.health()["listen_ms"]):
                verdict = self_test(source, opened.layout).explanation
            diagnosis = diagnose(source, opened)
            if isinstance(source, Board) and checklist:
                note(f"Scanning without a break for {minutes:g} min. Ctrl-C ends that early.")
                checks = run_checklist(
                    source, opened.layout, diagnosis, verdict or "", 60 * minutes
                )
    except QaknnError:
        (note if as_json else print)(site_report(opened, check_site(opened), _NO_WSTA))
        raise
    if as_json:
        extras = {"checklist": list(map(asdict, checks))} if checklist else {}
        print_json({"versions": versions(), "self_test": verdict} | asdict(diagnosis) | extras)
    elif checklist:
        print_checklist(checks, diagnosis)
    else:
        print_diagnosis(diagnosis, verdict, opened.layout.radio.channel)
    raise Exit(bool(diagnosis.problems) or any(check.result == "failed" for check in checks))


def _check_files(site: "Site", as_json: bool) -> bool:
    """Says whether there is a problem, as does `_check_nodes`."""
    from qaknn.boards.doctor import check_site, site_problems, site_warnings
    from qaknn.cli.views.doctor import site_report, versions

    problems = site_problems(site)
    if as_json:
        print_json({"versions": versions(), "problems": problems, "warnings": site_warnings(site)})
    else:
        print(site_report(site, check_site(site), _NO_BROKER))
    return bool(problems)


def _check_nodes(site: "Site", broker: "Broker", yes: bool, as_json: bool) -> bool:
    from qaknn.boards.doctor import site_problems, site_warnings
    from qaknn.cli.views.doctor import print_nodes, versions
    from qaknn.mqtt.espresense_doctor import LISTEN_S, apply_remedies, diagnose_nodes

    note(f"Listening to the nodes for {LISTEN_S:g} s.")
    found = diagnose_nodes(site, broker)
    problems = [*found.problems, *site_problems(site)]
    warnings = [*found.notes, *site_warnings(site)]
    if as_json:
        nodes = list(map(asdict, found.nodes))
        report = {"nodes": nodes, "problems": problems, "warnings": warnings}
        print_json({"versions": versions()} | report)
    else:
        print_nodes(found.nodes, problems, warnings)
    agreed = [each for each in found.remedies if yes or (not as_json and _agrees(each.question))]
    if agreed:
        apply_remedies(agreed, broker)
        settings = listing([remedy.setting for remedy in agreed])
        note(f"Sent {settings} to the nodes. Run this again to see that they have taken it.")
    return bool(problems)


def _agrees(question: str) -> bool:
    """The report is of use by itself, so where nobody answers, that is a no and not an error."""
    return (ask(f"{question} [y/N]") or "").lower() in ("y", "yes")


def adopt(
    site: o.SitePath,
    wsta: o.WstaChoice = None,
    most: Annotated[int | None, Option(min=1, help="Add up to this many. Default: 12.")] = None,
    instead: Annotated[bool, Option("--instead", help="Retire our own APs.")] = False,
    same_channels: Annotated[
        bool,
        Option("--same-channels", help="Keep to the site's channels, so that scans stay fast."),
    ] = False,
    yes: o.Yes = False,
) -> None:
    """Add the steadiest of the building's APs that the WSTA hears.

    Example: qaknn adopt lab --most 8
    """
    from qaknn.boards import adoption
    from qaknn.cli.views.doctor import print_receptions
    from qaknn.cli.views.guiding import listen_for_aps
    from qaknn.live.client import connect
    from qaknn.sources.connection import board_wstas
    from qaknn.sources.wsta.board import Board
    from qaknn.store.site import Site

    opened = Site(site)
    with connect(opened, wsta) as source:
        listen_ms = source.health()["listen_ms"] if isinstance(source, Board) else 0
        trial = listen_for_aps(opened, source)
    layout = opened.layout
    most = most or adoption.APS_FROM_ONE_SPOT
    if same_channels:
        trial = adoption.on_channels(trial, layout.channels() or [layout.radio.channel])
    now_s, then_s = adoption.scan_times_s(layout, trial, most, instead, listen_ms)
    if then_s > now_s:
        note(
            f"These APs are on other channels, so a scan would take about {then_s:.2f} s, "
            f"where it takes {now_s:.2f} s now. --same-channels avoids that."
        )
        if not (yes or confirm("Adopt them?", enter_agrees=True)):
            raise SiteError("Nothing was adopted. Answer y to go ahead, or add --yes in a script.")
    chosen = adoption.adopt(opened, trial, most, instead)
    print_receptions(chosen)
    note(f"Added {counted(len(chosen), 'AP')}. `qaknn undo {quoted(site)}` takes that back.")
    note("Other rooms may hear other APs, so you can run this there too.")
    if then_s > now_s:
        note(f"To win back speed, test the new channels: qaknn doctor {quoted(site)} --self-test")
    if not isinstance(source, Board) and board_wstas(layout):
        note(f"The boards may scan more slowly now. Check them with: qaknn doctor {quoted(site)}")
    note(_after_adopting(opened))


def _after_adopting(site: "Site") -> str:
    snapshot = site.snapshot()
    if not snapshot.captures:
        return f"Next: qaknn survey {quoted(site.path)}"
    commands = []
    if any(snapshot.captures_by_rp.values()) or any(snapshot.captures_by_zone.values()):
        commands.append(f"qaknn survey {quoted(site.path)} --again")
    if snapshot.captures_by_walk:
        commands.append(f"qaknn walk {quoted(site.path)}")
    return (
        "The survey so far has not listened for them. To put them to use, go round once more: "
        + ", and ".join(commands)
    )
