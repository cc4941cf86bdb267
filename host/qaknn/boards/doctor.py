"""Checking a live installation. A report holds no secret and nobody else's network."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qaknn.boards import firmware
from qaknn.boards.adoption import Reception, listen, receptions
from qaknn.boards.chips import CHIPS
from qaknn.boards.embedding import table_problem
from qaknn.boards.inventory import (
    NO_RECORD,
    STALE_FIRMWARE,
    boards_of_others,
    by_reasons,
    missing_boards,
    outdated_boards,
)
from qaknn.core.errors import QaknnError
from qaknn.core.fix import Finding
from qaknn.core.names import listing, quoted
from qaknn.core.scan import Scan
from qaknn.sources.source import WifiScanner
from qaknn.sources.wsta.board import Board
from qaknn.sources.wsta.link import Reply
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.site import Site

_PLAIN_SCANS = 5
_CHANNELS = range(1, 14)
_LOW_HEAP_BYTES = 10_000
_PRINTER_BYTES = 5_000  # the code that locates stays in the heap while the board prints fixes
_ASK = "Tell whoever looks after the shared APs, who may have to hand the site out again."
_OVERLAP_CHANNELS = 4  # a 20 MHz signal reaches this far to each side


@dataclass(frozen=True)
class Diagnosis:
    wsta: str
    link: str
    firmware: str | None  # only a board has these two
    heap_free_bytes: int | None
    pace: str
    aps: dict[str, Reception | None]
    shared_aps: list[str]  # which another copy of the site looks after
    networks_by_channel: dict[int, int]
    crowding_by_channel: dict[int, float]
    findings: list[Finding]
    offsets_db: dict[str, float]  # of each WSTA that has one
    problems: list[str]  # with the boards and the radio, the findings among them
    warnings: list[str]  # about the site's files


def diagnose(wsta: WifiScanner, site: Site) -> Diagnosis:
    layout = site.layout
    board = wsta if isinstance(wsta, Board) else None
    version = board.link.identify().firmware if board else None
    health = board.health() if board else {}
    heard = receptions(wsta.networks(_PLAIN_SCANS) if board else listen(wsta))
    aps = {
        name: heard.pop(ap.bssid or "", None) for name, ap in layout.aps.items() if not ap.receiver
    }
    # These measure the rate too.
    scans = list(wsta.scans(20 if health.get("listen_ms") else 3)) if layout.bssids else []
    observations = Observations(site)
    _look_for_changes(observations, wsta.name, scans)
    snapshot = site.snapshot()
    findings = observations.findings(snapshot)
    others = Counter(reception.channel for reception in heard.values() if reception.channel)
    shared = sorted(slot.name for slot in boards_of_others(site) if slot.role == "ap")
    problems = [*_unflashed(site), *_ap_problems(site, aps, shared, is_board=bool(board))]
    problems += _missing_keys(site)
    problems += map(site.advice, findings)
    is_stale = version not in (None, firmware.version("wsta"))
    problems += _outdated(site, [wsta.name] if is_stale else [])
    problems += _board_problems(site, wsta.name, health) if board else []
    return Diagnosis(
        wsta=wsta.name,
        link=wsta.address,
        firmware=version,
        heap_free_bytes=health.get("heap_free"),
        pace=wsta.pace(),
        aps=aps,
        shared_aps=shared,
        networks_by_channel={channel: others[channel] for channel in _CHANNELS},
        crowding_by_channel={channel: _crowding(channel, others) for channel in _CHANNELS},
        findings=findings,
        offsets_db=observations.offsets_db(snapshot),
        problems=problems,
        warnings=site_warnings(site),
    )


def check_site(site: Site) -> list[str]:
    """The problems and warnings that show without a WSTA."""
    return [*site_problems(site), *_no_own_wsta(site), *site_warnings(site)]


def site_problems(site: Site) -> list[str]:
    advice = map(site.advice, Observations(site).findings(site.snapshot()))
    return [*_unflashed(site), *_missing_keys(site), *advice, *_outdated(site)]


def default_wsta(site: Site) -> str | None:
    """The first that scans, as a tag does not."""
    wstas = PushingDevices(site).beside(site.layout)
    return next((name for name in wstas if name not in site.layout.tags), None)


def uses_only_receivers(site: Site) -> bool:
    """Receivers also add themselves to sites that go by Wi-Fi, and that have no tag."""
    layout = site.layout
    has_only_receivers = 0 < len(layout.receivers) == len(layout.aps)
    return (has_only_receivers or bool(layout.tags)) and not default_wsta(site)


def site_warnings(site: Site) -> list[str]:
    """A survey can make up for a receiver's place, so the lack of one is no problem."""
    aps = site.layout.aps
    unplaced = [
        name for name in site.layout.receivers if not aps[name].zone and aps[name].x is None
    ]
    warning = (
        f"These receivers have neither a room nor a position: {listing(unplaced)}. They help only "
        "where a survey has used them. Give each a zone, or x and y, in site.toml."
    )
    return [*site.warnings(), *([warning] if unplaced else [])]


def _missing_keys(site: Site) -> Iterator[str]:
    for name, identity in site.layout.tags.items():
        if identity.startswith("irk:") and identity not in site.secrets().irks:
            yield (
                f"secrets.toml lacks the IRK of {name}, so its addresses cannot be resolved. "
                f"Give it again with `qaknn tag {quoted(site.path)} add {quoted(name)} irk`."
            )


def _no_own_wsta(site: Site) -> Iterator[str]:
    if boards_of_others(site).intersection(missing_boards(site)):
        yield (
            "The WSTA is that of the site that this one was copied from. "
            f"Flash your own with `qaknn flash {quoted(site.path)} wsta`."
        )


def _unflashed(site: Site) -> Iterator[str]:
    names = [name for name, ap in site.layout.aps.items() if not (ap.bssid or ap.receiver)]
    if names and site.shares_aps():
        yield f"The site has no board for {listing(names)}. {_ASK}"
    elif names:
        yield (
            f"Not flashed: {listing(names)}. Run `qaknn flash {quoted(site.path)}`, or for an AP "
            "that is not one of your boards, give it a bssid and existing = true in site.toml."
        )


def is_short_of_memory(health: Reply) -> bool:
    needed_bytes = _LOW_HEAP_BYTES - (_PRINTER_BYTES if health.get("printing") else 0)
    return health["heap_free"] < needed_bytes


def _board_problems(site: Site, wsta: str, health: Reply) -> Iterator[str]:
    if table := table_problem(site, health, wsta):
        yield table
    if is_short_of_memory(health):
        yield "The WSTA is short of memory. Press its RST button."
    if health.get("crashed"):
        yield "The WSTA last restarted after a crash. Check its power supply."


def _outdated(site: Site, seen_stale: Sequence[str] = ()) -> list[str]:
    """A board of which nothing is recorded is judged by what is heard of it."""
    outdated = outdated_boards(site)
    reasons = {slot.name: why for slot, why in outdated.items() if why != [NO_RECORD]}
    for wsta in seen_stale:
        reasons.setdefault(wsta, [STALE_FIRMWARE])
    return [
        f"{listing(names)} {'are each' if len(names) > 1 else 'is'} out of date: {why}. "
        f"Run `qaknn flash {quoted(site.path)}`."
        for why, names in by_reasons(reasons.items()).items()
    ]


def _look_for_changes(observations: Observations, wsta: str, scans: Sequence[Scan]) -> None:
    """As live tracking does. From one spot only a large change shows."""
    try:
        locator = Locator(observations.site)
    except QaknnError:
        return  # there is no survey to compare with
    tracker = locator.tracker(offset_db=observations.offset_db(locator.snapshot, wsta))
    fixes = [tracker.update(scan) for scan in scans]
    # What a walk has shown is surer than what one spot does.
    known = {ap for finding in observations.findings(locator.snapshot) for ap in finding.aps}
    if fixes and (new := [found for found in fixes[-1].findings if known.isdisjoint(found.aps)]):
        observations.keep(locator.snapshot, new)


def _crowding(channel: int, others: Counter[int]) -> float:
    """A network counts in full on its own channel, and less with each channel between."""
    reach = _OVERLAP_CHANNELS + 1
    overlaps = (max(1 - abs(channel - theirs) / reach, 0) for theirs in others.elements())
    return round(sum(overlaps), 1)


def _ap_problems(
    site: Site, aps: dict[str, Reception | None], shared: list[str], is_board: bool
) -> Iterator[str]:
    """Channels matter to a board alone, and other scanners give too few scans for a spread."""
    layout = site.layout
    for name, heard in aps.items():
        ap = layout.aps[name]
        expected = ap.channel or (None if ap.existing else layout.radio.channel)
        if not ap.bssid:
            continue
        if heard is None and name in shared:
            yield f"{name} is not heard. {_ASK}"
        elif heard is None:
            yield f"{name} is not heard. Check its power, unless it is out of range here."
            yield from _too_much_power(site, name)
        elif is_board and heard.channel != expected:
            cure = (
                f"Set channel = {heard.channel} for it in site.toml"
                if ap.existing or name in shared
                else f"Flash it again with `qaknn flash {quoted(site.path)} ap {quoted(name)}`"
            )
            yield f"{name} is on channel {heard.channel}, where fast scans miss it. {cure}."
        elif is_board and not heard.is_steady:
            yield f"{name} is unsteady. Check its supply, and keep people away while you test."


def _too_much_power(site: Site, name: str) -> Iterator[str]:
    for record in site.layout.boards.values():
        chip = CHIPS.get(record.chip)
        safe_dbm = chip and record.bssid == site.layout.aps[name].bssid and chip.safe_txpower_dbm
        if safe_dbm and (record.txpower_dbm or 0) > safe_dbm:
            yield (
                f"Some boards of {name}'s kind are heard only at low power. Set txpower_dbm = "
                f"{safe_dbm} under [radio] in site.toml, and run `qaknn flash {quoted(site.path)}`."
            )
