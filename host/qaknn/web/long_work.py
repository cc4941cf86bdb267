"""A route whose answer can take minutes, and must not hold up the server's end."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.live.interruption import interrupt

_LOOK_S = 0.1


def slow_get(path: str, answer: Callable[[], Any], kind: type[Response] = JSONResponse) -> Route:
    """`answer` must change nothing, since it is interrupted when the server stops."""

    def work(result: Future[Any]) -> None:
        try:
            result.set_result(answer())
        except Exception as error:
            result.set_exception(error)
        except SystemExit:
            return  # it was interrupted, and nobody waits any more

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
        await asyncio.to_thread(interrupt, thread)
        raise HTTPException(503, "The server is stopping. Try again once it is back.")

    return Route(path, endpoint)
