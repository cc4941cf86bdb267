"""Passing what live trackers learn on to the site, seldom: findings, and the WSTAs' offsets."""

import logging
import math
from collections.abc import Collection
from dataclasses import replace

from qaknn.core.assembly import Snapshot
from qaknn.core.fix import Finding, Fix
from qaknn.core.scan import Scan
from qaknn.store.observations import Observations
from qaknn.tracking.pipeline import Pipeline
from qaknn.tracking.tracker import FixTracker

log = logging.getLogger(__name__)

_REVIEW_EVERY_S = 30.0
_LEAST_OFFSET_CHANGE_DB = 1.0
# A new tracker knows of no change yet. Its silence counts once it has had twice the time that
# noticing takes, and has heard the APs from several places.
_SECONDS_TO_REFUTE = 120.0
_PLACES_TO_REFUTE = 5
_PLACES_APART_M = 1.0


class Findings:
    """A listener of the hub."""

    def __init__(self, observations: Observations, pipeline: Pipeline) -> None:
        self._observations = observations
        self._pipeline = pipeline
        self._observers: dict[str, tuple[FixTracker, Observer]] = {}

    def __call__(self, fix: Fix, scan: Scan | None) -> None:
        wsta = fix.wsta or ""
        tracker = self._pipeline.tracker(wsta)
        if tracker is None:
            self._observers.pop(wsta, None)
        elif scan:
            if wsta not in self._observers or self._observers[wsta][0] is not tracker:
                self._observers[wsta] = tracker, Observer(self._observations, wsta)
            model = tracker.model
            heard = model.layout.by_name(scan.rssi_dbm)
            self._observers[wsta][1].take(model.snapshot, fix, heard, tracker.offset_db)

    def save(self) -> None:
        for _, observer in self._observers.values():
            observer.save()


class Observer:
    """For one tracker of one WSTA."""

    def __init__(self, observations: Observations, wsta: str) -> None:
        self._observations = observations
        self._wsta = wsta
        self._findings: tuple[Finding, ...] = ()
        self._offset_db: float | None = None
        self._snapshot: Snapshot | None = None
        self._reviewed = -math.inf
        # For each finding of the site that this tracker lacks: since when, and at which places.
        self._doubts: dict[Finding, tuple[float, list[tuple[float, float]]]] = {}

    def take(
        self, snapshot: Snapshot, fix: Fix, heard: Collection[str], offset_db: float | None
    ) -> None:
        # Only a method that learns an offset looks for changes.
        if offset_db is None or fix.status != "ok" or fix.time is None:
            return
        if fix.x is None and snapshot.survey.gives_positions:  # off the map
            return
        before = {finding.subject for finding in self._findings}
        now = {finding.subject for finding in fix.findings}
        gone = [finding for finding in self._findings if finding.aps and finding.subject not in now]
        if self._snapshot and gone:
            self._observations.drop(self._snapshot, gone)
        self._pass_on_stale_spots(snapshot, fix.findings)
        self._snapshot = snapshot
        self._findings = fix.findings
        self._offset_db = offset_db
        self._note_place(fix, heard)
        if now != before or not 0 <= fix.time - self._reviewed < _REVIEW_EVERY_S:
            self._reviewed = fix.time
            self.save()
            self._review_doubts(snapshot, fix.time)
        for finding in fix.findings:
            if finding.subject not in before:
                log.warning("%s", self._observations.site.advice(finding))

    def save(self) -> None:
        snapshot = self._snapshot
        if snapshot is None or self._offset_db is None:
            return
        observations = self._observations
        said = {finding.sentence for finding in observations.findings(snapshot)}
        if news := [found for found in self._findings if found.aps and found.sentence not in said]:
            observations.keep(snapshot, news)
        change_db = self._offset_db - observations.offset_db(snapshot, self._wsta)
        if abs(change_db) >= _LEAST_OFFSET_CHANGE_DB:
            observations.keep_offset(snapshot, self._wsta, self._offset_db)

    def _pass_on_stale_spots(self, snapshot: Snapshot, findings: tuple[Finding, ...]) -> None:
        """Only what has changed, so that what was dismissed stays so."""
        before = {spot for finding in self._findings for spot in finding.spots}
        now = {spot for finding in findings for spot in finding.spots}
        for finding in self._findings:
            if fitting := set(finding.spots) - now:
                self._observations.drop(snapshot, [replace(finding, spots=tuple(fitting))])
        for finding in findings:
            if new := set(finding.spots) - before:
                self._observations.keep(snapshot, [replace(finding, spots=tuple(new))])

    def _note_place(self, fix: Fix, heard: Collection[str]) -> None:
        if fix.x is None or fix.y is None:
            return
        here = fix.x, fix.y
        for finding, (_, places) in self._doubts.items():
            if (
                len(places) < _PLACES_TO_REFUTE
                and all(ap in heard for ap in finding.aps)
                and all(math.dist(here, place) > _PLACES_APART_M for place in places)
            ):
                places.append(here)

    def _review_doubts(self, snapshot: Snapshot, time: float) -> None:
        own = {finding.subject for finding in self._findings}
        self._doubts = {
            finding: self._doubts.get(finding, (time, []))
            for finding in self._observations.findings(snapshot)
            if finding.aps and finding.subject not in own  # a stale place may lie off its way
        }
        refuted = [
            finding
            for finding, (since, places) in self._doubts.items()
            if time - since >= _SECONDS_TO_REFUTE and len(places) >= _PLACES_TO_REFUTE
        ]
        for finding in refuted:
            del self._doubts[finding]
        if refuted:
            self._observations.drop(snapshot, refuted)
