"""Giving a hub a source for each WSTA of its site, as they come and go."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from qaknn.core.errors import BoardError, LinkError, QaknnError, SiteError
from qaknn.core.fix import LOST, Fix
from qaknn.core.layout import PUSHED, Layout, WstaEntry
from qaknn.core.limits import MAX_PUSHING_DEVICES
from qaknn.core.names import name_key
from qaknn.core.scan import Scan
from qaknn.live.client import shared_wsta
from qaknn.live.hub import Hub
from qaknn.live.ownership import Owner, find_owner
from qaknn.sources.poller import Poller
from qaknn.sources.pushed import OverLimit, PushingDevice
from qaknn.sources.source import LAPTOP, Scanner, Source, WifiScanner
from qaknn.sources.tag import Tag
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.site import Site
from qaknn.tracking.events import LONGEST_SILENCE_S, Pace

log = logging.getLogger(__name__)

_RECONNECT_S = 2.0
_SLOWEST_LAPTOP_SCAN_S = 15.0


class Devices:
    """The arguments are those of `SiteHub`. Its methods are for the hub's thread."""

    def __init__(
        self,
        hub: Hub,
        site: Site,
        wstas: Sequence[str],
        scanners: Sequence[Scanner],
        serving: bool,
        takes_readings: bool,
    ) -> None:
        self.refusals: list[str] = []  # why some WSTAs are not followed
        self.is_owner = False  # of the site. If not, scans come from the command that is.
        self._hub = hub
        self._site = site
        self._layout = site.layout
        self._serving = serving
        self._takes_readings = serving or takes_readings
        self._pushing = PushingDevices(site)
        self._addresses: dict[str, str | None] = {}  # that the site had, for those followed by name
        self._absent: list[str] = []  # addresses
        self._lost: set[str] = set()
        if serving:
            hub.listeners.append(self._log_losses)

        in_site = set(map(name_key, self._layout.wstas))
        self._follows_all = not wstas and not scanners
        self._chosen_names = in_site.intersection(map(name_key, wstas))
        for scanner in scanners:
            hub.add(Poller(scanner))
        for address in (wsta for wsta in wstas if name_key(wsta) not in in_site):
            try:
                self._follow_found(self._connect(address))
            except (LinkError, BoardError, OSError) as error:
                if not serving:
                    raise
                log.warning("Waiting for the WSTA at %s: %s", address, error)
                self._absent.append(address)

    def update(self, layout: Layout) -> None:
        """Follow those that the site has now."""
        hub = self._hub
        self._layout = layout
        wanted = {
            name: wsta.address
            for name, wsta in self._known().items()
            if self._follows_all or name_key(name) in self._chosen_names
        }
        for name, address in list(self._addresses.items()):
            # A link that has found its board at a new address writes that down itself.
            if name in wanted and wanted[name] in (address, hub.sources[name].address):
                self._addresses[name] = wanted[name]
            else:
                del self._addresses[name]
                hub.remove(name)
                self._lost.discard(name)
        refusals = []
        for name in (name for name in wanted if name not in hub.sources):
            try:
                hub.add(self._source(name, wanted[name]))
                self._addresses[name] = wanted[name]
            except (QaknnError, OSError) as error:
                refusals.append(f"{name} is not followed: {error}")
        for refusal in refusals:
            if refusal not in self.refusals:
                log.warning("%s", refusal)
        self.refusals = refusals
        for name, source in hub.sources.items():
            # Where another command takes a device's pushes, its radio is not ours to rest.
            if name in layout.wstas and (source.address != PUSHED or self._serving):
                source.pace.interval_s = layout.wstas[name].interval_s

    def pushing_device(self, name: str) -> PushingDevice:
        """The one of this name, which is followed from now on."""
        key = name_key(name)
        if key not in map(name_key, self._hub.sources):
            known = {name_key(each): wsta for each, wsta in self._known().items()}
            if key not in known:
                self._admit(name, unlisted=len(known) - len(self._layout.wstas))
            if key not in known or known[key].address == PUSHED:
                self._chosen_names.add(key)
                self.update(self._layout)
        for source in self._hub.sources.values():
            if name_key(source.name) == key and isinstance(source, PushingDevice):
                return source
        raise SiteError(f"{name} is a WSTA that does not push. Give this device another name.")

    def await_the_absent(self) -> None:
        for address in self._absent:
            threading.Thread(target=self._await, args=[address], daemon=True).start()

    def _known(self) -> dict[str, WstaEntry]:
        return self._pushing.beside(self._layout, all_names=self._serving)

    def _admit(self, name: str, unlisted: int) -> None:
        if unlisted >= MAX_PUSHING_DEVICES:
            raise OverLimit(
                f"{MAX_PUSHING_DEVICES} devices have pushed scans, which is the limit. "
                "Make room with `qaknn edit SITE remove wsta NAME`."
            )
        self._pushing.add(name)
        log.warning("%s has begun to push scans.", name)

    def _source(self, name: str, address: str | None) -> Source:
        if name in self._layout.tags and self._takes_readings:
            return Tag(name)
        if address == PUSHED and self._serving:
            return PushingDevice(name)
        return _polled(self._connect(name))

    def _connect(self, wsta: str) -> WifiScanner:
        def owner() -> Owner | None:
            return None if self.is_owner else find_owner(self._site)

        return shared_wsta(self._site, wsta, owner, on_motion=self._hub.feed)

    def _follow_found(self, scanner: WifiScanner) -> None:
        if scanner.address == PUSHED:
            self._chosen_names.add(name_key(scanner.name))
        elif scanner.name in self._hub.sources:
            scanner.close()
        else:
            self._hub.add(_polled(scanner))

    def _await(self, address: str) -> None:
        while self._hub.is_running:
            time.sleep(_RECONNECT_S)
            with suppress(QaknnError, OSError):
                self._hub.call(partial(self._follow_found, self._connect(address)))
                log.warning("The WSTA at %s has answered.", address)
                return

    def _log_losses(self, fix: Fix, scan: Scan | None) -> None:
        name = fix.wsta or ""
        if fix.status == LOST:
            for sighting in self._hub.sightings():
                if sighting.fix.wsta == name:
                    self._lost.add(name)
                    log.warning("%s is lost: %s", name, sighting.trouble)
        elif name in self._lost:
            self._lost.discard(name)
            log.warning("%s is back.", name)


def _polled(scanner: WifiScanner) -> Poller:
    if scanner.address == PUSHED:  # the server says when it is lost
        return Poller(scanner, Pace(least_silence_s=LONGEST_SILENCE_S))
    return Poller(scanner, Pace(_SLOWEST_LAPTOP_SCAN_S) if scanner.address == LAPTOP else None)
