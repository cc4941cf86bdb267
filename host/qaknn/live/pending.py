"""What is left to survey."""

from pathlib import Path

from qaknn.core.routes import helpful_order
from qaknn.store.captures import path_in_state
from qaknn.store.site import Site
from qaknn.store.undo import UndoLog

PAPER_SCANS = 220


def pending_rps(site: Site, again: bool = False) -> list[str]:
    """The RPs that need a capture, or for another round those that have the fewest.

    They come in the order that helps most.
    """
    snapshot = site.snapshot()
    return helpful_order(snapshot, snapshot.pending_rps(again))


def pending_zones(site: Site, again: bool = False) -> list[str]:
    """The same for zones that are surveyed by name, as those with no outline and no RP must be."""
    snapshot = site.snapshot()
    placed = snapshot.layout.placed_zones()
    rounds = {
        zone: 0
        if any(each.awaits_replacement for each in captures)
        else sum(each.state == "finished" for each in captures)
        for zone, captures in snapshot.captures_by_zone.items()
        if captures or zone not in placed
    }
    fewest = min(rounds.values(), default=0) if again else 0
    return [zone for zone, done in rounds.items() if done == fewest]


def scans_to_reach(site: Site, total: int) -> dict[str, int]:
    """For each RP with fewer than `total` scans, the `scans` with which `capture` gets it there."""
    snapshot = site.snapshot()
    pending = set(snapshot.pending_rps())
    held = {
        rp: 0 if rp in pending else sum(map(len, captures))
        for rp, captures in snapshot.captures_by_rp.items()
    }
    short = [rp for rp, count in held.items() if count < total]
    return {rp: total - held[rp] for rp in helpful_order(snapshot, short)}


def mark_for_redo(site: Site, path: Path) -> None:
    """The next capture at the same RP, or in the same zone, replaces this one and no other."""
    with site.locked():
        for each in site.captures():
            if each.path == path and each.state == "finished":
                moves = [(path, path_in_state(path, "to-redo"))]
                UndoLog(site).record(f"redoing {each.truth.name}", moves=moves)
