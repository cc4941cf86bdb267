"""What becomes of the bytes sent to a board that is starting, scanning or just slow.

The times are estimates for an ESP8266 at 80 MHz.
"""

import math
import time

RING_BYTES = 255
DEAF_S = 0.3
ARMED_S = 0.6  # Ctrl-C works once main.py has compiled, and is an ordinary byte until then
START_S = {".py": 3.3, ".mpy": 1.9}
READS_BYTES_PER_S = 1600  # so 128 bytes each 100 ms leave a margin, and 200 do not
REQUEST_S = 0.05  # assumed: checking a line, and starting on its answer


class Uart:
    def __init__(self):
        self.speed = math.inf  # of the board's clock, where 1 is the real thing
        self.dropped = 0  # bytes for which the ring had no room
        self.restart()

    def restart(self):
        self.scanning = False
        self._ring = b""
        self._reset_at = time.monotonic()
        self._reads_at = 0
        self._behind = False

    def up_for(self, seconds):
        return time.monotonic() >= self._reset_at + seconds / self.speed

    @property
    def waiting(self):
        return bool(self._ring)

    def receive(self, data):
        room = RING_BYTES - len(self._ring)
        self._ring += data[:room]
        self.dropped += len(data[room:])

    def take(self, everything=False):
        """The bytes that the firmware gets round to now: at most a line, and a few at a time."""
        if everything or (self.speed == math.inf and not self.scanning):
            count = len(self._ring)
        elif self.scanning or time.monotonic() < self._reads_at:
            count = 0
        else:
            count = min(32, self._ring.find(b"\n") + 1 or len(self._ring))
            seconds = count / READS_BYTES_PER_S + REQUEST_S * (b"\n" in self._ring[:count])
            # Lateness of this computer's is made up for, since it is not the board's.
            since = self._reads_at if self._behind else time.monotonic()
            self._reads_at = since + seconds / self.speed
        taken = self._ring[:count]
        self._ring = self._ring[count:]
        self._behind = bool(self._ring) and not self.scanning and self._reads_at > 0
        return taken
