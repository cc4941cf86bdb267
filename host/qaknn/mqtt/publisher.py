"""A hub on MQTT for as long as it runs, whatever becomes of the broker."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from qaknn.core.errors import QaknnError
from qaknn.core.names import quoted
from qaknn.live.site_hub import SiteHub
from qaknn.mqtt.broker import Broker, BrokerRefusal
from qaknn.mqtt.presence import GRACE_S
from qaknn.mqtt.session import Heartbeat, Session, Standby
from qaknn.mqtt.topics import Home, Outbox, Topics
from qaknn.store.secrets import read_secrets

_STEP_S = 0.1
_REST_PER_WORK = 30
_MOST_REST_S = 0.3
_READ_ID_EVERY_S = 2.0
_VERDICT_S = 2.0  # for which a caller that can do without the broker waits to be refused
_LONGEST_VERDICT_S = 30.0
_FAREWELL_S = 2.0


@contextmanager
def published(
    hub: SiteHub,
    broker: Broker,
    discovery: str | None,
    report: Callable[[str], None],
    *,
    warn: Callable[[str], None] | None = None,
    wait: bool,
    grace_s: float = GRACE_S,
) -> Iterator[None]:
    """`discovery` is Home Assistant's prefix, and `report` gets sentences for the user.

    Those about troubles, and their end, go to `warn` if it is given.
    A broker that refuses at the start is an error, and so is an absent one, unless we `wait`.
    That is for a server, which also leaves on the broker where an unlisted WSTA was last seen.
    """
    if discovery and {"+", "#"} & set(discovery):
        raise QaknnError("A discovery prefix cannot have + or # in it. The usual is homeassistant.")
    home = Home(hub, grace_s, retains_unlisted=wait)
    publisher = _Publisher(home, broker, discovery, report, warn or report)
    outbox = publisher.outbox
    try:
        publisher.start(wait)
        with hub.listening(outbox.put), hub.historian.listening(outbox.put_event):
            yield
    finally:
        publisher.stop()


class _Publisher:
    """A thread that steps one session after another, and tells the user how they fare."""

    def __init__(
        self,
        home: Home,
        broker: Broker,
        prefix: str | None,
        report: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self.outbox = Outbox()
        self._home = home
        self._site = home.hub.site
        self._broker = broker
        self._prefix = prefix
        self._report = report
        self._warn = warn
        self._site_id = self._site.secrets().id_on_broker
        self._own = Heartbeat.of(self._site)
        self._updated_at = -math.inf
        self._id_read_at = -math.inf
        self._reported_wstas: list[str] = []
        self._trouble: QaknnError | None = None
        self._reported_trouble: str | None = None
        self._has_verdict = threading.Event()
        self._is_started = False
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def start(self, wait: bool) -> None:
        self._thread.start()
        self._has_verdict.wait(_VERDICT_S if wait else _LONGEST_VERDICT_S)
        trouble = self._trouble
        if trouble and (isinstance(trouble, BrokerRefusal) or not wait):
            raise trouble
        self._is_started = True

    def stop(self) -> None:
        self._is_stopping = True
        self.outbox.filled.set()
        self._thread.join(_FAREWELL_S)  # a frozen broker must not hold up Ctrl-C

    def _run(self) -> None:
        """A session ends only when the site turns out to be a copy, or gets a new id."""
        while not self._is_stopping:
            topics = Topics(self._site_id)
            self._reported_wstas = []
            session = Session(
                self._broker, topics, self._own, self._home, self.outbox, self._prefix
            )
            with closing(session.connection):
                self._step_through(session, topics)
                session.say_goodbye()
            if session.original:
                self._warn_of(session.original)
                self._has_verdict.set()
                standby = Standby(self._broker, topics, self._own)
                with closing(standby.connection):
                    self._step_through(standby, topics)

    def _step_through(self, session: Session | Standby, topics: Topics) -> None:
        while True:
            is_last = self._is_stopping  # one more step sends the last fixes
            self.outbox.filled.clear()
            busy_before_s = time.thread_time()
            try:
                self._update()
                session.step()
                self._trouble = session.connection.trouble
            except Exception as error:  # a fault of our own must not end the publishing
                self._trouble = QaknnError(f"Publishing failed with {error!r}.")
            if is_last or session.is_over or self._site_id != topics.site_id:
                return
            self._report_trouble(session.connection.is_up)
            if isinstance(session, Session) and session.is_publishing:
                self._report_wstas(topics)
                self._has_verdict.set()
            if not self._is_stopping:
                # A step looks at every WSTA, so with many of them it must not follow every fix.
                time.sleep(min(_REST_PER_WORK * (time.thread_time() - busy_before_s), _MOST_REST_S))
                self.outbox.filled.wait(_STEP_S)

    def _update(self) -> None:
        """Grace periods run on while the broker is away."""
        now = time.monotonic()
        if now - self._updated_at >= _STEP_S or self._home.wstas != self._home.hub.wstas:
            self._updated_at = now
            self._home.update(now)
        if now - self._id_read_at >= _READ_ID_EVERY_S:
            self._id_read_at = now
            with suppress(OSError, QaknnError):  # while the file is unreadable, the last id holds
                self._site_id = read_secrets(self._site.secrets_path).id_on_broker

    def _report_trouble(self, is_connected: bool) -> None:
        if trouble := self._trouble:
            self._has_verdict.set()
            if self._is_started and str(trouble) != self._reported_trouble:
                self._reported_trouble = str(trouble)
                self._warn(f"{trouble} Waiting for it, and trying again.")
        elif self._reported_trouble and is_connected:
            self._reported_trouble = None
            self._warn(f"{self._broker} is connected.")

    def _report_wstas(self, topics: Topics) -> None:
        wstas = self._home.wstas
        if wstas != self._reported_wstas:
            for wsta in wstas:
                if wsta not in self._reported_wstas:
                    self._report(f"Publishing {wsta} to {topics.of(wsta, 'fix')}")
            self._reported_wstas = wstas

    def _warn_of(self, original: Heartbeat) -> None:
        self._warn(
            f"This site is a copy of {original.folder!r} on {original.computer!r}, which uses the "
            "same MQTT broker. Nothing is published from here while that runs. To make this a "
            f"site of its own, run `qaknn token {quoted(self._site.path)} --new-mqtt-id`."
        )
