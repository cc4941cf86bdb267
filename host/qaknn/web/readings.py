"""Readings that receivers push, and the naming of tags. docs/tags.md is the contract."""

import time
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError
from starlette.routing import Route

from qaknn.core.errors import SiteError
from qaknn.core.layout import Name, Section
from qaknn.core.layout_changes import unused_name
from qaknn.core.limits import MAX_READINGS_IN_A_PUSH, MAX_RECEIVERS, MAX_TAGS
from qaknn.core.mistakes import describe
from qaknn.core.reading import Reading, caution_about, identity_of
from qaknn.core.receivers import ReceiverNews
from qaknn.core.scan import is_date
from qaknn.live.site_hub import SiteHub
from qaknn.sources.pushed import LONGEST_DELAY_S
from qaknn.store.edits import Editor
from qaknn.web.api import Level
from qaknn.web.routing import action, get

_LONGEST_SPAN_S = 10.0  # of one push. What is older tells where the tag was, and not where it is.


def _seconds(stamp: float) -> float:
    return stamp / 1000 if is_date(stamp / 1000) else stamp  # as JavaScript counts


class PushedReading(Section):
    receiver: Name
    tag: Annotated[str, Field(max_length=200)]
    rssi: Level
    time: Annotated[float, Field(allow_inf_nan=False), AfterValidator(_seconds)] | None = None


class PushedReceiver(Section):
    receiver: Name
    name: Name | None = None
    zone: Name | None = None
    online: bool = True
    timeout_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


class PushedTag(Section):
    name: Name
    identity: str


def reading_routes(hub: SiteHub) -> list[Route]:
    editor = Editor(hub.site)

    def push(
        readings: Annotated[list[Any], Field(max_length=MAX_READINGS_IN_A_PUSH)],
        receivers: Annotated[list[PushedReceiver], Field(max_length=MAX_RECEIVERS)] = [],  # noqa: B006
        tags: Annotated[list[PushedTag], Field(max_length=MAX_TAGS)] = [],  # noqa: B006
    ) -> dict[str, Any]:
        refusal = _add_the_new(hub, editor, tags)
        sound, mistake = _sound(readings)
        current = _current(sound, time.time())

        def take() -> set[str]:
            for each in receivers:
                news = ReceiverNews(each.receiver, each.name, each.zone)
                hub.tags.receivers.meet(news, each.online)
                if each.timeout_s:
                    hub.tags.receivers.expect(each.receiver, by=time.time() + each.timeout_s)
            hub.tags.skipped += len(readings) - len(sound)
            return hub.tags.hear(current)

        followed = hub.call(take)
        return {
            "accepted": sum(reading.tag in followed for reading in current),
            "skipped": len(readings) - len(sound),
            "late": len(sound) - len(current),
            "followed": sorted(tag for tag in followed if "irk:" not in tag.lower()),
            "problem": refusal or mistake,
        }

    def name_tag(name: str, identity: str) -> str:
        name = editor.name_tag(name, identity, hub.call(lambda: hub.tags.nearby.irk_of(identity)))
        hub.refresh()
        return name

    return [
        action("/api/readings", push),
        get("/api/nearby", lambda: hub.call(lambda: _nearby(hub))),
        action("/api/tags", name_tag),
    ]


def _sound(readings: list[Any]) -> tuple[list[PushedReading], str | None]:
    """One bad reading costs only itself. Gives what is wrong with the last of those."""
    sound = []
    mistake = None
    for number, reading in enumerate(readings, 1):
        try:
            sound.append(PushedReading.model_validate(reading))
        except ValidationError as error:
            mistake = f"Reading {number}: {describe(error)}."
    return sound, mistake


def _current(pushed: list[PushedReading], now: float) -> list[Reading]:
    """They are timed by our clock, as the clocks of receivers differ."""
    oldest = max((each.time for each in pushed if each.time), default=0) - _LONGEST_SPAN_S
    if is_date(oldest):
        oldest = max(oldest, now - LONGEST_DELAY_S)
    return [
        Reading(now, each.receiver, each.tag, each.rssi)
        for each in pushed
        if not each.time or each.time >= oldest
    ]


def _add_the_new(hub: SiteHub, editor: Editor, tags: list[PushedTag]) -> str | None:
    """Those chosen where the readings come from. Gives the reason if one could not be added."""
    refusal = None
    for tag in tags:
        layout = hub.layout
        if identity_of(tag.identity) not in layout.tags.values():
            try:
                # No tag of the site is changed.
                editor.name_tag(unused_name(tag.name, layout.wstas), tag.identity)
                hub.refresh()
            except SiteError as error:
                refusal = str(error)
    return refusal


def _nearby(hub: SiteHub) -> dict[str, Any]:
    now = time.time()
    devices = [
        {
            "identity": device.identity,
            "receiver": device.receiver,
            "rssi_dbm": round(device.rssi_dbm),
            "age_s": round(abs(now - device.time), 1),
            "caution": caution_about(device.identity),
        }
        for device in hub.tags.nearby.loudest(now)
    ]
    return {
        "devices": devices,
        "offline": sorted(hub.tags.receivers.offline),
        "skipped": hub.tags.skipped,
    }
