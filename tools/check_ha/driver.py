"""Home Assistant's core, recorder and MQTT integration, run by its own Python.

Plain `hass` would also load analytics and look for routes to the outside.
Usage: python -m tools.check_ha.driver FOLDER PORT. It answers each line of JSON with another.
"""

import asyncio
import json
import logging
import sqlite3
import sys
from contextlib import closing
from typing import Any

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.helpers import entity_registry, recorder
from homeassistant.setup import async_setup_component

from tools.check_ha import radios

# The recorder notes its own housekeeping every five minutes, with or without us.
EVENTS = "events join event_types t using (event_type_id) where t.event_type not like 'recorder%'"
TABLES = ("states", "state_attributes", "event_data", "statistics", "statistics_short_term")
PERSON = {"id": "owner", "name": "Owner", "device_trackers": ["device_tracker.tag"]}


async def start(folder: str, port: int) -> Any:
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    hass.config.components.update({"http", "file_upload", "image_upload"})
    recorder.async_initialize_recorder(hass)
    config = {"recorder": {"commit_interval": 1}, "person": [PERSON]}
    for component in ("homeassistant", "recorder", "mqtt", "person"):
        if not await async_setup_component(hass, component, config):
            raise RuntimeError(f"{component} could not be set up")
    await hass.async_start()
    if not hass.config_entries.async_entries("mqtt"):
        flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
        other = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
        broker = {"broker": "127.0.0.1", "port": port, "other_settings": other}
        await hass.config_entries.flow.async_configure(flow["flow_id"], broker)
    return hass


async def entities(hass: Any) -> dict[str, Any]:
    """All that are registered or have a state."""
    registered = entity_registry.async_get(hass).entities
    disabled = {name: {"state": "disabled"} for name in registered}
    return disabled | {
        state.entity_id: {"state": state.state, **state.attributes}
        for state in hass.states.async_all()
    }


async def rows(hass: Any) -> int:
    await recorder.get_instance(hass).async_block_till_done()
    with closing(sqlite3.connect(hass.config.path("home-assistant_v2.db"))) as database:
        queries = [f"select count(*) from {table}" for table in (*TABLES, EVENTS)]
        counts = [database.execute(query).fetchone() for query in queries]
    return sum(count for (count,) in counts)


async def main(folder: str, port: int) -> None:
    logging.basicConfig(level=logging.WARNING)
    hass = await start(folder, port)
    questions: dict[str, Any] = {"entities": entities, "rows": rows, **radios.QUESTIONS}
    while line := (await asyncio.to_thread(sys.stdin.readline)).strip():
        question, *arguments = json.loads(line)
        answer = await questions[question](hass, *arguments)
        print(json.dumps(answer, default=str), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
