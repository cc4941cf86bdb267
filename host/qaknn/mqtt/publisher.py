"""A hub on MQTT for as long as it runs, whatever becomes of the broker."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from qaknn.core.errors import QaknnError
from qaknn.live.hub import Hub
from qaknn.mqtt.broker import Broker
from qaknn.mqtt.connection import BrokerRefusal
from qaknn.mqtt.discovery import Discovery
from qaknn.mqtt.entities import Entities
from qaknn.mqtt.home import Home
from qaknn.mqtt.outbox import Outbox
from qaknn.mqtt.peers import Peers
from qaknn.mqtt.presence import GRACE_S
from qaknn.mqtt.session import Session
from qaknn.mqtt.topics import Topics

_LOOK_S = 0.1
_FIRST_RETRY_S = 0.5
_LONGEST_RETRY_S = 8.0
_VERDICT_S = 2.0  # for which a caller that can do without the broker waits to be refused
_FAREWELL_S = 2.0


@contextmanager
def published(
    hub: Hub,
    broker: Broker,
    discovery: str | None,
    report: Callable[[str], None],
    *,
    warn: Callable[[str], None] | None = None,
    wait: bool,
    transient: bool,
    grace_s: float = GRACE_S,
) -> Iterator[None]:
    """`discovery` is Home Assistant's prefix, and `report` gets sentences for the user.

    Those about losing and regaining the broker go to `warn`, if it is given.
    A broker that refuses at the start is an error, and so is an absent one, unless we `wait`.
    A `transient` command leaves to any other what that publishes.
    """
    if discovery and {"+", "#"} & set(discovery):
        raise QaknnError("A discovery prefix cannot have + or # in it. The usual is homeassistant.")
    publisher = _Publisher(hub, broker, discovery, report, warn or report, transient, grace_s)
    try:
        publisher.start(wait)
        with hub.listening(publisher.outbox.put):
            yield
    finally:
        publisher.stop()


class _Publisher:
    """One thread does all the talking."""

    def __init__(
        self,
        hub: Hub,
        broker: Broker,
        prefix: str | None,
        report: Callable[[str], None],
        warn: Callable[[str], None],
        transient: bool,
        grace_s: float,
    ) -> None:
        self._hub = hub
        self._broker = broker
        self._report = report
        self._warn = warn
        self._topics = Topics(hub.site.secrets().site_id)
        self.outbox = Outbox(self._topics)
        self._peers = Peers(transient)
        self._home = Home(hub, self._topics, grace_s)
        self._discovery = None
        if prefix:
            site_name = hub.site.path.resolve().name
            entities = Entities(prefix, self._topics, self._peers.own.id, site_name)
            self._discovery = Discovery(entities, hub.site.cache_path / "entities.txt")
        self._looked_at = -math.inf
        self._roles: dict[str, bool] = {}  # as reported: whether each WSTA is ours to publish
        self._trouble: Exception | None = None
        self._reported_trouble: str | None = None
        self._retry_s = _FIRST_RETRY_S
        self._tried = threading.Event()
        self._started = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def start(self, wait: bool) -> None:
        self._thread.start()
        self._tried.wait(_VERDICT_S if wait else None)
        trouble = self._trouble
        if trouble and (isinstance(trouble, BrokerRefusal) or not wait):
            raise trouble
        self._started.set()

    def stop(self) -> None:
        self._stopping.set()
        self._started.set()
        self.outbox.filled.set()
        self._thread.join(_FAREWELL_S)  # a frozen broker must not hold up Ctrl-C

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._converse()
            except Exception as error:  # a fault of our own must not end the publishing either
                self._trouble = error.with_traceback(None)
                self._tried.set()
                self._started.wait()
                self._report_trouble(error)
                self._pause()

    def _converse(self) -> None:
        with Session(self._broker, self._topics, self._peers, self._discovery) as session:
            self._trouble = None
            self._tried.set()
            session.call_roll()
            is_last_turn = False
            while not is_last_turn:
                is_last_turn = self._stopping.is_set()
                self.outbox.filled.clear()
                self._look()
                session.speak(self._home, self.outbox, self._hub.layout)
                self._report_news()
                if not self._stopping.is_set():
                    self.outbox.filled.wait(_LOOK_S)
            session.say_goodbye()

    def _look(self) -> None:
        now = time.monotonic()
        if now - self._looked_at >= _LOOK_S or self._home.wstas != self._hub.wstas:
            self._looked_at = now
            self._home.update(now)

    def _pause(self) -> None:
        """Grace periods run on while the broker is away."""
        deadline = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
        while time.monotonic() < deadline and not self._stopping.wait(_LOOK_S):
            with suppress(Exception):  # the next session meets it too, and reports it
                self._look()

    def _report_trouble(self, error: Exception) -> None:
        is_expected = isinstance(error, QaknnError)
        trouble = str(error) if is_expected else f"Publishing failed with {error!r}."
        if trouble != self._reported_trouble and not self._stopping.is_set():
            self._reported_trouble = trouble
            self._warn(f"{trouble} Waiting for it, and trying again.")

    def _report_news(self) -> None:
        self._retry_s = _FIRST_RETRY_S
        if self._reported_trouble:
            self._reported_trouble = None
            self._warn(f"{self._broker} is connected.")
        own = self._peers.own_wstas()
        roles = {wsta: wsta in own for wsta in self._home.wstas}
        for wsta, is_ours in roles.items():
            if self._roles.get(wsta) != is_ours:
                who = f"Publishing {wsta}" if is_ours else f"Another command publishes {wsta}"
                self._report(f"{who} to {self._topics.of(wsta, 'fix')}")
        self._roles = roles
