"""The doctor's report, fit to paste into a bug report."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

from qaknn.boards.adoption import Reception
from qaknn.boards.checklist import Check
from qaknn.boards.doctor import Diagnosis
from qaknn.cli.output import pasteable
from qaknn.cli.views.terminal import print_table
from qaknn.core.names import counted, listing
from qaknn.store.site import Site

if TYPE_CHECKING:
    from qaknn.mqtt.espresense_doctor import NodeReport


def versions() -> str:
    return f"qaknn {version('qaknn')}, Python {platform.python_version()}, {platform.system()}"


def site_report(site: Site, problems: Sequence[str], unchecked: str) -> str:
    """What can be said without listening."""
    layout = site.layout
    aps = len(layout.aps) - len(layout.receivers)
    parts = {"AP": aps} if aps or not layout.receivers else {}
    if layout.receivers or layout.tags:
        parts |= {"receiver": len(layout.receivers), "tag": len(layout.tags)}
    parts |= {"RP": len(layout.rps), "zone": len(layout.zone_names())}
    counts = [counted(number, noun) for noun, number in parts.items()]
    captures = counted(len(site.snapshot().captures), "capture")
    lines = [versions(), f"The site has {', '.join(counts)} and {captures}."]
    lines += problems or ["No problems found in the site's files."]
    return "\n".join([*lines, unchecked])


def print_nodes(
    nodes: Sequence["NodeReport"], problems: Sequence[str], warnings: Sequence[str]
) -> None:
    print(f"{versions()}\n")
    rows = [
        [
            node.node,
            node.version or "",
            "yes" if node.online else "no",
            listing(node.tags),
            "" if node.gap_s is None else f"{node.gap_s:.1f} s",
        ]
        for node in nodes
    ]
    if rows:
        print_table(["node", "version", "online", "hears", "reports every"], rows, labels=4)
    print(pasteable("\n".join([*(problems or ["No problems found."]), *warnings])))


def print_diagnosis(diagnosis: Diagnosis, verdict: str | None, our_channel: int) -> None:
    print(versions())
    if diagnosis.firmware:
        print(f"{diagnosis.wsta} at {diagnosis.link}: firmware {diagnosis.firmware}, ", end="")
        print(f"{diagnosis.heap_free_bytes:,} bytes free, {diagnosis.pace}")
    else:
        print(
            f"{diagnosis.wsta}: {diagnosis.pace}. "
            "It is not a board, so it has no firmware to check."
        )
    print(f"{pasteable(verdict)}\n" if verdict else "")
    print_receptions(diagnosis.aps)
    busiest = max(*diagnosis.crowding_by_channel.values(), 1)
    print_table(
        ["channel", "crowding, with overlap", "other networks"],
        [
            [
                f"{channel}{' (ours)' * (channel == our_channel)}",
                f"{crowding:4.1f} {'#' * round(20 * crowding / busiest)}",
                str(diagnosis.networks_by_channel[channel]),
            ]
            for channel, crowding in diagnosis.crowding_by_channel.items()
        ],
        labels=2,
    )
    for wsta, offset_db in diagnosis.offsets_db.items():
        print(f"{wsta} hears {offset_db:+.1f} dB against the survey, and fixes allow for that.")
    print("\n".join([*diagnosis.problems, *diagnosis.warnings]) or "No problems found.")


def print_checklist(checks: Sequence[Check], diagnosis: Diagnosis) -> None:
    """In Markdown, for an issue."""
    print(f"### Checklist of real boards\n\n{versions()}, firmware {diagnosis.firmware}\n")
    for check in checks:
        box = "x" if check.result == "passed" else " "
        print(f"- [{box}] **{check.result.capitalize()}.** {check.claim} {check.seen}")
    for problem in diagnosis.problems:
        print(f"- Problem: {problem}")


def print_receptions(aps: Mapping[str, Reception | None]) -> None:
    rows = []
    for name, heard in aps.items():
        if heard:
            levels = [f"{heard.median_dbm:.0f}", f"{heard.spread_db:.1f}"]
            rows.append([name, f"{heard.share:.0%}", str(heard.channel or ""), *levels])
        else:
            rows.append([name, "no", "", "", ""])
    print_table(["AP", "heard", "channel", "dBm", "spread dB"], rows)
