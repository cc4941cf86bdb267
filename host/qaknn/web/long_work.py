"""A route whose answer can take minutes, and must not hold up the server's end."""

import asyncio
import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

_LOOK_S = 0.1
_LAST_LOOKS = 20  # within the time that the server gives its requests to end


class _Interrupted(BaseException):
    """No `except Exception` catches it."""


def slow_get(path: str, answer: Callable[[], Any], kind: type[Response] = JSONResponse) -> Route:
    """`answer` must change nothing, since it is interrupted when the server stops."""

    def work(result: Future[Any]) -> None:
        try:
            result.set_result(answer())
        except Exception as error:
            result.set_exception(error)
        except _Interrupted:
            return  # nobody waits any more

    async def endpoint(request: Request) -> Response:
        result = Future[Any]()
        result.set_running_or_notify_cancel()
        thread = threading.Thread(target=work, args=[result], daemon=True)
        thread.start()
        awaited = asyncio.wrap_future(result)
        while not request.state.is_closing():
            await asyncio.wait([awaited], timeout=_LOOK_S)
            if awaited.done():
                return kind(awaited.result())
        awaited.cancel()
        await _interrupt(thread)
        raise HTTPException(503, "The server is stopping. Try again once it is back.")

    return Route(path, endpoint)


async def _interrupt(thread: threading.Thread) -> None:
    """As Ctrl-C does to the main thread. One left inside C++ code would abort Python's exit."""
    # It can land in a finaliser, where Python would print it and go on. So it is sent again.
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if lost.exc_type is _Interrupted else report(lost)
    for _ in range(_LAST_LOOKS):
        if not (thread.is_alive() and thread.ident):
            return
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident), ctypes.py_object(_Interrupted)
        )
        await asyncio.sleep(_LOOK_S)
