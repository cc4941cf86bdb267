"""Each check gets a new site, broker and Home Assistant, and yields what it has found."""

import csv
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import requests

from qaknn.store.edits import Editor
from qaknn.store.transfers import import_survey
from tests import helpers
from tests.mqtt.mosquitto import Listener
from tools.check_ha.assistant import Assistant, require
from tools.check_ha.day import rows_in_a_day
from tools.check_ha.house import EAST, GRACE_S, WEST, House
from tools.check_ha.tags import tags

_MOST_ROWS_A_DAY = 500
_REST_S = 40
_IN_THE_EAST: dict[str, str | None] = {
    "sensor.tag_zone": "east",
    "sensor.tag_status": "ok",
    "device_tracker.tag": "home",
    "binary_sensor.house_east_occupancy": "on",
    "binary_sensor.house_west_occupancy": "off",
}


def rest(house: House, assistant: Assistant) -> Iterator[str]:
    with house.wsta("tag", EAST) as carrier, house.served():
        assistant.shows(_IN_THE_EAST | {"sensor.tag_x": "disabled", "person.owner": "home"})
        time.sleep(3)
        before = assistant.rows()
        time.sleep(_REST_S)
        rows = assistant.rows() - before
        require(rows == 0, f"{rows} rows were written at rest")
        yield f"{rows} rows in {_REST_S} s of `serve`"
        helpers.run("live", house.site.path, "--mqtt", house.broker.url, "--count", 20, "--json")
        with helpers.running("live", house.site.path, "--mqtt", house.broker.url, "--json") as live:
            live.stdout.readline()
            time.sleep(2)
            live.kill()
        time.sleep(3)
        rows = assistant.rows() - before
        require(rows == 0, f"`live` beside `serve` made {rows} rows")
        yield f"{rows} rows from a `live` that ends and one that is killed"
        carrier.x, carrier.y = WEST
        assistant.shows({"sensor.tag_zone": "west"})
        time.sleep(3)
        rows = assistant.rows() - before
        require(rows > 0, "the recorder has missed a move")
        yield f"{rows} rows for a first move to another zone"


def day(house: House, assistant: Assistant) -> Iterator[str]:
    for method in ("radio-map", "quartile-centroid"):
        rows, changes = rows_in_a_day(
            house.room, house.broker.url, method, (1.6, 2.8), assistant.rows
        )
        found = f"{rows} rows 15 cm from a border with {method}, whose zone changed {changes} times"
        require("sensor.tag_zone" in assistant.entities(), "the WSTA was never discovered")
        require(rows < _MOST_ROWS_A_DAY, found)
        yield found


def presence(house: House, assistant: Assistant) -> Iterator[str]:
    with ExitStack() as board, house.served():
        carrier = board.enter_context(house.wsta("tag", EAST))
        assistant.shows(_IN_THE_EAST | {"binary_sensor.house_ap1_problem": "off"})
        assistant.shows({"binary_sensor.house_stale_survey": "off"})
        with house.wsta("keys", WEST):
            assistant.shows({"sensor.house_east_count": "1", "sensor.house_west_count": "1"})
            carrier.x, carrier.y = WEST
            lag_s = assistant.shows({"sensor.tag_zone": "west", "sensor.house_west_count": "2"})
            wstas = assistant.entities()["sensor.house_west_count"]["wstas"]
            require(wstas == ["keys", "tag"], f"the west has {wstas}")
            yield f"a move to another zone shows after {lag_s:.1f} s"
        house.room.dead_aps.add("AP1")
        assistant.shows({"sensor.keys_status": "lost", "sensor.keys_zone": "west"})
        assistant.shows({"device_tracker.keys": "not_home"})
        time.sleep(30)
        assistant.shows({"sensor.keys_status": "lost", "sensor.keys_last_seen_in": "west"})
        yield "`lost` still shows after 30 s, with the last zone"
        assistant.shows({"binary_sensor.house_ap1_problem": "on"})
        assistant.shows({"sensor.house_aps_with_a_problem": "1"})
        house.room.dead_aps.clear()
        assistant.shows({"binary_sensor.house_ap1_problem": "off"})
        yield "a dead AP shows as a problem, which clears when it is back"
        board.close()
        assistant.shows({"sensor.tag_status": "lost", "person.owner": "home"})
        away_s = assistant.shows({"person.owner": "not_home", "sensor.tag_zone": "unavailable"})
        require(away_s > GRACE_S - 1, f"the grace lasted {away_s:.1f} s")
        assistant.shows({"binary_sensor.house_west_occupancy": "off"})
        yield f"the person is away {away_s:.1f} s after `lost`, with a grace of {GRACE_S} s"


def outages(house: House, assistant: Assistant) -> Iterator[str]:
    gone: dict[str, str | None] = dict.fromkeys(_IN_THE_EAST, "unavailable")
    broker = house.broker
    with house.wsta("tag", EAST):
        for remembers in (True, False):
            broker.kill()
            with house.served() as server:
                helpers.until(lambda server=server: "Waiting" in server.notes())
                broker.start(remembers=remembers)
                assistant.shows(_IN_THE_EAST)
                time.sleep(2)
                broker.kill()
                server.kill()
                died = time.monotonic()
            broker.start(remembers=remembers)
            house.await_assistant()
            assistant.shows(gone)
            stale_s = time.monotonic() - died
            kind = "remembers" if remembers else "forgets"
            yield f"all die, and a broker that {kind} returns: unavailable after {stale_s:.0f} s"

        with house.served() as server, Listener(broker) as listener:
            assistant.shows(_IN_THE_EAST)
            for frozen_s in (4, 12):
                with broker.frozen():
                    time.sleep(frozen_s)
                listener.heard.clear()
                helpers.until(lambda: len(listener.payloads("/fix")) > 10)
                oldest_s = max(listener.fix_ages_s())
                require(oldest_s < 1.5, f"a fix came {oldest_s:.1f} s old")
                yield f"frozen for {frozen_s} s, the oldest fix then is {oldest_s:.1f} s old"
            assistant.shows(_IN_THE_EAST)
            broker.kill()
            broker.start("allow_anonymous false")
            helpers.until(lambda: "not authorized" in server.notes())
            yield "a login that is refused later is reported"
            broker.kill()
            broker.start()
            house.await_assistant()
            time.sleep(3)
            assistant.shows(_IN_THE_EAST)
            server.kill()
            stale_s = assistant.shows(gone)
            require(stale_s < 3, f"the last will took {stale_s:.0f} s")
            yield f"`serve` is killed: unavailable after {stale_s:.1f} s"


def copy(house: House, assistant: Assistant) -> Iterator[str]:
    with house.wsta("tag", EAST), house.served():
        assistant.shows(_IN_THE_EAST)
        cabin = shutil.copytree(house.site.path, house.folder / "cabin")
        time.sleep(3)
        before = assistant.rows()
        with house.served(site=cabin) as server:
            helpers.until(lambda: "is a copy" in server.notes())
            time.sleep(1)
            server.kill()
        time.sleep(3)
        rows = assistant.rows() - before
        require(rows == 0, f"a copy made {rows} rows")
        yield f"a copy is told so, and makes {rows} rows, though it is killed"
        with house.served(site=cabin) as server:
            helpers.until(lambda: "is a copy" in server.notes())
            helpers.run("token", cabin, "--new-mqtt-id")
            lag_s = assistant.shows({"sensor.cabin_aps_with_a_problem": "0"})
            assistant.shows(_IN_THE_EAST)
            yield f"with a new id, it has entities of its own after {lag_s:.1f} s"


def changes(house: House, assistant: Assistant) -> Iterator[str]:
    def is_without(word: str) -> None:
        assistant.shows({name: None for name in assistant.entities() if word in name})

    editor = Editor(house.site)
    house.announce_as_first_release("tag")
    house.announce_as_first_release("sold")
    assistant.shows({"sensor.tag_zone": "unavailable", "sensor.sold_x": "unavailable"})
    with ExitStack() as boards:
        for name in ("tag", "keys", "bike", "cart"):
            boards.enter_context(house.wsta(name, EAST))
        with house.served():
            assistant.shows(_IN_THE_EAST | {"sensor.tag_x": "3.1", "sensor.keys_zone": "east"})
            is_without("sold")
            yield "0.1.0's entities keep their ids, and those of a WSTA that has gone are removed"
            editor.remove_wsta("keys")
            editor.rename_zone("west", "den")
            editor.rename("ap", "AP2", "loft")
            assistant.shows(
                {"sensor.house_den_count": "0", "binary_sensor.house_loft_problem": "off"}
            )
            for word in ("keys", "west", "ap2"):
                is_without(word)
            yield "a WSTA, a zone and an AP that go under `serve` leave nothing"

        editor.remove_wsta("bike")
        house.broker.kill()
        house.broker.start(remembers=False)
        with house.served():
            is_without("bike")
            yield "nor one that goes while qaknn is off and the broker forgets"
            assistant.stop()
            editor.remove_wsta("cart")
            time.sleep(3)
            assistant.start()
            require("sensor.cart_zone" in assistant.entities(), "it had nothing to forget")
            is_without("cart")
            assistant.shows({"sensor.tag_zone": "east", "device_tracker.tag": "home"})
            for word in ("sold", "keys", "bike", "west", "ap2"):
                is_without(word)
            yield "nor one that goes while Home Assistant is off"


def rooms(house: House, assistant: Assistant) -> Iterator[str]:
    """Rooms by name among many APs, with awkward names, and a phone that reports every 30 s."""
    zones = ["{{ 7 * 7 }} a/b+#'\"", "items", "Küche"]
    aps = [f"02:00:00:00:{n // 256:02x}:{n % 256:02x}" for n in range(300)]

    def levels(room: int, wobble: int = 0) -> list[int]:
        return [(-45 if n % 3 == room else -75) - (n + wobble) % 5 for n in range(len(aps))]

    lines = [["zone", *aps]]
    lines += [[zone, *map(str, levels(n, w))] for n, zone in enumerate(zones) for w in range(20)]
    with (house.folder / "rooms.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(lines)
    site = import_survey(house.folder / "flat", house.folder / "rooms.csv").site
    with house.served(site=site.path) as server:
        assistant.shows({"sensor.flat_items_count": "0"})
        token = helpers.run("token", site.path, "--push").stdout.strip()

        def report() -> None:
            body = {"wsta": "phone {% raw %}", "scans": [dict(zip(aps, levels(0), strict=True))]}
            headers = {"Authorization": f"Bearer {token}"}
            reply = requests.post(f"{server.url}/api/scans", json=body, headers=headers, timeout=10)
            require(reply.ok, reply.text)

        report()
        assistant.shows({"sensor.phone_raw_zone": zones[0], "device_tracker.phone_raw": "home"})
        assistant.shows({"binary_sensor.flat_7_7_a_b_occupancy": "on"})
        time.sleep(3)
        before = assistant.rows()
        for _ in range(2):
            time.sleep(30)
            status = assistant.entities()["sensor.phone_raw_status"]["state"]
            require(status == "ok", f"between its reports the phone is {status}")
            report()
        rows = assistant.rows() - before
        require(rows == 0, f"a phone at rest made {rows} rows")
        yield f"a new phone that reports every 30 s is in {zones[0]}, and makes {rows} rows"
        states = [e["state"] for name, e in assistant.entities().items() if "_02_00_" in name]
        require(states == ["disabled"] * len(aps), f"the APs' sensors are {set(states)}")
        yield f"the sensors of {len(aps)} APs are there, and disabled"


CHECKS: dict[str, Callable[[House, Assistant], Iterator[str]]] = {
    check.__name__: check for check in (rest, day, presence, outages, copy, changes, rooms, tags)
}
