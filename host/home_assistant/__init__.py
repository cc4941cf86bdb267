"""Forward what Home Assistant's Bluetooth scanners hear of chosen devices to `qaknn serve`.

This runs inside Home Assistant, where qaknn is not installed. It only listens to Home Assistant's
own Bluetooth manager: a proxy has one subscriber, and a second would take it away.
"""

import asyncio
import logging
import time
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_TOKEN, CONF_URL
from homeassistant.core import HomeAssistant

from .listener import Listener
from .names import TAGS, receivers
from .server import PushError, Server, WrongToken

log = logging.getLogger(__name__)

_BATCH_S = 0.5
_RETRY_S = 3.0
_REMINDER_S = 10.0  # a server that has restarted needs to hear again who is offline


async def async_setup_entry(hass: HomeAssistant, entry: ConfigEntry) -> bool:
    listener = Listener(hass, entry.options[TAGS])
    entry.async_on_unload(listener.stop)
    entry.async_create_background_task(hass, _forward(hass, entry, listener), "qaknn")
    return True


async def async_unload_entry(hass: HomeAssistant, entry: ConfigEntry) -> bool:
    return True


async def _forward(hass: HomeAssistant, entry: ConfigEntry, listener: Listener) -> None:
    """Readings that cannot be sent are dropped, as they would tell where a tag no longer is."""
    server = Server(hass, entry.data[CONF_URL], entry.data[CONF_TOKEN])
    tags = [{"name": name, "identity": each} for each, name in entry.options[TAGS].items()]
    told: list[dict[str, Any]] = []
    reminder_due = 0.0
    logged = None
    while True:
        await asyncio.sleep(_BATCH_S)
        listener.refresh()
        current = receivers(hass)
        # To the server, a reading means that its receiver is online.
        online = {each["receiver"] for each in current if each["online"]}
        readings = [each for each in listener.take() if each["receiver"] in online]
        try:
            if current != told or time.monotonic() >= reminder_due:
                problem = await server.push(readings, receivers=current, tags=tags)
                told = current
                reminder_due = time.monotonic() + _REMINDER_S
                if problem and problem != logged:
                    log.warning("qaknn at %s says: %s", server.url, problem)
                logged = problem
            elif readings:
                await server.push(readings)
        except WrongToken:
            entry.async_start_reauth(hass)
            return
        except PushError as error:
            if logged != "down":
                log.warning("Readings are dropped until %s takes them: %s", server.url, error)
            logged = "down"
            reminder_due = 0.0
            await asyncio.sleep(_RETRY_S)
            listener.take()
