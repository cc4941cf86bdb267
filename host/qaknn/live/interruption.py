"""Ending a background computation at once, as Ctrl-C does in the main thread.

Python does not wait for a daemon thread. But one that comes back from scipy's C++ code while
Python is shutting down aborts the process, so it has to be brought out first.
"""

import atexit
import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LOOK_S = 0.02
_PATIENCE_S = 2.0

_computing: list[threading.Thread] = []
_exiting = threading.Event()


@contextmanager
def ended_at_exit() -> Iterator[None]:
    """Round a computation that a daemon thread may run, and that is safe to stop anywhere."""
    thread = threading.current_thread()
    _computing.append(thread)
    try:
        if _exiting.is_set() and thread.daemon:
            raise SystemExit
        yield
    except Exception:
        if _exiting.is_set() and thread.daemon:  # an import may have made an error of our request
            raise SystemExit from None
        raise
    finally:
        _computing.remove(thread)


def interrupt(thread: threading.Thread) -> None:
    """Raise SystemExit in that thread, which ends it quietly, and wait a little for that."""
    # It can land in a finaliser, where Python would print it and go on. So it is sent again.
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if lost.exc_type is SystemExit else report(lost)
    deadline = time.monotonic() + _PATIENCE_S
    try:
        while thread.ident and thread.is_alive() and time.monotonic() < deadline:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
            )
            thread.join(_LOOK_S)
    finally:
        sys.unraisablehook = report


@atexit.register
def _end_all() -> None:
    _exiting.set()
    for thread in list(_computing):
        interrupt(thread)
