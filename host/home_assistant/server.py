"""`POST /api/readings` of `qaknn serve`, and the ways in which it fails."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

import aiohttp
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession

_TIMEOUT_S = 5


class PushError(Exception):
    key = "cannot_connect"  # of its message in translations/en.json


class WrongToken(PushError):
    key = "invalid_auth"


class Untrusted(PushError):
    key = "untrusted"


class Refused(PushError):
    key = "refused"


class NotQaknn(PushError):
    key = "not_qaknn"


class Server:
    def __init__(self, hass: HomeAssistant, url: str, token: str) -> None:
        self.url = url
        self._token = token
        self._session = async_get_clientsession(hass)

    async def push(self, readings: Sequence[dict[str, Any]] = (), **news: Any) -> str | None:
        """Gives what the server has found wrong with a reading or a tag."""
        status, answer = await self._post({"readings": readings, **news})
        if status == HTTPStatus.OK and "accepted" in answer:
            return answer.get("problem")
        if status == HTTPStatus.UNAUTHORIZED and "error" in answer:
            raise WrongToken
        if status != HTTPStatus.NOT_FOUND and "error" in answer:
            raise Refused(answer["error"])
        raise NotQaknn(f"HTTP status {status}")

    async def _post(self, body: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        if not (self._token.isascii() and self._token.isprintable()):
            raise WrongToken
        try:
            async with self._session.post(
                f"{self.url}/api/readings",
                json=body,
                headers={"Authorization": f"Bearer {self._token}"},
                timeout=aiohttp.ClientTimeout(total=_TIMEOUT_S),
                allow_redirects=False,  # readings go nowhere but where the user has said
            ) as response:
                try:
                    answer = await response.json()
                except (aiohttp.ContentTypeError, ValueError):
                    answer = None
                return response.status, answer if isinstance(answer, dict) else {}
        except aiohttp.ClientConnectorCertificateError as error:
            raise Untrusted(error.certificate_error) from error
        except TimeoutError as error:
            raise PushError(f"no answer in {_TIMEOUT_S} s") from error
        except aiohttp.ClientError as error:
            raise PushError(error) from error
