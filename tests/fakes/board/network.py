# Stands in for the board's own modules under MicroPython. It shares the firmware's heap,
# so it is kept small and passes every call on to tests/fakes/sdk.py.
import gc
import json
import os
import socket
import sys
import time

sdk = socket.socket()
sdk.connect(socket.getaddrinfo("127.0.0.1", int(os.getenv("SDK_PORT")))[0][-1])
ram = open(os.getenv("SDK_RAM"), "r+b")
alarm = None
reads = 0


def call(name, *args, **config):
    sdk.write(json.dumps([name, args, config]) + "\n")
    # After Ctrl-C the answer to an earlier call may still be on its way.
    while not (line := sdk.readline()).startswith(name.encode()):
        pass
    error, value = json.loads(line[len(name) :])
    while error == "never returns":  # and only a hard timer runs meanwhile
        if alarm and alarm.get("hard"):
            call("wait", alarm["period"] / 1000)
            alarm["callback"](None)
        time.sleep(0.1)
    if error:
        raise OSError(error)
    if name == "scan":
        return networks(value)
    return bytes.fromhex(value) if args[1:] == ("mac",) else value


def networks(count):
    collects = gc.isenabled()
    gc.enable()  # for our own garbage: the port makes none
    failure = MemoryError() if esp32 else OSError("scan failed")
    try:
        # Our garbage leaves no gap for a list to grow into. A crowd must still fill a small heap.
        found = [None] * (count if esp32 else min(count, 64))
        for index in range(count):
            line = bytes.fromhex(sdk.readline()[:-1])
            found[index : index + 1] = [(line[8:], line[:6], line[6], line[7] - 128, 3, 0)]
    except MemoryError:
        raise failure
    finally:
        if not collects:
            gc.disable()
    return found


esp32 = call("family") == "esp32"
MODE_11B, MODE_11G, MODE_11N = 1, 2, 3
STAT_IDLE, STAT_CONNECTING = (1000, 1001) if esp32 else (0, 1)


def __getattr__(name):
    return getattr(WLAN(), name)


class WLAN:
    """An interface, a module, a timer or a width of memory, according to its arguments."""

    IF_STA, IF_AP, PM_NONE, IPPROTO_TCP, TCP_NODELAY = 0, 1, 0, 6, 1

    def __init__(self, *args):
        self.args = args

    def __getattr__(self, name):
        if name == "release":
            return call(name)
        if name in ("uname", "Timer", "bytearray_at"):
            return WLAN
        if name == "getaddrinfo":  # whatever the firmware asks for, tests stay on loopback
            return lambda _, port: socket.getaddrinfo("127.0.0.1", port)
        if name == "ticks_ms":  # with the time that the tests' fast clock has saved
            return lambda: time.ticks_add(time.ticks_ms(), call("skipped_ms"))
        if name == "find":
            return lambda wanted, start: call(name, wanted.hex(), start)
        if name.startswith("mem"):
            return WLAN(int(name[3:]) // 8)
        if self.args in ((os,), (socket,), (time,)):
            return getattr(self.args[0], name)
        return lambda *args, **config: call(name, *(self.args + args), **config)

    def init(self, **timer):
        global alarm
        alarm = timer

    deinit = init

    def seek(self, address):
        if esp32 or address % self.args[0] or not 0x3FFE8000 <= address < 0x3FFF8000:
            call("crash")
        ram.seek(address - 0x3FFE8000)

    def __getitem__(self, address):
        global reads
        reads += 1
        if reads % 32 == 0:
            call("read", 32)
        self.seek(address)
        return int.from_bytes(ram.read(self.args[0]), "little")

    def __setitem__(self, address, value):
        self.seek(address)
        ram.write(value.to_bytes(self.args[0], "little"))


sys.modules.update(machine=WLAN(), uctypes=WLAN(), os=WLAN(os), socket=WLAN(socket))
if esp32:
    sys.modules["time"] = WLAN(time)
