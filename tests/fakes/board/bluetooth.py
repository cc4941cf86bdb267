# Stands in for the ESP32's module. A board calls the handler from a task of its own. Here the
# packets of tests/fakes/ble.py are delivered whenever the firmware sleeps.
import os
import sys

sdk = sys.modules["network"]  # which passes any call on
heard = open(os.getenv("FAKE_SDK_HEARD"), "rb")
address = bytearray(6)
data = bytearray(31)


class BLE:
    handler = None

    def active(self, is_on):
        sdk.ble_active(is_on)
        if not is_on:
            BLE.handler = None

    def irq(self, handler):
        BLE.handler = handler

    def gap_scan(self, duration_ms, interval_us=1_280_000, window_us=11_250, active=False):
        sdk.gap_scan(duration_ms, interval_us, window_us, active)

    def gap_advertise(self, interval_us, adv_data, connectable=True):
        sdk.gap_advertise(interval_us, adv_data.hex(), connectable)


def sleep_ms(ms):
    has_ended = sdk.listen(ms)
    head = bytearray(2)
    heard.seek(0)
    while heard.readinto(head):
        lent = memoryview(data)[: head[0]]
        heard.readinto(address)
        heard.readinto(lent)
        # The next packet overwrites both buffers.
        BLE.handler(5, (1, memoryview(address), 3, head[1] - 128, lent))
    if has_ended:
        BLE.handler(6, ())


class WDT:
    def __init__(self, timeout):
        sdk.start_watchdog(timeout)

    def feed(self):
        sdk.feed_watchdog()


sys.modules["time"].sleep_ms = sleep_ms
sys.modules["machine"].WDT = WDT
