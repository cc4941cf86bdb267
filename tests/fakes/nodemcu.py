"""A board on a pseudo-terminal: a bootloader, then real MicroPython at the board's heap size."""

import contextlib
import json
import math
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from qaknn.boards.mpremote import MANIFEST, manifest
from tests.fakes.bootloader import SYNC, Bootloader
from tests.fakes.sdk import ESP8266_HEAP, GOT_IP, BadAddressError, Sdk
from tests.fakes.uart import ARMED_S, DEAF_S, START_S, Uart
from tests.fakes.usb import BRIDGE, MICROPYTHON_USB, NATIVE, Usb

MICROPYTHON = Path(__file__).parents[2] / ".tools/micropython/bin/micropython"
ESP32_HEAP = "160k"
PATIENCE_S = 60  # only a fault takes this long, however busy the computer is
RAW_BANNER = b"raw REPL; CTRL-B to exit\r\n>"
UART_BYTES_PER_S = 11520
RESET_CAUSES = {
    "esp8266": {"button": 6, "reset": 4, "crash": 2},
    "esp32": {"button": 1, "reset": 2, "crash": 2},
}


@cache
def _stand_ins():
    """Compiled, since compiling on the board would leave every local name in its heap."""
    folder = TemporaryDirectory(prefix="qaknn-")
    for module in ("network", "bluetooth"):
        source = Path(__file__).parent / f"board/{module}.py"
        options = ["-O3", "-s", module, "-o", f"{folder.name}/{module}.mpy"]
        subprocess.run([MICROPYTHON.with_name("mpy-cross"), *options, source], check=True)
    return folder


class NodeMcu:
    """It starts and reads at once, unless a test sets `uart.speed`."""

    def __init__(self, folder, mac="5c:cf:7f:00:00:01", chip="esp8266", native_usb=False):
        self.chip = chip
        self.family = "esp8266" if chip == "esp8266" else "esp32"
        self.heap = ESP8266_HEAP if chip == "esp8266" else ESP32_HEAP
        self.files = folder / "flash"
        self.files.mkdir(parents=True)
        self.sdk = Sdk(folder / "ram", mac, chip)
        self.bootloader = Bootloader(mac, self._erase, chip)
        self.usb = Usb(folder, NATIVE if native_usb else BRIDGE)
        self.uart = Uart()
        self.boots_in = {"dio", "dout"}
        self.real_uart = False
        self.output = b""
        self._changes_port = native_usb and chip == "esp32s3"
        self._process = self._stdio = None
        self._start_s = None  # while it is starting, how long that takes
        self._lock = threading.RLock()
        self._closed = False
        self._calls = socket.create_server(("127.0.0.1", 0))
        self.plug_in()
        self._relay = threading.Thread(target=self._relay_forever, daemon=True)
        self._relay.start()

    @property
    def port(self):
        return str(self.usb.path)

    def install(self, files, config):
        """As flashing would leave it, without the wait. `files` are `firmware.compiled`."""
        self.bootloader.flash = b"\xe9\x01\x02"
        self.bootloader.whole = True
        for path in files:
            shutil.copy(path, self.files)
        (self.files / MANIFEST).write_text(manifest(files))
        (self.files / "config.json").write_text(json.dumps(config))
        self.reset()

    def reset(self, cause=None):
        with self._lock:
            self.power_off()
            self.sdk.cause = RESET_CAUSES[self.family]["button"] if cause is None else cause
            self.output = b""
            self.sdk.power_on()
            self.uart.restart()
            if self.bootloader.flash_mode not in self.boots_in:
                return
            if self._changes_port:
                self.usb.come_back_as(MICROPYTHON_USB)
            self._running_main = (self.files / "main.py").exists()
            form = ".mpy" if any(self.files.glob("*.mpy")) else ".py"
            self._start_s = START_S[form] if self._running_main else DEAF_S
            self._keep_time()

    def power_off(self):
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.wait()
                os.close(self._stdio)
            self._process = self._stdio = self._start_s = None

    def plug_in(self):
        with self._lock:
            self.usb.plug_in()

    def pull_cable(self):
        with self._lock:
            self.power_off()
            self.usb.pull()

    def close(self):
        self._closed = True
        socket.create_connection(self._calls.getsockname()).close()  # wakes the relay
        self._relay.join()
        self.pull_cable()
        self._calls.close()

    def type(self, keys):
        """As if the host had sent them, whoever has the port open."""
        os.write(self.usb.host_end, keys)

    def wait_for(self, text, timeout_s=PATIENCE_S):
        """A WSTA that can join its router is not taken for ready until it has."""
        deadline = time.monotonic() + timeout_s
        while text not in self.output:
            assert time.monotonic() < deadline, f"no {text} in {self.output[-600:]}"
            time.sleep(0.01)
        if text.endswith(b"ready") and b"WSTA" in self.output:
            config = json.loads((self.files / "config.json").read_text())
            if (config["router_ssid"], config["router_password"]) == self.sdk.router:
                self.hurry_until(lambda: self.sdk.state == GOT_IP)

    def hurry_until(self, condition):
        """Meanwhile the board's clock runs twenty times as fast."""
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            self.sdk.skipped_s += 0.1
            time.sleep(0.005)
            self.sdk.end_join()

    def _erase(self):
        shutil.rmtree(self.files)
        self.files.mkdir()
        self.sdk.erase()

    def _start(self, run_main, soft=False):
        import tty

        self._start_s = None
        self._stdio, board_end = os.openpty()
        tty.setraw(board_end)
        environment = {
            "MICROPYPATH": f":{_stand_ins().name}",
            "FAKE_SDK_PORT": str(self._calls.getsockname()[1]),
            "FAKE_SDK_RAM": str(self.sdk.ram),
            "FAKE_SDK_HEARD": str(self.sdk.heard),
        }
        # The stand-ins are loaded first: on a board they are built in.
        script = "import network" + (";import main" if run_main else "")
        self._process = subprocess.Popen(
            [MICROPYTHON, "-X", f"heapsize={self.heap}", "-i", "-c", script],
            **dict.fromkeys(("stdin", "stdout", "stderr"), board_end),
            cwd=self.files,
            env=environment,
        )
        os.close(board_end)
        self._at_prompt = False
        self._running_main = run_main
        if soft:  # the unix port ends at a soft reset, where a board comes back in raw mode
            self._read_until(b">>> ")
            os.write(self._stdio, b"\x01")
            self._read_until(RAW_BANNER)
            self._at_prompt = True
            self._to_host(b"soft reboot\r\n" + RAW_BANNER)

    def _read_until(self, text):
        seen = b""
        while text not in seen:
            if self._calls in select.select([self._stdio, self._calls], [], [], PATIENCE_S)[0]:
                self._accept()
            else:
                seen += self._read()
        self.output += seen

    def _read(self):
        """The unix port ends printed lines with a bare LF, where a board sends CR LF."""
        return re.sub(rb"(?<!\r)\n", b"\r\n", os.read(self._stdio, 4096))

    def _accept(self):
        threading.Thread(target=self._serve, args=[self._calls.accept()[0]], daemon=True).start()

    def _relay_forever(self):
        while not self._closed:
            timed = self.uart.waiting or self._start_s
            with contextlib.suppress(OSError):
                select.select(self._ends(), [], [], 0.003 if timed else 0.05)
            with self._lock:
                self._keep_time()
                ready = select.select(self._ends(), [], [], 0)[0]
                if self._calls in ready:
                    self._accept()
                elif self._stdio in ready:
                    self._from_board()
                elif self.usb.board_end in ready:
                    with contextlib.suppress(BlockingIOError):
                        self._from_host(os.read(self.usb.board_end, 65536))

    def _ends(self):
        return [end for end in (self.usb.board_end, self._stdio, self._calls) if end is not None]

    def _keep_time(self):
        if self._start_s and self.uart.up_for(self._start_s):
            self._start(self._running_main)
        if self._process and (data := self.uart.take(everything=self._at_prompt)):
            with contextlib.suppress(OSError):  # the process has just ended
                os.write(self._stdio, data)

    def _from_board(self):
        try:
            data = self._read()
        except OSError:
            data = b""
        if not data:
            self.power_off()
            friendly = self.output.rfind(b">>> ") > self.output.rfind(RAW_BANNER)
            run_main = self._at_prompt and friendly and (self.files / "main.py").exists()
            self._start(run_main, soft=not run_main)
            return
        self.output += data
        self._at_prompt |= b">>> " in self.output[-len(data) - 4 :]
        self._to_host(data)

    def _to_host(self, data):
        self._uart_delay(data)
        self.usb.write(data)

    def _uart_delay(self, data):
        if self.real_uart:
            time.sleep(len(data) / UART_BYTES_PER_S)

    def _from_host(self, data):
        # A pseudo-terminal has no reset lines, so what the host sends shows what it did with them.
        if data.startswith(SYNC):
            self.power_off()
            if self.usb.id == MICROPYTHON_USB:
                self.usb.come_back_as(NATIVE)
                return
        if not (self._process or self._start_s):
            if self.bootloader.is_for_me(data):
                self._to_host(self.bootloader.feed(data))
                return
            self.reset()
            if self._changes_port:
                return
        if (self._process or self._start_s) and self.uart.up_for(DEAF_S):
            self._uart_delay(data)
            self._receive(data)

    def _receive(self, data):
        stops = b"\x03" in data and self.uart.up_for(ARMED_S)
        if self._start_s and stops:
            self._start(run_main=False)
        if self._process and not self._at_prompt and (stops or not self._running_main):
            self._interrupt()
        keeps_up = self.uart.speed == math.inf and not (self.uart.scanning or self.uart.waiting)
        if self._process and (self._at_prompt or keeps_up):
            os.write(self._stdio, self.uart.take(everything=True) + data)
        else:
            self.uart.receive(data)

    def _interrupt(self):
        if self._running_main:
            self._process.send_signal(signal.SIGINT)
        try:
            self._read_until(b">>> ")
        except OSError:  # between programs the signal ends the unix port; a board shows its prompt
            self.power_off()
            self._start(run_main=False)
            self._read_until(b">>> ")
        self._at_prompt = True

    def _serve(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, contextlib.suppress(OSError):
            for line in connection.makefile("rb"):
                name, arguments, settings = json.loads(line)
                arguments += [settings] if settings else []
                if name == "reset":
                    self.reset(RESET_CAUSES[self.family]["reset"])
                    return
                self.sdk.calls.append((name, *arguments))
                self.uart.scanning = name == "scan"
                try:
                    reply = self._reply(name, arguments)
                except BadAddressError:
                    self.sdk.misuse.append("bad address")
                    self.reset(RESET_CAUSES[self.family]["crash"])
                    return
                if name == "scan":
                    with self._lock:  # what piled up is there before the firmware goes on
                        self.uart.scanning = False
                        self._keep_time()
                connection.sendall(reply.encode())

    def _reply(self, name, arguments):
        try:
            value = getattr(self.sdk, name)(*arguments)
        except OSError as error:
            return name + json.dumps([str(error), None]) + "\n"
        return name + json.dumps([None, value]) + "\n"
