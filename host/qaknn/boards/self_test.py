"""Deciding, on one real board, whether fast scans can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from qaknn.core.errors import LinkError
from qaknn.core.layout import Layout
from qaknn.core.names import listing
from qaknn.sources.source import HeardNetwork
from qaknn.sources.wsta.board import Board

LISTEN_MS = (30, 60, 120)
_PLAIN_SCANS = 6
_FAST_SCANS = 20
STEADY_SHARE = 0.8  # of the scans, in which an AP is heard
_MOST_SHARE_LOST = 0.15
_MOST_SHIFT_DB = 3.0
_ENOUGH_APS = 8  # in a large site no spot hears them all

NetworkScans = Sequence[Mapping[str, HeardNetwork]]


@dataclass(frozen=True)
class Verdict:
    listen_ms: int  # 0: plain scans
    explanation: str


def levels(trial: NetworkScans, bssid: str) -> list[int]:
    return [scan[bssid].rssi_dbm for scan in trial if bssid in scan]


def self_test(wsta: Board, layout: Layout) -> Verdict:
    """Compare fast scans with plain ones, and keep the shortest listening time that agrees."""
    health = wsta.health()
    if health.get("chip") == "esp32":
        return Verdict(0, "Plain scans: only an ESP8266 has fast ones.")
    if not health.get("can_mask"):
        return Verdict(0, "Plain scans: this image's SDK is not the one that fast scans know.")
    if unflashed := [name for name, ap in layout.aps.items() if not (ap.bssid or ap.receiver)]:
        return _later(health["listen_ms"], f"{listing(unflashed)} not flashed yet")
    plain = wsta.networks(_PLAIN_SCANS)
    channels = layout.channels()
    aps = {name: ap.bssid for name, ap in layout.aps.items() if ap.bssid}
    steady = {
        name: bssid
        for name, bssid in aps.items()
        if len(levels(plain, bssid)) >= STEADY_SHARE * len(plain)
    }
    if not aps or len(steady) < min(len(aps), _ENOUGH_APS):
        unheard = listing([name for name in aps if name not in steady]) or "any AP"
        return _later(health["listen_ms"], f"not hearing {unheard} steadily")
    if not channels:
        return _later(health["listen_ms"], "an existing AP has no channel in site.toml")
    for listen_ms in LISTEN_MS:
        try:
            mismatch = _mismatch(steady, plain, wsta.networks(_FAST_SCANS, listen_ms, channels))
            after = wsta.health()
        except LinkError:
            return Verdict(0, "Plain scans: the board stopped answering during the self-test.")
        if after["boot"] != health["boot"]:
            return Verdict(0, "Plain scans: the board restarted during the self-test.")
        if health["joined"] and (after["drops"] != health["drops"] or not after["joined"]):
            return Verdict(0, "Plain scans: fast ones broke the link to the router.")
        if not mismatch:
            wsta.keep_fast_scans(listen_ms, channels)
            return Verdict(
                listen_ms, f"Fast scans passed the self-test, listening for {listen_ms} ms."
            )
    return Verdict(0, f"Plain scans: in fast ones {mismatch}.")


def _later(listen_ms: int, reason: str) -> Verdict:
    advice = "When every AP is up, run `qaknn doctor SITE --self-test`."
    return Verdict(listen_ms, f"The self-test of fast scans is left for later: {reason}. {advice}")


def _mismatch(aps: Mapping[str, str], plain: NetworkScans, fast: NetworkScans) -> str | None:
    for name, bssid in aps.items():
        before = levels(plain, bssid)
        after = levels(fast, bssid)
        if len(after) / len(fast) < len(before) / len(plain) - _MOST_SHARE_LOST - 1e-9:
            return f"{name} was heard only {len(after)} times of {len(fast)}"
        if abs(shift := median(after) - median(before)) > _MOST_SHIFT_DB:
            return f"{name} read {shift:+.0f} dB differently"
    return None
