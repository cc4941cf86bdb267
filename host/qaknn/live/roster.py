"""The WSTAs that a hub follows, as they come and go."""

import logging
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from filelock import Timeout

from qaknn.core.errors import BoardError, LinkError, QaknnError, SiteError
from qaknn.core.fix import Fix
from qaknn.core.layout import PUSHED, Layout, Wsta
from qaknn.core.limits import MAX_PUSHING_DEVICES
from qaknn.core.names import listing, name_key
from qaknn.core.scan import Scan
from qaknn.live.follower import Follower, Listener, Sighting
from qaknn.sources.connection import connect, no_wsta
from qaknn.sources.pushed import LONGEST_FRESH_S, Mailbox, OverLimit, PushedWsta
from qaknn.sources.relay import Relay
from qaknn.sources.source import LAPTOP, Scanner, Splitter, WifiScanner
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.pushing_devices import PushingDevices, is_like_an_address
from qaknn.store.site import Site

log = logging.getLogger(__name__)

_LOOK_S = 0.5
_RECONNECT_S = 2.0
_SLOWEST_LAPTOP_SCAN_S = 15.0


@dataclass
class _Entry:
    """A WSTA that is followed by its name, and the address that the site had for it."""

    scanner: WifiScanner
    address: str | None
    relay: Relay | None = None

    def end(self) -> None:
        if isinstance(self.scanner, Mailbox):
            self.scanner.end()
        if self.relay:
            self.relay.close()


class Roster:
    """Use it in a `with` block. The arguments are those of `Hub`."""

    def __init__(
        self,
        site: Site,
        wstas: Sequence[str],
        sources: Sequence[Scanner],
        publish: Listener,
        observations: Observations,
        wait: bool,
    ) -> None:
        self.refusals: list[str] = []  # why some WSTAs are not followed
        self._site = site
        self._layout = site.layout
        self._publish = publish
        self._observations = observations
        self._devices = PushingDevices(site)
        self._device_names: list[str] = []
        self._takes_pushes = wait
        self._log_level = logging.WARNING if wait else logging.INFO
        self._locator: Locator | None = None
        self._site_error: str | None = None
        self._followers: dict[str, Follower] = {}  # replaced, never changed: threads iterate it
        self._entries: dict[str, _Entry] = {}
        self._lost: set[str] = set()
        self._absent: list[str] = []  # addresses
        self._changing = threading.RLock()
        self._running = False
        self._closed = threading.Event()

        in_site = set(map(name_key, self._layout.wstas))
        self._follows_all = not wstas and not sources
        self._chosen_names = in_site.intersection(map(name_key, wstas))
        for source in sources:
            self._follow(source)
        for address in (wsta for wsta in wstas if name_key(wsta) not in in_site):
            try:
                self._follow_address(address)
            except (LinkError, BoardError, OSError) as error:
                if not wait:
                    raise
                log.warning("Waiting for the WSTA at %s: %s", address, error)
                self._absent.append(address)

    def __enter__(self) -> Self:
        with self._changing:
            self._running = True
            for follower in self._followers.values():
                follower.start()
        threading.Thread(target=self._watch, daemon=True).start()
        for address in self._absent:
            threading.Thread(target=self._await, args=[address], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changing:
            self._closed.set()
            self._running = False
        followers = self._followers.values()
        for follower in followers:
            follower.stop()  # all at once, before any is waited for
        for entry in self._entries.values():
            entry.end()
        for follower in followers:
            follower.join()

    @property
    def names(self) -> list[str]:
        return list(self._followers)

    def sightings(self) -> list[Sighting]:
        return [follower.sighting() for follower in self._followers.values()]

    def source(self, name: str | None) -> Scanner:
        found = self._followed_source(name).name
        return _Tap(found, lambda: self._followed_source(found))

    def _followed_source(self, name: str | None) -> Scanner:
        followers = self._followers
        if not followers:
            raise no_wsta(self._site)
        for known, follower in followers.items():
            if not name or name_key(name) == name_key(known):
                return follower.source
        raise SiteError(f"There is no WSTA {name}. Choose from {listing(list(followers))}.")

    def use(self, locator: Locator | None, site_error: str | None) -> None:
        with self._changing:
            self._locator = locator
            self._site_error = site_error
            for follower in self._followers.values():
                self._instruct(follower)

    def _instruct(self, follower: Follower) -> None:
        follower.layout = self._layout
        follower.site_error = self._site_error
        follower.locator = self._locator
        name = follower.source.name
        interval_s = wsta.interval_s if (wsta := self._layout.wstas.get(name)) else None
        scanner = entry.scanner if (entry := self._entries.get(name)) else None
        if isinstance(scanner, Mailbox):
            scanner.interval_s = interval_s
        elif not isinstance(scanner, PushedWsta):  # its radio is not ours to rest
            follower.interval_s = interval_s

    # Pushed scans

    def take_pushes(self) -> None:
        """Be the one that gets them, and relay them to other commands."""
        with self._changing:
            self._takes_pushes = True
            for name, entry in list(self._entries.items()):
                if isinstance(entry.scanner, PushedWsta):
                    self._unfollow(name)
            self.update()

    def mailbox(self, name: str) -> Mailbox:
        """Of the device of this name, which is followed from now on."""
        key = name_key(name)
        with self._changing:
            if key not in map(name_key, self._followers):
                if key not in map(name_key, self._known()):
                    self._admit(name)
                if any(
                    name_key(known) == key and wsta.address == PUSHED
                    for known, wsta in self._known().items()
                ):
                    self._chosen_names.add(key)
                    self.update()
            for known, entry in self._entries.items():
                if name_key(known) == key and isinstance(entry.scanner, Mailbox):
                    return entry.scanner
        raise SiteError(f"{name} is a WSTA that does not push. Give this device another name.")

    def _admit(self, name: str) -> None:
        if len(self._known()) - len(self._layout.wstas) >= MAX_PUSHING_DEVICES:
            raise OverLimit(
                f"{MAX_PUSHING_DEVICES} devices have pushed scans, which is the limit. "
                "Make room with `qaknn edit SITE remove wsta NAME`."
            )
        self._devices.add(name)
        log.log(self._log_level, "%s has begun to push scans.", name)

    # Coming and going

    def _known(self) -> dict[str, Wsta]:
        return self._devices.beside(self._layout, all_names=self._takes_pushes)

    def update(self, layout: Layout | None = None) -> None:
        """Follow those that the site has now."""
        with self._changing:
            if self._closed.is_set():
                return
            self._layout = layout or self._layout
            self._device_names = self._devices.names()
            wanted = {
                name: wsta.address
                for name, wsta in self._known().items()
                if self._follows_all or name_key(name) in self._chosen_names
            }
            for name, entry in list(self._entries.items()):
                # A link that has found its board at a new address writes that down itself.
                if name in wanted and wanted[name] in (entry.address, entry.scanner.address):
                    entry.address = wanted[name]
                else:
                    self._unfollow(name)
            refusals = []
            for name in wanted:
                if name not in self._followers:
                    try:
                        self._follow_name(name, wanted[name])
                    except (QaknnError, OSError) as error:
                        refusals.append(f"{name} is not followed: {error}")
            for refusal in refusals:
                if refusal not in self.refusals:
                    log.warning("%s", refusal)
            self.refusals = refusals

    def _follow_name(self, name: str, address: str | None) -> None:
        if address != PUSHED:
            scanner = connect(self._site, name)
            self._entries[name] = _Entry(scanner, address)
            self._follow(scanner, scanner.address)
        elif self._takes_pushes:
            mailbox = Mailbox(name)
            entry = self._entries[name] = _Entry(mailbox, address)
            with suppress(Timeout, OSError):  # a second server, or a read-only site
                if name in self._layout.wstas or not is_like_an_address(name):
                    entry.relay = Relay(self._site, mailbox)
            splitter = entry.relay.splitter if entry.relay else Splitter(mailbox)
            self._start(self._follower(splitter, fresh_s=mailbox.fresh_s))
        else:
            guest = PushedWsta(name, self._site)
            self._entries[name] = _Entry(guest, address)
            # The server says when it is lost.
            self._start(self._follower(Splitter(guest), fresh_s=lambda: LONGEST_FRESH_S))

    def _follow_address(self, address: str) -> None:
        scanner = connect(self._site, address)
        with self._changing:
            if scanner.address == PUSHED:
                self._chosen_names.add(name_key(scanner.name))
            else:
                self._follow(scanner, scanner.address)

    def _await(self, address: str) -> None:
        while not self._closed.wait(_RECONNECT_S):
            with suppress(QaknnError, OSError):
                self._follow_address(address)
                log.warning("The WSTA at %s has answered.", address)
                return

    def _follow(self, source: Scanner, address: str = "") -> None:
        if source.name in self._followers or self._closed.is_set():
            source.close()
            return
        follower = self._follower(Splitter(source))
        if address == LAPTOP:
            follower.expect_scans_within(_SLOWEST_LAPTOP_SCAN_S)
        self._start(follower)

    def _follower(self, source: Scanner, fresh_s: Callable[[], float] | None = None) -> Follower:
        return Follower(source, self._locator, self._on_fix, self._observations, fresh_s)

    def _start(self, follower: Follower) -> None:
        self._instruct(follower)
        self._followers = self._followers | {follower.source.name: follower}
        if self._running:
            follower.start()

    def _unfollow(self, name: str) -> None:
        follower = self._followers[name]
        self._followers = {n: other for n, other in self._followers.items() if n != name}
        follower.stop()
        self._entries.pop(name).end()
        self._lost.discard(name)
        self._publish(follower.lost_fix(), None)

    def _on_fix(self, fix: Fix, scan: Scan | None) -> None:
        name = fix.wsta or ""
        if scan is None and (follower := self._followers.get(name)):
            self._lost.add(name)
            log.log(self._log_level, "%s is lost: %s", name, follower.trouble)
        elif name in self._lost:
            self._lost.discard(name)
            log.log(self._log_level, "%s is back.", name)
        self._publish(fix, scan)

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_S):
            for follower in self._followers.values():
                follower.expire()
            if self._devices.names() != self._device_names:
                self.update()


class _Tap:
    """A followed WSTA's scans, even if its address changes. The hub is the one to close it."""

    def __init__(self, name: str, current: Callable[[], Scanner]) -> None:
        self.name = name
        self._current = current

    def scans(self, count: int) -> Generator[Scan, None, None]:
        yield from self._current().scans(count)

    def pace(self) -> str:
        return self._current().pace()

    def close(self) -> None:
        pass
