# Stands in for the board's own modules under MicroPython. It shares the firmware's heap, where
# each function and each new name costs, so it passes all that it can on to tests/fakes/sdk.py.
import gc
import json
import os
import socket
import sys
import time

sdk = socket.socket()
sdk.connect(socket.getaddrinfo("127.0.0.1", int(os.getenv("FAKE_SDK_PORT")))[0][-1])
ram = open(os.getenv("FAKE_SDK_RAM"), "r+b")
heard = open(os.getenv("FAKE_SDK_HEARD"), "rb")
alarm = None


def call(name, *args, **config):
    sdk.write(json.dumps([name, args, config]) + "\n")
    # After Ctrl-C the answer to an earlier call may still be on its way.
    while not (line := sdk.readline()).startswith(name.encode()):
        pass
    error, value = json.loads(line[len(name) :])
    while error == "never returns":  # and only a hard timer runs meanwhile
        if alarm:
            call("sleep_ms", alarm[0])
            alarm[1](None)
        time.sleep(0.1)
    if error:
        raise OSError(error)
    if name == "scan":  # as the port does it: the list grows, and no garbage is made
        failure = OSError(value) if value else MemoryError()
        value = []
        head = bytearray(3)
        heard.seek(0)
        gc.collect()  # what this call has left
        try:
            while heard.readinto(head):
                value.append((heard.read(head[0]), heard.read(6), head[1], head[2] - 128, 3, 0))
        except MemoryError:
            raise failure
    return bytes.fromhex(value) if "mac" in args else value


class WLAN:
    """An interface, a module, a timer or a width of memory, according to its arguments."""

    IF_STA, IF_AP, PM_NONE = 0, 1, 0

    def __init__(self, *args):
        self.args = args

    def __getattr__(self, name):
        if name == "getaddrinfo":  # whatever the firmware asks for, tests stay on loopback
            return lambda name, port: socket.getaddrinfo("127.0.0.1", port)
        if name == "ticks_ms":  # with the time that the tests' fast clock has saved
            return lambda: time.ticks_add(time.ticks_ms(), call(name))
        if self.args in ((os,), (socket,), (time,)) and hasattr(self.args[0], name):
            return getattr(self.args[0], name)
        if name in "WLAN uname Timer bytearray_at":
            return WLAN
        if name.startswith("mem"):
            return WLAN(name)
        if name == "release" or name.isupper():
            return call("value", name)
        return lambda *args, **config: call(name, *(self.args + args), **config)

    def find(self, value, start):
        return call("find", value.hex(), start)

    def init(self, period=None, callback=None, hard=False):
        global alarm
        alarm = hard and (period, callback)

    deinit = init

    def __getitem__(self, address):
        return call("read", self.args[0], address)

    def __setitem__(self, address, value):
        # Not by call(), which could not get through after Ctrl-C in the middle of a scan.
        if self.args != ("mem32",) or address % 4 or not 0x3FFE8000 <= address < 0x3FFF8000:
            call("crash")
        ram.seek(address - 0x3FFE8000)
        ram.write(value.to_bytes(4, "little"))


sys.modules.update(network=WLAN(), machine=WLAN(), uctypes=WLAN(), os=WLAN(os), socket=WLAN(socket))
sys.modules["time"] = WLAN(time)
