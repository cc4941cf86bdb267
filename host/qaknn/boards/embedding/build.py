"""From a site to its table."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from qaknn.boards.embedding.table import MOST_APS, MOST_SCANS, EmbeddedTable, Spots, packed
from qaknn.core.assembly import Snapshot
from qaknn.core.errors import MethodError, SiteError
from qaknn.core.names import listing, quoted
from qaknn.core.survey import Survey
from qaknn.core.zones import Zones
from qaknn.sources.connection import board_wstas
from qaknn.store.model_cache import fitted
from qaknn.store.site import Site

_QUARTILE = "best-quartile"
_MAP = "radio-map"
_ENOUGH_APS = 3  # at a place, to locate by
_MOST_PLACES_LOST = 0.05  # the share that the choice of APs may leave with fewer
_FAINTEST_DBM = -100


def make_table(
    site: Site, method: str | None = None, use_aps: Sequence[str] | None = None
) -> EmbeddedTable:
    """`method` is "best-quartile" or "radio-map". The default is the nearer to the site's own."""
    snapshot = site.snapshot()
    layout = snapshot.layout
    method = method or (_QUARTILE if "quartile" in layout.locating.method else _MAP)
    if method not in (_QUARTILE, _MAP):
        raise MethodError(f"The board cannot run {method}. Choose {_MAP} or {_QUARTILE}.")
    whole = site.survey(use_aps, snapshot, needs_places=False)
    if not whole.gives_positions:
        raise SiteError(
            f"{site.path} has zones by name alone, and the board locates only by coordinates. "
            "Survey RPs that have zones, or follow the WSTA with "
            f"`qaknn serve {quoted(site.path)}`."
        )
    if method == _QUARTILE and not whole.hears_anything:
        raise MethodError(
            f"{_QUARTILE} needs a survey. Use --method {_MAP}, "
            f"or run `qaknn survey {quoted(site.path)}`."
        )
    useful = _useful_aps(whole, needs_readings=method == _QUARTILE)
    known = [ap for ap in useful if layout.aps[ap].bssid]
    if not known:
        raise SiteError(
            f"The board knows an AP by its BSSID, and {listing(useful)} have none. For an imported "
            f'survey, add `bssid = "5e:cf:7f:01:02:03"` and `channel` to each AP in '
            f"{site.layout_path}. For new boards, run `qaknn flash {quoted(site.path)}`."
        )
    survey = _with_few_aps(whole.with_aps(known))
    survey = replace(survey, window=min(survey.window, MOST_SCANS))
    spots = _spots(site.cache_path, method, survey)
    zones = Zones(layout)

    notes = []
    if unknown := [ap for ap in useful if ap not in known]:
        notes.append(f"Left out for want of a BSSID: {listing(unknown)}.")
    if len(survey.aps) < len(known):
        notes.append(f"Thinned to {len(survey.aps)} of the {len(known)} APs.")
    if spots.thinning:
        notes.append(f"Thinned to {spots.thinning}.")
    if unplaced := [zone for zone in layout.zone_names() if zone not in zones.placed]:
        notes.append(f"The board never names a zone that has no place: {listing(unplaced)}.")
    table_id = f"{_site_digest(snapshot)}-{method}"
    about = {"id": table_id, "window": survey.window, "channels": layout.channels()}
    content = packed(spots, zones, [layout.aps[ap].bssid or "" for ap in survey.aps], about)
    return EmbeddedTable(table_id, method, survey.aps, len(spots.xy), tuple(notes), content)


def table_problem(site: Site, health: Mapping[str, Any], wsta: str | None = None) -> str | None:
    """A sentence if the WSTA that gave this health has a table, and the site has changed since."""
    digest, _, method = str(health.get("table") or "").partition("-")
    if not digest or digest == _site_digest(site.snapshot()):
        return None
    option = f" --method {method}" if method in (_QUARTILE, _MAP) else ""
    if wsta and len(board_wstas(site.layout)) > 1:  # or the table would go to the first
        option += f" --wsta {quoted(wsta)}"
    return (
        "The table on the WSTA is older than the site's survey or layout. "
        f"Run `qaknn embed {quoted(site.path)}{option}`."
    )


def _site_digest(snapshot: Snapshot) -> str:
    """Changes with what a table is made from. The names of APs and RPs are no such thing."""
    layout = snapshot.layout
    facts = [
        replace(snapshot.survey, aps=()).digest,
        [ap.bssid for ap in layout.aps.values()],
        layout.channels(),
        layout.outlines(),
        [(rp.x, rp.y, rp.floor, rp.zone) for rp in layout.rps.values() if rp.zone and not rp.test],
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _spots(cache: Path, method: str, survey: Survey) -> Spots:
    # These load scipy, which doctor should not wait for.
    from qaknn.boards.embedding.spots import map_spots, quartile_spots
    from qaknn.methods.knn import BestQuartile
    from qaknn.methods.radio_map.method import RadioMap

    if method == _QUARTILE:
        return quartile_spots(BestQuartile(survey, k=1), survey)
    radio_map = fitted(cache, _MAP, None, survey)
    assert isinstance(radio_map, RadioMap)
    return map_spots(radio_map.model)


def _useful_aps(survey: Survey, needs_readings: bool) -> list[str]:
    is_placed = np.isfinite(survey.ap_xyz[:, 0]) & (not needs_readings)
    return list(compress(survey.aps, survey.readings.any(axis=0) | is_placed))


def _with_few_aps(survey: Survey) -> Survey:
    """One by one, the AP that is loudest where those chosen so far are faintest."""
    if len(survey.aps) <= MOST_APS:
        return survey
    too_many = f"The board takes {MOST_APS} APs, and the site has {len(survey.aps)}"
    if not survey.hears_anything:
        raise MethodError(f"{too_many}. Choose among them with --use-aps, or survey first.")
    heard_share = survey.readings / np.maximum(survey.chances, 1)
    loudness = heard_share * np.fmax(survey.means_dbm - _FAINTEST_DBM, 0)
    chosen: list[int] = []
    for _ in range(MOST_APS):
        gains = np.log1p(loudness[:, chosen].sum(axis=1, keepdims=True) + loudness).sum(axis=0)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
    heard = survey.readings > 0
    lost = (heard[:, chosen].sum(axis=1) < heard.sum(axis=1).clip(max=_ENOUGH_APS)).mean()
    if lost > _MOST_PLACES_LOST:
        raise MethodError(
            f"{too_many}. With the best {MOST_APS}, {lost:.0%} of its places would hear fewer "
            f"than {_ENOUGH_APS}. Make a site of the part that the WSTA moves in."
        )
    return survey.with_aps([survey.aps[ap] for ap in chosen])
