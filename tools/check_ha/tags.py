"""Our integration, as a user meets it: made-up proxies hear devices, and `serve` gets them."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from qaknn.core.reading import irk_identity
from qaknn.store.site import Site
from tests import helpers
from tools.check_ha.assistant import Assistant, require
from tools.check_ha.gateway import Gateway
from tools.check_ha.house import House

_KITCHEN = "02:00:00:00:0A:01"
_HALL = "02:00:00:00:0A:02"
_PROXIES = {_KITCHEN: ("Cooker\tproxy ", "Küche"), _HALL: ("Door Shelly", "Hall")}
_IRK = bytes.fromhex("9f3be1c47a5d20688e41b7d3c2f60a95")
_UUID = "e2c56db5-dffb-48d2-b060-d0f5a71096e0"
_KEYS = f"ibeacon:{_UUID}-1-258"
_CAT = "eddystone:00112233445566778899-aabbccddeeff"
_BAG = "mac:c0:00:00:00:00:03"
_PHONE = irk_identity(_IRK)
_TAGS = {"keys": _KEYS, "cat": _CAT, "phone": _PHONE, "bag": _BAG}
_CROWD = 800
_PATIENCE_S = 30


def _device(address: str, kitchen_dbm: int, hall_dbm: int, *packets: str) -> dict[str, Any]:
    levels = {_KITCHEN: kitchen_dbm, _HALL: hall_dbm}
    return {"address": address, "levels": levels, "packets": packets}


def _devices(turn: int, near_dbm: int = -40, far_dbm: int = -80) -> list[dict[str, Any]]:
    """With each turn the phone and the iBeacon have new addresses, and the Eddystone says more."""
    random = bytes([0x40, 0, turn])
    digest = Cipher(algorithms.AES(_IRK), modes.ECB()).encryptor().update(bytes(13) + random)
    ibeacon = f"1aff4c000215{_UUID.replace('-', '')}00010102c5"
    eddystone_uid = "1516aafe00ee00112233445566778899aabbccddeeff"
    eddystone_telemetry = "1116aafe20000bb818000000000100000001"
    return [
        _device(f"C0:00:00:00:{turn:02X}:01", near_dbm, far_dbm, ibeacon),
        _device("C0:00:00:00:00:02", -70, -46, eddystone_uid, *[eddystone_telemetry] * turn),
        _device((random + digest[-3:]).hex(":").upper(), near_dbm - 12, -76, "07ff4c0010020b00"),
        _device("C0:00:00:00:00:03", -58, -86, "0409426167"),
        *(
            _device(f"D0:00:00:00:{n // 256:02X}:{n % 256:02X}", -90, -94, "020106")
            for n in range(_CROWD)
        ),
    ]


def _eventually(condition: Callable[[], Any], otherwise: str) -> Any:
    deadline = time.monotonic() + _PATIENCE_S
    while not (result := condition()):
        require(time.monotonic() < deadline, otherwise)
        time.sleep(0.1)
    return result


class _User:
    def __init__(self, house: House, assistant: Assistant) -> None:
        self.house = house
        self.assistant = assistant
        helpers.run("init", house.folder / "flat", "--zones", "Hall")
        self.site = helpers.with_known_tokens(Site(house.folder / "flat"))
        self.port = helpers.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.gateway = Gateway(house.folder, self.url)
        self.step: dict[str, Any] = {}

    def restart_assistant(self) -> None:
        self.assistant.stop()
        self.assistant.start()
        self.assistant.ask("start_bluetooth")
        for source, (name, area) in _PROXIES.items():
            self.assistant.ask("connect_proxy", source, name, area)
        self.assistant.ask("put_on_air", _devices(0))

    def serving(self) -> Any:
        return self.house.served(site=self.site.path, port=self.port)

    def begins(self, source: str, domain: str = "qaknn") -> dict[str, Any]:
        self.step = self.assistant.ask("begin_flow", domain, source)
        return self.step

    def answers(self, expected: str, **answers: object) -> None:
        """`expected` is in the error, or else it is the next step or the way that the flow ends."""
        step = self.step = self.assistant.ask("answer", self.step["flow_id"], answers)
        outcome = step.get("error") or step["step_id"] or step["reason"] or step["type"]
        require(expected in outcome, f"expected {expected}, but got {outcome}")

    def offers(self) -> dict[str, str]:
        options = self.step["fields"][0]["selector"]["select"]["options"]
        return {option["value"]: option["label"] for option in options}

    def sees(self, tag: str, kitchen_dbm: int) -> None:
        def levels() -> dict[str, Any]:
            fixes = helpers.owner.get(f"{self.url}/api/fixes", timeout=10).json()
            return {fix["wsta"]: (fix.get("rssi_dbm") or {}).get("Cooker proxy") for fix in fixes}

        _eventually(lambda: levels().get(tag) == kitchen_dbm, f"{tag} is not at {kitchen_dbm} dBm")

    def sees_offline(self, names: list[str]) -> None:
        url = f"{self.url}/api/nearby"
        _eventually(
            lambda: helpers.owner.get(url, timeout=10).json()["offline"] == names,
            f"the receivers that are offline are not {names}",
        )

    def sent_in(self, seconds: float) -> list[list[dict[str, Any]]]:
        before = len(self.gateway.pushes)
        time.sleep(seconds)
        return [push["readings"] for push in self.gateway.pushes[before:]]


def tags(house: House, assistant: Assistant) -> Iterator[str]:
    user = _User(house, assistant)
    helpers.run("home-assistant", assistant.folder)
    assistant.environment["REQUESTS_CA_BUNDLE"] = str(user.gateway.certificate)
    user.restart_assistant()
    user.begins("user", "private_ble_device")
    user.answers("create_entry", irk=_IRK.hex())
    with user.gateway.running(), ExitStack() as serving:
        helpers.address_of(serving.enter_context(user.serving()))
        yield from _setting_up(user)
        yield from _forwarding(user)
        yield from _changing(user)

        serving.close()
        tries = len(user.sent_in(8))
        helpers.address_of(serving.enter_context(user.serving()))
        user.sees("keys", -40)
        user.sees_offline(["Door Shelly"])
        log = assistant.log.read_text()
        ours = [line for line in log.splitlines() if "custom_components.qaknn" in line]
        require(tries > 1 and len(ours) == 1, f"{tries} tries have logged {ours}")
        yield f"a server that is down for {tries} tries costs one log line, and is found again"

        user.restart_assistant()
        user.sees_offline([])
        assistant.ask("put_on_air", _devices(2, near_dbm=-34))
        user.sees("phone", -46)
        user.sees("keys", -34)
        yield "after a restart, Home Assistant goes on by itself"
    log = assistant.log.read_text()
    require("Traceback" not in log and "Detected" not in log, log)
    for text in (log, json.dumps(user.gateway.pushes)):
        require(_IRK.hex()[:6] not in text, "a part of the IRK has got out")
        require(helpers.PUSH_TOKEN not in text, "the token has got out")
    yield "no part of the IRK is in what was sent, or in the log"


def _setting_up(user: _User) -> Iterator[str]:
    url = user.gateway.url
    token = helpers.PUSH_TOKEN
    user.begins("user")
    user.answers("not an address", url="ftp://127.0.0.1", token=token)
    user.answers("Nothing answers", url=f"127.0.0.1:{helpers.free_port()}", token=token)
    user.answers("certificate", url=url.replace("127.0.0.1", "localhost"), token=token)
    user.answers("status 404", url=f"{url}/elsewhere", token=token)
    user.answers("token is wrong", url=url, token="mistyped")
    user.answers("devices", url=f" {url}/?token={token}", token=f"{token}\n")
    yield "a wrong address, port, certificate, path and token each have a message of their own"

    offers = user.offers()
    require(list(offers)[:4] == list(_TAGS.values()), f"it offers {list(offers.values())[:5]}")
    yield f"among {_CROWD} others, the first on offer is: {offers[_KEYS]}"
    user.answers("name", devices=[_KEYS, _CAT, _PHONE])
    user.answers("name", name="keys")
    user.answers("is in use", name="Keys")
    user.answers("name", name="cat")
    user.answers("create_entry", name="phone")
    user.begins("user")
    user.answers("already_configured", url=url, token=token)


def _forwarding(user: _User) -> Iterator[str]:
    for tag, level in {"keys": -40, "cat": -70, "phone": -52}.items():
        user.sees(tag, level)
    layout = Site(user.site.path).layout
    zones = {name: layout.aps[name].zone for name in layout.receivers}
    require(zones == {"Cooker proxy": "Küche", "Door Shelly": "Hall"}, f"the site has {zones}")
    yield f"the site gains the tags {', '.join(layout.tags)}, and the receivers {zones}"
    user.assistant.shows({"sensor.keys_zone": "Küche", "sensor.cat_zone": "Hall"})

    batches = user.sent_in(5)
    require(len(batches) >= 5, f"{len(batches)} batches came in 5 s")
    sent = {(each["tag"], each["rssi"]) for batch in batches for each in batch}
    levels = {_KEYS: (-40, -80), _CAT: (-70, -46), _PHONE: (-52, -76)}
    require(sent == {(tag, dbm) for tag in levels for dbm in levels[tag]}, f"it sent {sent}")
    yield f"{len(batches)} batches in 5 s hold the chosen alone, with no repeat and no -127"

    user.assistant.ask("put_on_air", _devices(1, near_dbm=-84, far_dbm=-44))
    lag_s = user.assistant.shows({"sensor.keys_zone": "Hall"})
    yield f"with no survey, rooms come back over MQTT, and a move shows after {lag_s:.1f} s"
    user.sees("keys", -84)
    user.sees("phone", -96)
    cat = [each for batch in user.sent_in(3) for each in batch if each["tag"] == _CAT]
    require(cat, "the Eddystone is lost among its telemetry")
    yield "an iBeacon and a phone are followed to new addresses, and an Eddystone between frames"

    user.assistant.ask("disconnect_proxy", _HALL)
    user.sees_offline(["Door Shelly"])
    yield "a proxy that disconnects is offline"


def _changing(user: _User) -> Iterator[str]:
    user.begins("options")
    user.answers("name", devices=[_KEYS, _PHONE, _BAG])
    user.answers("create_entry", name="bag")
    user.sees("bag", -58)
    sent = {each["tag"] for batch in user.sent_in(2) for each in batch}
    require(sent == {_KEYS, _PHONE, _BAG}, f"after a new choice it sent {sent}")
    yield "the options add one device and drop another"

    token = helpers.run("token", user.site.path, "--push", "--rotate").stdout.strip()
    _eventually(lambda: user.begins("reauth"), "it never asked for the new token")
    user.answers("reauth_successful", url=user.url, token=token)
    user.assistant.ask("put_on_air", _devices(0))
    user.sees("keys", -40)
    require(not user.sent_in(1), "it still uses the old address")
    user.begins("reconfigure")
    user.answers("reconfigure_successful", url=user.gateway.url, token=token)
    _eventually(lambda: user.sent_in(1), "it does not use the new address")
    yield "it asks for a token that was rotated, and the address can be changed"
