# For tools/bench/firmware.py: runs main.py on hardware that takes no time, asks it for batches of
# fast scans, and prints how many microseconds they took. Usage: idle_radio.py HTTP|USB STRANGERS
import os
import sys
import time
from hashlib import sha256
from io import BytesIO, StringIO

BATCHES, SCANS, TABLE, STATE = 40, 33, 0x3FFE8100, 0x3FFE8400  # the host asks for 2 s of scans
over_usb = sys.argv[1] == "USB"
heard = [(b"", bytes([94, 207, 127, 0, 1, n]), 4, -40 - n, 3, 0) for n in range(8)]
target = f"/scans?count={SCANS}&channels=4&aps=" + "".join(ap[1].hex() for ap in heard)
heard += [(b"", bytes([170, n, 0, 0, 0, n]), 4, -70, 3, 0) for n in range(int(sys.argv[2]))]
request = f"GET {target} HTTP/1.1\r\nAuthorization: Bearer {'0' * 32}\r\n\r\n".encode()
if over_usb:
    request = f"@ab12 GET {target}".encode()
    request += b" " + sha256(request).digest()[:2].hex().encode() + b"\n"


class Memory(dict):
    def __getitem__(self, address):
        return self.get(address, 0)


ram = Memory({TABLE - 128: STATE, TABLE - 4: 14, STATE + 48: 120, STATE + 52: 120, STATE + 56: 360})
for n in range(14):
    at = TABLE + 12 * n
    ram.update({at: 0x83, at + 4: 2484 if n == 13 else 2412 + 5 * n, at + 6: n + 1})


class Hardware:
    """Every module and object of the board at once."""

    IF_STA = IF_AP = PM_NONE = MODE_11B = MODE_11G = MODE_11N = POLLIN = 0
    AF_INET = SOCK_STREAM = SOCK_DGRAM = SOL_SOCKET = SO_REUSEADDR = SO_BROADCAST = 0
    IPPROTO_TCP = TCP_NODELAY = 0
    release = "2.2.0-dev(9422289)"
    mem8 = mem16 = mem32 = ram
    modules = sys.modules

    def __init__(self):
        self.WLAN = self.stdin = self.stdout = self
        self.scan = heard.copy
        self.urandom = os.urandom
        self.output = StringIO(4096)
        self.write = self.output.write
        self.batches = self.start = self.spent_us = 0

    def __call__(self, *_, **__):
        return self

    active = config = phy_mode = freq = disconnect = uname = Timer = bytearray_at = __call__
    socket = setsockopt = bind = listen = settimeout = close = sendto = register = __call__

    def init(self, period, callback, hard):
        pass

    def deinit(self):
        pass

    def reset_cause(self):
        return 0

    def isconnected(self):
        return True

    def ifconfig(self):
        return "127.0.0.1", "255.0.0.0"

    def getaddrinfo(self, *_):
        return [[None]]

    def find(self, _, start):
        return -1 if start else TABLE + 4 - 0x3FFE8000

    def accept(self):
        return [self]

    def recv(self, count):
        return self.buffer.read(count)

    def send(self, data):
        return self.write(data)

    def poll(self, timeout_ms=None):
        if timeout_ms is None:
            return self
        if timeout_ms != 200:  # the USB link, which waits for a byte, or looks for a new request
            return timeout_ms
        if self.batches:
            self.spent_us += time.ticks_diff(time.ticks_us(), self.start)
            # Both firmwares must have done the whole job.
            self.output.seek(0)
            if sum('30,"rssi":[-40,-41,-42' in line for line in self.output) != SCANS:
                sys.exit("scans are missing")
        if self.batches == BATCHES:
            print(self.spent_us)
            sys.exit()
        self.batches += 1
        self.output.seek(0)
        self.buffer = BytesIO(request)
        self.start = time.ticks_us()
        return [(None if over_usb else self, 0)]


board = Hardware()
for name in ("network", "machine", "uctypes", "socket", "select", "os", "sys"):
    sys.modules[name] = board
__import__("main")
