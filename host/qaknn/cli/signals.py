"""Being stopped from outside: by systemd, by `kill`, or by closing the terminal."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def signals_as_ctrl_c() -> Iterator[None]:
    """SIGTERM and a closed terminal leave the block in good order, as Ctrl-C does."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    usual = {
        number: signal.signal(number, signal.default_int_handler)
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


@contextmanager
def until_stopped() -> Iterator[None]:
    """For a command that has no end of its own, so that being stopped is no failure."""
    with signals_as_ctrl_c(), suppress(KeyboardInterrupt):
        yield
