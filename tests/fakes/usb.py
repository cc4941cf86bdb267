"""A board's serial port as the computer sees it: a pseudo-terminal, and a line in the USB list."""

import contextlib
import os
import select
from types import SimpleNamespace

BRIDGE = (0x1A86, 0x7523)
NATIVE = (0x303A, 0x1001)
MICROPYTHON_USB = (0x303A, 0x4001)
BUFFERED_S = 1.0  # a computer holds at least this much of a real board's output


class Usb:
    def __init__(self, folder, usb_id):
        self.id = usb_id
        self.path = folder / "ttyUSB"
        self.board_end = self.host_end = None
        self._changes = 0
        self._is_unread = False

    def plug_in(self):
        import tty

        self.board_end, self.host_end = os.openpty()
        tty.setraw(self.host_end)
        os.set_blocking(self.board_end, False)
        self.path.symlink_to(os.ttyname(self.host_end))

    def pull(self):
        if self.board_end is not None:
            self.path.unlink()
            os.close(self.board_end)
            os.close(self.host_end)
        self.board_end = None

    def come_back_as(self, usb_id):
        self.pull()
        self.id = usb_id
        self._changes += 1
        self.path = self.path.with_name(f"ttyACM{self._changes}")
        self.plug_in()

    def write(self, data):
        """A fake can fill the port in milliseconds, so a busy reader gets its time by waiting."""
        while data:
            wait_s = 0 if self._is_unread else BUFFERED_S
            self._is_unread = not select.select([], [self.board_end], [], wait_s)[1]
            if self._is_unread:
                return
            with contextlib.suppress(BlockingIOError):
                data = data[os.write(self.board_end, data) :]

    def listing(self):
        """As pyserial's `comports` has it."""
        vid, pid = self.id
        socket = f"1-{self.path.parent.name}:1.0"
        entry = SimpleNamespace(device=str(self.path), vid=vid, pid=pid, location=socket)
        return [entry] if self.path.exists() else []
