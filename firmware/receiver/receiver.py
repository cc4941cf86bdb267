"""The receiver's main loop: keep on the router, listen, and report twice a second."""

import gc
import time

import bluetooth  # type: ignore[import-not-found]
from machine import WDT
from micropython import const
from network import WLAN

import identity
import port
import posting
from router import Router
from selection import Selection

_ROUND_MS = const(500)
_SCAN_US = const(30_000)  # both the interval and the window, so that it listens all the time
_SCAN_RESULT = const(5)
_SCAN_DONE = const(6)
_JOINS_BEFORE_COMPLAINT = const(3)  # a right password may be refused at first
_GARBAGE_BYTES = const(16_384)
_WATCHDOG_MS = const(30_000)
_WATCHDOG_AT_REPL_MS = const(3_600_000)


class Receiver:
    def __init__(self) -> None:
        station = WLAN(WLAN.IF_STA)
        # Its power saving stays on, as Bluetooth gets the radio while Wi-Fi rests.
        port.activate(station, "n")
        station.config(reconnects=2)  # or a wrong password would pass for a join under way
        self.router = Router(station)
        self.router.leave()
        self.radio = bluetooth.BLE()
        self.is_listening = False
        self.selection = Selection()
        self.state = ""

    def step(self) -> None:
        router = self.router
        if not router.check():
            self.stop_listening()  # a C3 may not join while Bluetooth is on
        router.maintain()
        if router.is_joined:
            self.listen()
            self.say(self.report())
        elif router.failures >= _JOINS_BEFORE_COMPLAINT:
            self.say("router " + (router.failure or "failed"))
        else:
            self.say("joining")

    def listen(self) -> None:
        if not self.is_listening:
            self.radio.active(True)
            self.radio.irq(self.on_event)
            self.selection.begin_round()  # what was heard before the pause is out of date
            self.radio.gap_scan(0, _SCAN_US, _SCAN_US, False)  # for ever, and passively
            self.is_listening = True

    def stop_listening(self) -> None:
        self.radio.active(False)
        self.is_listening = False

    def on_event(self, event: int, details: tuple) -> None:
        if event == _SCAN_RESULT:
            _, address, _, rssi_dbm, data = details
            if rssi_dbm < 0:  # 127 means that it is not known
                self.selection.hear(identity.key_of(address, data), rssi_dbm)
        elif event == _SCAN_DONE:
            self.is_listening = False

    def report(self) -> str:
        """Readings that cannot be sent are dropped, as they would be stale later."""
        levels = self.selection.end_round()
        try:
            followed = posting.post(levels)
        except OSError:
            self.selection.begin_round()  # it may have waited for seconds
            return "server no-answer"
        except ValueError as error:
            return f"server {error}"
        for key in levels:
            self.selection.learn(key, key in followed)
        return "server ok"

    def say(self, state: str) -> None:
        if state != self.state:
            self.state = state
            print("qaknn receiver:", state)


def run() -> None:
    # With little garbage between them, the objects that last lie close together.
    gc.collect()
    gc.threshold(_GARBAGE_BYTES)
    receiver = Receiver()
    try:
        watchdog = WDT(timeout=_WATCHDOG_MS)
        while True:
            began = time.ticks_ms()
            try:
                receiver.step()
                watchdog.feed()  # so a fault that lasts ends in a restart
            except Exception as error:
                receiver.say(type(error).__name__)
            time.sleep_ms(max(_ROUND_MS - time.ticks_diff(time.ticks_ms(), began), 0))
    finally:
        WDT(timeout=_WATCHDOG_AT_REPL_MS)  # it cannot be stopped, and would cut an upload short
        receiver.stop_listening()
