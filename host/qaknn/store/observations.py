"""What live tracking has learned about a site: its open findings, and each WSTA's offset.

They are kept apart from the layout and the captures, so they cause no refit and block no undo.
"""

import hashlib
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import product

from pydantic import BaseModel, FiniteFloat, ValidationError

from qaknn.core.assembly import Snapshot
from qaknn.core.fix import Finding, spot_name
from qaknn.core.limits import MAX_TAGS
from qaknn.core.names import name_key
from qaknn.core.survey import Place
from qaknn.core.zones import Zones
from qaknn.store.files import write_whole
from qaknn.store.site import Site

_MOST_OFFSETS = MAX_TAGS + 100  # and the other WSTAs


class _Noticed(BaseModel):
    finding: Finding  # with the ids of its APs in place of their names
    digests: list[str]  # of those APs' surveys at the time


class _Offset(BaseModel):
    wsta: str
    offset_db: FiniteFloat
    against: list[str]  # the WSTAs that had surveyed


class _File(BaseModel):
    findings: list[_Noticed] = []
    stale: set[str] = set()  # the digests of places, so that a new capture there clears it
    offsets: list[_Offset] = []


class Observations:
    """Each call takes the snapshot that its caller goes by. Threads may share one."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._path = site.cache_path / "observations.json"
        self._unsaved: _File | None = None  # where the site is read-only
        self._lock = threading.Lock()

    def findings(self, snapshot: Snapshot) -> list[Finding]:
        """Those whose APs or places have the survey that they were noticed against."""
        file = self._read()
        named = [_named(noticed, snapshot) for noticed in file.findings]
        return [finding for finding in (*named, _stale(file.stale, snapshot)) if finding]

    def keep(self, snapshot: Snapshot, findings: Sequence[Finding]) -> None:
        """Each takes the place of whatever was said of its APs before. Stale places add up."""
        aps = {ap for finding in findings for ap in finding.aps}
        with self._changing() as file:
            file.findings = [
                noticed
                for noticed in file.findings
                if (old := _named(noticed, snapshot)) and aps.isdisjoint(old.aps)
            ]
            for finding in findings:
                if finding.kind == "stale":
                    file.stale |= _digests_near(finding, snapshot)
                    continue
                ids = tuple(snapshot.layout.columns[ap].ap_id for ap in finding.aps)
                digests = _digests(snapshot, finding.kind, finding.aps)
                file.findings.append(_Noticed(finding=replace(finding, aps=ids), digests=digests))
            file.findings.sort(key=lambda noticed: noticed.finding.aps)

    def drop(self, snapshot: Snapshot, findings: Collection[Finding]) -> None:
        subjects = {finding.subject for finding in findings}
        with self._changing() as file:
            file.findings = [
                noticed
                for noticed in file.findings
                if not ((old := _named(noticed, snapshot)) and old.subject in subjects)
            ]
            for finding in findings:
                if finding.kind == "stale":
                    file.stale -= _digests_near(finding, snapshot)

    def offsets_db(self, snapshot: Snapshot) -> dict[str, float]:
        """How much louder each WSTA hears than those that surveyed."""
        offsets = self._read().offsets
        return {o.wsta: o.offset_db for o in offsets if o.against == snapshot.surveying_wstas}

    def offset_db(self, snapshot: Snapshot, wsta: str) -> float:
        by_key = {name_key(name): db for name, db in self.offsets_db(snapshot).items()}
        return by_key.get(name_key(wsta), 0.0)

    def keep_offset(self, snapshot: Snapshot, wsta: str, offset_db: float) -> None:
        offset = _Offset(wsta=wsta, offset_db=offset_db, against=snapshot.surveying_wstas)
        with self._changing() as file:
            others = [old for old in file.offsets if name_key(old.wsta) != name_key(wsta)]
            file.offsets = [*others, offset][-_MOST_OFFSETS:]

    def forget_offset(self, wsta: str) -> None:
        with self._changing() as file:
            file.offsets = [old for old in file.offsets if name_key(old.wsta) != name_key(wsta)]

    def _read(self) -> _File:
        try:
            return self._unsaved or _File.model_validate_json(self._path.read_bytes())
        except (OSError, ValidationError):
            return _File()  # tracking learns it all again

    @contextmanager
    def _changing(self) -> Iterator[_File]:
        """Without the site's lock, for which tracking must not wait. A lost write is made again."""
        with self._lock:
            before = self._read()
            after = before.model_copy(deep=True)
            yield after
            if after == before:
                return
            try:
                self._path.parent.mkdir(exist_ok=True)
                write_whole(self._path, after.model_dump_json(indent=1))
                self._unsaved = None
            except OSError:
                self._unsaved = after


def _named(noticed: _Noticed, snapshot: Snapshot) -> Finding | None:
    """Under the present names of its APs, or None if it is out of date."""
    names = {column.ap_id: name for name, column in snapshot.layout.columns.items()}
    aps = tuple(names[ap_id] for ap_id in noticed.finding.aps if ap_id in names)
    holds = _digests(snapshot, noticed.finding.kind, aps) == noticed.digests
    return replace(noticed.finding, aps=aps) if holds else None


def _digests(snapshot: Snapshot, kind: str, aps: Sequence[str]) -> list[str]:
    """Where an AP was moved to is out of date, too, once it has been given another position."""
    entries = [snapshot.layout.aps[ap] for ap in aps if kind == "moved"]
    return [*map(snapshot.ap_digest, aps), *(f"{ap.x} {ap.y}" for ap in entries)]


def _stale(digests: set[str], snapshot: Snapshot) -> Finding | None:
    """With a spot for each place of the survey. A piece of a walk goes by its zone or position."""
    if not digests:
        return None
    places = [place for place, digest in _place_digests(snapshot).items() if digest in digests]
    spots = tuple((place.x, place.y, place.floor) for place in places)
    zones = Zones(snapshot.layout)
    names = []
    for place, spot in zip(places, spots, strict=True):
        name = place.name if place.is_rp else zones.at(*spot)
        floor = "" if place.floor is None else f" on floor {place.floor}"
        names.append(name + floor if name else spot_name(spot))
    return Finding("stale", (), spots=spots, places=tuple(dict.fromkeys(names))) if spots else None


def _digests_near(finding: Finding, snapshot: Snapshot) -> set[str]:
    return {digest for place, digest in _place_digests(snapshot).items() if finding.covers(place)}


@lru_cache(maxsize=1)
def _place_digests(snapshot: Snapshot) -> dict[Place, str]:
    """Each changes with a capture there: at that RP, or within a metre or so of a walk's piece."""
    survey = snapshot.survey
    counts = Counter((place.x // 1, place.y // 1, place.floor) for place in survey.places)
    digests = {}
    for place in survey.places:
        digest = hashlib.sha256(survey.scans_at(place).tobytes())
        digest.update(f"{place.x} {place.y}".encode())
        if not place.is_rp:
            for dx, dy in product((-1, 0, 1), repeat=2):
                digest.update(b"%d," % counts[place.x // 1 + dx, place.y // 1 + dy, place.floor])
        digests[place] = digest.hexdigest()[:16]
    return digests
