"""What only real boards can confirm, tried as far as software can. docs/boards.md has the list."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from qaknn.boards.doctor import Diagnosis, is_short_of_memory
from qaknn.core.errors import LinkError
from qaknn.core.layout import Layout
from qaknn.core.names import counted, listing
from qaknn.sources.wsta.board import Board
from qaknn.sources.wsta.link import Reply

_SCANS_BETWEEN_LOOKS = 10
_PAUSE_AFTER_A_FAILURE_S = 1.0
_SCANS_FOR_NAMES = 3


@dataclass(frozen=True)
class Check:
    claim: str
    result: Literal["passed", "failed", "not tried"]
    seen: str


_BY_HAND = [
    Check("The WSTA rejoins a router that restarts.", "not tried", "Restart it during `live`."),
    Check("No `MicroPython-xxxxxx` network remains.", "not tried", "Look with a phone."),
    Check("Two WSTAs hear alike.", "not tried", "Run `doctor` with each, at one spot."),
]


def run_checklist(
    wsta: Board, layout: Layout, diagnosis: Diagnosis, verdict: str, seconds: float
) -> list[Check]:
    """`verdict` is the self-test's. Nothing in the result names a network or an address."""
    return [
        _flashing(layout, wsta.health()),
        _own_names(wsta, layout, diagnosis.shared_aps),
        _fast_scans(wsta.health(), diagnosis, verdict),
        _reopening(wsta),
        _noise(diagnosis),
        *_endurance(wsta, seconds),
        *_BY_HAND,
    ]


def _check(claim: str, holds: bool, seen: str) -> Check:
    return Check(claim, "passed" if holds else "failed", seen)


def _flashing(layout: Layout, health: Reply) -> Check:
    claim = "Flashing works, and the firmware starts."
    aps = sum(bool(ap.bssid) and not ap.existing for ap in layout.aps.values())
    seen = (
        f"The site has {counted(aps, 'flashed AP')}. The WSTA is of the {health.get('chip')} "
        f"family, at {health.get('cpu_mhz')} MHz, with reset cause {health.get('reset_cause')}."
    )
    return _check(claim, not health.get("crashed"), seen)


def _own_names(wsta: Board, layout: Layout, shared: list[str]) -> Check:
    claim = "Our APs are heard on the site's channel, under the site's name."
    ours = {
        name: ap
        for name, ap in layout.aps.items()
        if ap.bssid and not ap.existing and name not in shared
    }
    if not ours:
        return Check(claim, "not tried", "The site has none of its own.")
    # With no list of APs, the WSTA sends those whose network has the site's name.
    replies = wsta.link.ask(f"/scans?count={_SCANS_FOR_NAMES}&listen_ms=0")
    channels = {bssid: channel for reply in replies for bssid, channel, _ in reply["heard"]}
    wrong = [
        name
        for name, ap in ours.items()
        if channels.get(ap.bssid) != (ap.channel or layout.radio.channel)
    ]
    return _check(claim, not wrong, f"Not so: {listing(wrong)}." if wrong else f"All {len(ours)}.")


def _fast_scans(health: Reply, diagnosis: Diagnosis, verdict: str) -> Check:
    claim = "Fast scans pass the self-test."
    if health.get("chip") != "esp8266":
        return Check(claim, "not tried", f"Only an ESP8266 has them. Measured: {diagnosis.pace}.")
    return _check(claim, bool(health["listen_ms"]), f"{verdict} Measured: {diagnosis.pace}.")


def _reopening(wsta: Board) -> Check:
    claim = "Opening the serial port does not reset the WSTA."
    if wsta.link.address.startswith("http"):
        return Check(claim, "not tried", "Plug it in, and add `--wsta usb`.")
    boot = wsta.health()["boot"]
    wsta.link.close()
    is_same = wsta.health()["boot"] == boot
    return _check(claim, is_same, "It ran on." if is_same else "It restarted.")


def _noise(diagnosis: Diagnosis) -> Check:
    claim = "Levels are steady at rest."
    heard = [reception for reception in diagnosis.aps.values() if reception]
    if not heard:
        return Check(claim, "not tried", "No AP of the site was heard.")
    levels = [reception.median_dbm for reception in heard]
    seen = (
        f"They run from {min(levels):.0f} to {max(levels):.0f} dBm, and the widest spread is "
        f"{max(reception.spread_db for reception in heard):.1f} dB."
    )
    return _check(claim, all(reception.is_steady for reception in heard), seen)


def _endurance(wsta: Board, seconds: float) -> Iterator[Check]:
    """Scans without a break, with a look at the board's health now and then."""
    start = time.monotonic()
    healths = [wsta.health()]
    scans = failures = 0
    with suppress(KeyboardInterrupt):  # what was seen so far is still worth reporting
        while not (scans or failures) or time.monotonic() - start < seconds:
            try:
                for _ in wsta.scans(_SCANS_BETWEEN_LOOKS):
                    scans += 1
                healths.append(wsta.health())
            except LinkError:
                failures += 1
                time.sleep(_PAUSE_AFTER_A_FAILURE_S)
    took = f"in {time.monotonic() - start:.0f} s"

    least = min(health["heap_free"] for health in healths)
    seen = f"At least {least:,} bytes were free between scans."
    is_enough = not any(map(is_short_of_memory, healths))
    yield _check("The heap is enough under real traffic.", is_enough, seen)

    restarts = len({health["boot"] for health in healths}) - 1
    faults = f"{counted(failures, 'failed request')} and {counted(restarts, 'restart')}"
    seen = f"{counted(scans, 'scan')} {took}, with {faults}."
    is_steady = bool(scans) and not failures and not restarts
    yield _check("No scan is refused, and the WSTA does not restart.", is_steady, seen)

    claim = "The router link survives scans without a break."
    holds = all(health["joined"] and health["drops"] == healths[0]["drops"] for health in healths)
    seen = f"It {'held' if holds else 'dropped'} {took}. `--minutes 60` tries longer."
    if healths[0]["joined"]:
        yield _check(claim, holds, seen)
    else:
        yield Check(claim, "not tried", "The WSTA has not joined a router.")
