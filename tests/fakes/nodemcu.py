"""A NodeMCU on a pseudo-terminal: a bootloader, then real MicroPython at the board's heap size."""

import contextlib
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

from tests.fakes.bootloader import SYNC, Bootloader
from tests.fakes.sdk import Sdk

MICROPYTHON = Path(__file__).parents[2] / ".tools/micropython/bin/micropython"
HEAP = "38k"
PATIENCE_S = 60  # only a fault takes this long, however busy the computer is
RAW_BANNER = b"raw REPL; CTRL-B to exit\r\n>"
UART_BYTES_PER_S = 11520


class NodeMcu:
    def __init__(self, folder, mac="5c:cf:7f:00:00:01"):
        self.files = folder / "flash"
        self.port = str(folder / "ttyUSB")
        self.files.mkdir(parents=True)
        self.sdk = Sdk(folder / "ram", mac)
        self.bootloader = Bootloader(mac, self._erase)
        self.boots_in = {"dio", "dout"}
        self.real_uart = False
        self.output = b""
        self._process = self._usb = self._uart = None
        self._lock = threading.RLock()
        self._closed = False
        self._calls = socket.create_server(("127.0.0.1", 0))
        self.plug_in()
        self._relay = threading.Thread(target=self._relay_forever, daemon=True)
        self._relay.start()

    def install(self, files, config):
        """As flashing would leave it, without the wait."""
        self.bootloader.flash = b"\xe9\x01\x02"
        self.bootloader.whole = True
        for path in files:
            shutil.copy(path, self.files)
        (self.files / "config.json").write_text(json.dumps(config))
        self.reset()

    def reset(self, cause=6):
        with self._lock:
            self.power_off()
            self.sdk.cause = cause
            self.output = b""
            self.sdk.power_on()
            mode = (
                {2: "dio", 3: "dout"}.get(self.bootloader.flash[2]) if self.bootloader.whole else 0
            )
            if mode in self.boots_in:
                self._start(run_main=(self.files / "main.py").exists())

    def power_off(self):
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.wait()
                os.close(self._uart)
            self._process = self._uart = None

    def plug_in(self):
        import tty

        with self._lock:
            self._usb, self._host_end = os.openpty()
            tty.setraw(self._host_end)
            os.set_blocking(self._usb, False)
            Path(self.port).symlink_to(os.ttyname(self._host_end))

    def pull_cable(self):
        with self._lock:
            self.power_off()
            if self._usb is not None:
                Path(self.port).unlink()
                os.close(self._usb)
                os.close(self._host_end)
            self._usb = None

    def close(self):
        self._closed = True
        socket.create_connection(self._calls.getsockname()).close()  # wakes the relay
        self._relay.join()
        self.pull_cable()
        self._calls.close()

    def type(self, keys):
        """As if the host had sent them, whoever has the port open."""
        os.write(self._host_end, keys)

    def wait_for(self, text, timeout_s=PATIENCE_S):
        deadline = time.monotonic() + timeout_s
        while text not in self.output:
            assert time.monotonic() < deadline, f"no {text} in {self.output[-600:]}"
            time.sleep(0.01)

    def _erase(self):
        shutil.rmtree(self.files)
        self.files.mkdir()
        self.sdk.erase()

    def _start(self, run_main, soft=False):
        import tty

        self._uart, board_end = os.openpty()
        tty.setraw(board_end)
        environment = {
            "MICROPYPATH": f":{Path(__file__).parent / 'board'}",
            "SDK_PORT": str(self._calls.getsockname()[1]),
            "SDK_RAM": str(self.sdk.ram),
        }
        # The stand-ins are loaded first: on a board they are built in, and need no compiling.
        script = "import network" + (";import main" if run_main else "")
        self._process = subprocess.Popen(
            [MICROPYTHON, "-X", f"heapsize={HEAP}", "-i", "-c", script],
            **dict.fromkeys(("stdin", "stdout", "stderr"), board_end),
            cwd=self.files,
            env=environment,
        )
        os.close(board_end)
        self._at_prompt = False
        self._running_main = run_main
        if soft:  # the unix port ends at a soft reset, where a board comes back in raw mode
            self._read_until(b">>> ")
            os.write(self._uart, b"\x01")
            self._read_until(RAW_BANNER)
            self._at_prompt = True
            self._to_host(b"soft reboot\r\n" + RAW_BANNER)

    def _read_until(self, text):
        seen = b""
        while not seen.endswith(text):
            if self._calls in select.select([self._uart, self._calls], [], [], PATIENCE_S)[0]:
                self._accept()
            else:
                seen += self._read()
        self.output += seen

    def _read(self):
        """The unix port ends printed lines with a bare LF, where a board sends CR LF."""
        return re.sub(rb"(?<!\r)\n", b"\r\n", os.read(self._uart, 4096))

    def _accept(self):
        threading.Thread(target=self._serve, args=[self._calls.accept()[0]], daemon=True).start()

    def _relay_forever(self):
        while not self._closed:
            ends = [end for end in (self._usb, self._uart, self._calls) if end is not None]
            with contextlib.suppress(OSError):
                select.select(ends, [], [], 0.05)
            with self._lock:
                ends = [end for end in (self._usb, self._uart, self._calls) if end is not None]
                ready = select.select(ends, [], [], 0)[0]
                if self._calls in ready:
                    self._accept()
                elif self._uart in ready:
                    self._from_board()
                elif self._usb in ready:
                    with contextlib.suppress(BlockingIOError):
                        self._from_host(os.read(self._usb, 65536))

    def _from_board(self):
        try:
            data = self._read()
        except OSError:
            data = b""
        if not data:
            self.power_off()
            self._start(run_main=False, soft=True)
            return
        self.output += data
        self._at_prompt |= b">>> " in self.output[-len(data) - 4 :]
        self._to_host(data)

    def _to_host(self, data):
        self._uart_delay(data)
        with contextlib.suppress(BlockingIOError):  # nobody is reading
            os.write(self._usb, data)

    def _uart_delay(self, data):
        if self.real_uart:
            time.sleep(len(data) / UART_BYTES_PER_S)

    def _from_host(self, data):
        # A pseudo-terminal has no reset lines, so what the host sends shows what it did with them.
        if data.startswith(SYNC):
            self.power_off()
        if not self._process and self.bootloader.is_for_me(data):
            self._to_host(self.bootloader.feed(data))
            return
        if not self._process:
            self.reset()
        if not self._process:
            return
        self._uart_delay(data)
        if not self._at_prompt and (b"\x03" in data or not self._running_main):
            self._interrupt()
        os.write(self._uart, data)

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
                if name in ("reset", "crash"):
                    self.sdk.misuse += ["bad address"] * (name == "crash")
                    self.reset(4 if name == "reset" else 2)
                    return
                self.sdk.calls.append((name, *arguments))
                connection.sendall(self._reply(name, arguments).encode())

    def _reply(self, name, arguments):
        try:
            value = getattr(self.sdk, name)(*arguments)
        except OSError as error:
            return name + json.dumps([str(error), None]) + "\n"
        if name != "scan":
            return name + json.dumps([None, value]) + "\n"
        rows = [
            f"{n.bssid.replace(':', '')}{n.channel:02x}{n.rssi + 128:02x}{n.ssid.hex()}\n"
            for n in value
        ]
        return f"scan[null,{len(rows)}]\n" + "".join(rows)
