# Stands in for network, machine, os and socket under MicroPython. It shares the firmware's heap,
# so it is kept small and passes every call on to tests/fakes/sdk.py.
import json
import os
import socket
import sys

MODE_11B, MODE_11G, MODE_11N, STAT_IDLE = 1, 2, 3, 0
sdk = socket.socket()
sdk.connect(socket.getaddrinfo("127.0.0.1", int(os.getenv("SDK_PORT")))[0][-1])
ram = open(os.getenv("SDK_RAM"), "r+b")


def call(name, *args, **config):
    sdk.write(json.dumps([name, args, config]) + "\n")
    # After Ctrl-C the answer to an earlier call may still be on its way.
    while not (line := sdk.readline()).startswith(name.encode()):
        pass
    error, value = json.loads(line[len(name) :])
    if error:
        raise OSError(error)
    if name == "scan":
        value = [None] * value
        for index in range(len(value)):
            line = bytes.fromhex(sdk.readline()[:-1])
            value[index] = line[8:], line[:6], line[6], line[7] - 128, 3, 0
    return bytes.fromhex(value) if args[1:] == ("mac",) else value


def __getattr__(name):
    return getattr(WLAN(), name)


class WLAN:
    """An interface, a module or a width of memory, according to its arguments."""

    IF_STA, IF_AP, PM_NONE = 0, 1, 0

    def __init__(self, *args):
        self.args = args

    def __getattr__(self, name):
        if name == "release":
            return call(name)
        if name == "uname":
            return WLAN
        if name == "getaddrinfo":  # whatever the firmware asks for, tests stay on loopback
            return lambda _, port: socket.getaddrinfo("127.0.0.1", port)
        if name.startswith("mem"):
            return WLAN(int(name[3:]) // 8)
        if self.args in ((os,), (socket,)):
            return getattr(self.args[0], name)
        return lambda *args, **config: call(name, *(self.args + args), **config)

    def seek(self, address):
        if address % self.args[0] or not 0x3FFE8000 <= address < 0x3FFF8000:
            call("crash")
        ram.seek(address - 0x3FFE8000)

    def __getitem__(self, address):
        self.seek(address)
        return int.from_bytes(ram.read(self.args[0]), "little")

    def __setitem__(self, address, value):
        self.seek(address)
        ram.write(value.to_bytes(self.args[0], "little"))


sys.modules.update({"machine": WLAN(), "os": WLAN(os), "socket": WLAN(socket)})
