"""The forms: the server, the choice of devices, and a name for each."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import voluptuous as vol
from homeassistant.components import bluetooth
from homeassistant.config_entries import (
    SOURCE_REAUTH,
    SOURCE_USER,
    ConfigEntry,
    ConfigEntryBaseFlow,
    ConfigFlow,
    ConfigFlowResult,
    OptionsFlowWithReload,
)
from homeassistant.const import CONF_DEVICES, CONF_NAME, CONF_TOKEN, CONF_URL
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.selector import SelectSelector, TextSelector
from yarl import URL

from .names import TAGS, as_name, identities, phones, receivers
from .server import PushError, Server

Answers = dict[str, Any] | None

_MOST_OFFERED = 60
_RECENT_S = 60
_SERVER_FORM = vol.Schema(
    {vol.Required(CONF_URL): str, vol.Required(CONF_TOKEN): TextSelector({"type": "password"})}
)


class _Offer(NamedTuple):
    label: str
    name: str


class _Choosing(ConfigEntryBaseFlow):
    """The steps that setting up shares with the options."""

    _server: Server
    _tags: dict[str, str]  # names, by identity
    _offers: dict[str, _Offer]
    _unnamed: list[str]

    def _finish(self) -> ConfigFlowResult:
        raise NotImplementedError

    async def async_step_devices(self, answers: Answers = None) -> ConfigFlowResult:
        if answers is not None:
            chosen = answers[CONF_DEVICES]
            self._unnamed = [each for each in chosen if each not in self._tags]
            self._tags = {each: name for each, name in self._tags.items() if each in chosen}
            return await self.async_step_name()
        self._offers = _offers(self.hass, self._tags)
        options = [{"value": each, "label": offer.label} for each, offer in self._offers.items()]
        choice = SelectSelector({"options": options, "multiple": True, "mode": "list"})
        form = vol.Schema({vol.Optional(CONF_DEVICES, default=list(self._tags)): choice})
        return self.async_show_form(step_id="devices", data_schema=form)

    async def async_step_name(self, answers: Answers = None) -> ConfigFlowResult:
        error = detail = ""
        if answers is not None:
            error, detail = await self._name(as_name(answers[CONF_NAME]))
        if not self._unnamed:
            return self._finish()
        identity = self._unnamed[0]
        offer = self._offers[identity]
        form = vol.Schema({vol.Required(CONF_NAME): str})
        return self.async_show_form(
            step_id="name",
            data_schema=self.add_suggested_values_to_schema(form, {CONF_NAME: offer.name}),
            errors={"base": error} if error else None,
            description_placeholders={"device": offer.label.replace("`", "'"), "detail": detail},
        )

    async def _name(self, name: str) -> tuple[str, str]:
        """Make the next device a tag of the site. Gives the error and its detail, if it fails."""
        if not name:
            return "no_name", ""
        try:
            problem = await self._server.push(tags=[{"name": name, "identity": self._unnamed[0]}])
        except PushError as error:
            return error.key, str(error)
        if problem:
            return "refused", problem
        self._tags[self._unnamed.pop(0)] = name
        return "", ""


class QaknnFlow(_Choosing, ConfigFlow, domain="qaknn"):  # type: ignore[call-arg]
    _data: dict[str, str]

    @staticmethod
    @callback
    def async_get_options_flow(config_entry: ConfigEntry) -> OptionsFlowWithReload:
        return _Options()

    async def async_step_user(self, answers: Answers = None) -> ConfigFlowResult:
        if answers is None:
            return self._ask_for_server({})
        url = _address_in(answers[CONF_URL])
        if url is None:
            return self._ask_for_server(answers, "invalid_url")
        if self.source == SOURCE_USER or url != self._entry().data[CONF_URL]:
            self._async_abort_entries_match({CONF_URL: url})
        self._data = {CONF_URL: url, CONF_TOKEN: answers[CONF_TOKEN].strip()}
        self._server = Server(self.hass, url, self._data[CONF_TOKEN])
        try:
            await self._server.push()
        except PushError as error:
            return self._ask_for_server(answers, error.key, str(error))
        if self.source != SOURCE_USER:
            return self.async_update_reload_and_abort(self._entry(), title=url, data=self._data)
        self._tags = {}
        return await self.async_step_devices()

    async def async_step_reauth(self, data: Mapping[str, Any]) -> ConfigFlowResult:
        return self._ask_for_server({CONF_URL: data[CONF_URL]}, "invalid_auth")

    async def async_step_reconfigure(self, answers: Answers = None) -> ConfigFlowResult:
        return self._ask_for_server(self._entry().data)

    def _entry(self) -> ConfigEntry:
        is_reauth = self.source == SOURCE_REAUTH
        return self._get_reauth_entry() if is_reauth else self._get_reconfigure_entry()

    def _ask_for_server(
        self, filled: Mapping[str, Any], error: str = "", detail: str = ""
    ) -> ConfigFlowResult:
        return self.async_show_form(
            step_id="user",
            data_schema=self.add_suggested_values_to_schema(_SERVER_FORM, filled),
            errors={"base": error} if error else None,
            description_placeholders={"detail": detail},
        )

    def _finish(self) -> ConfigFlowResult:
        options = {TAGS: self._tags}
        return self.async_create_entry(title=self._server.url, data=self._data, options=options)


class _Options(_Choosing, OptionsFlowWithReload):
    async def async_step_init(self, answers: Answers = None) -> ConfigFlowResult:
        entry = self.config_entry
        self._server = Server(self.hass, entry.data[CONF_URL], entry.data[CONF_TOKEN])
        self._tags = dict(entry.options[TAGS])
        return await self.async_step_devices()

    def _finish(self) -> ConfigFlowResult:
        return self.async_create_entry(data={TAGS: self._tags})


def _address_in(text: str) -> str | None:
    """A link that `serve` printed will do. Its token is cut off, as the address gets logged."""
    text = text.strip()
    try:
        url = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        return None
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
        return None
    prefix = re.sub(r"/push/.+|/api/readings/?$", "", url.raw_path).rstrip("/")
    return f"{url.origin()}{prefix}"


def _offers(hass: HomeAssistant, chosen: Mapping[str, str]) -> dict[str, _Offer]:
    """By identity: the loudest devices, and then the phones and chosen devices not among them."""
    places = {each["receiver"]: each["name"] for each in receivers(hass) if each["name"]}
    known = phones(hass)
    at_address = {phone.address: phone.identity for phone in known}
    names = {phone.identity: phone.name for phone in known} | dict(chosen)
    since = bluetooth.MONOTONIC_TIME() - _RECENT_S
    recent = [
        heard
        for heard in bluetooth.async_discovered_service_info(hass, connectable=False)
        if heard.time > since and heard.rssi < 0
    ]
    offers: dict[str, _Offer] = {}
    for heard in sorted(recent, key=lambda heard: -heard.rssi):
        own = [at_address[heard.address]] if heard.address in at_address else identities(heard)
        identity = next((each for each in own if each in chosen), own[0])
        if len(offers) < _MOST_OFFERED or identity in names:
            name = names.get(identity) or as_name(heard.name.replace(heard.address, ""))
            level = f"{heard.rssi} dBm at {places.get(heard.source, heard.source)}"
            offers.setdefault(identity, _offer(level, name, identity))
    for identity, name in names.items():
        offers.setdefault(identity, _offer("Not heard now", name, identity))
    return offers


def _offer(level: str, name: str, identity: str) -> _Offer:
    label = f"{level}: {name} ({identity})" if name else f"{level}: {identity}"
    # Phones change their addresses, which then have 01 as their top bits. So do some fixed ones.
    if re.match("mac:[4-7]", identity):
        label += ", an address that may not last"
    return _Offer(label, name)
