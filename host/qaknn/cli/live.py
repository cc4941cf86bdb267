"""Live positions, in the terminal or in a browser."""

import gc
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from qaknn.boards.addresses import SERVE_PORT
from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import note, warn, working
from qaknn.cli.signals import until_stopped
from qaknn.core.names import quoted

if TYPE_CHECKING:
    from qaknn.live.ownership import Duty
    from qaknn.live.site_hub import SiteHub
    from qaknn.store.locator import Locator

RecordTo = Annotated[
    Path | None, Option(metavar="WALK.csv", help="Add the scans to this file, for `track`.")
]


def live(
    site: o.SitePath,
    wsta: o.WstaChoices = None,
    as_json: o.Json = False,
    method: o.MethodName = None,
    k: o.K = None,
    use_aps: o.UseAps = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many scans.")] = None,
    record: RecordTo = None,
    mqtt: o.Mqtt = None,
    mqtt_ca: o.MqttCa = None,
    discovery: o.Discovery = "homeassistant",
    grace: o.Grace = None,
) -> None:
    """Show where each WSTA is now, until Ctrl-C.

    Example: qaknn live lab --wsta usb --record walk.csv
    """
    from qaknn.cli.views.live import follow
    from qaknn.live.recorder import recording
    from qaknn.live.site_hub import SiteHub
    from qaknn.store.locator import check_k
    from qaknn.store.site import Site
    from qaknn.web.server import Server

    given.needs(o.OF_MQTT, "--mqtt")
    with working("Learning the site"):
        hub = SiteHub(
            Site(site),
            wsta,
            method=method,
            k=k,
            use_aps=o.names(use_aps),
            takes_readings=bool(mqtt),
        )
    hub.source()  # with no WSTA there is nothing to show
    check_k(hub.method, k)
    _note_what_is_missing(hub.require_locator())
    publishing = _publishing(hub, mqtt, mqtt_ca, discovery, grace, wait=False)
    server = Server(hub.site, None, port=0, share=False)
    with (
        until_stopped(),
        recording(hub, record) if record else nullcontext() as recorder,
        server.in_the_background(hub, publishing),
        _listening(hub, mqtt, mqtt_ca),
    ):
        follow(hub, recorder, as_json, count)


def _note_what_is_missing(locator: "Locator") -> None:
    from qaknn.core.names import listing
    from qaknn.live.expected_error import expected_error

    survey = locator.snapshot.survey
    command = f"`qaknn survey {quoted(locator.site.path)}`"
    if not survey.stays and not survey.zone_captures and (expected := expected_error(locator)):
        note(f"{expected.sentence} To improve it, run {command}.")
    known = locator.zones.placed if locator.gives_positions else set()
    known = known | {zone_capture.zone for zone_capture in survey.zone_captures}
    known |= {receiver.zone for receiver in survey.receivers if receiver and receiver.zone}
    if unknown := [zone for zone in locator.layout.zones if zone not in known]:
        note(f"No fix can be in {listing(unknown)} until you capture there. Run {command}.")


def serve(
    site: o.SitePath,
    port: o.Port = SERVE_PORT,
    share: o.Share = False,
    host: o.Host = None,
    public_url: o.PublicAddress = None,
    wsta: o.WstaChoices = None,
    method: o.MethodName = None,
    k: o.K = None,
    use_aps: o.UseAps = None,
    record: RecordTo = None,
    mqtt: o.Mqtt = None,
    mqtt_ca: o.MqttCa = None,
    discovery: o.Discovery = "homeassistant",
    grace: o.Grace = None,
) -> None:
    """Serve the web page and the HTTP API, until Ctrl-C.

    Example: qaknn serve lab --share
    """
    from qaknn.cli.views.links import show_links
    from qaknn.live.recorder import recording
    from qaknn.live.site_hub import SiteHub
    from qaknn.methods import method_class
    from qaknn.store.site import Site
    from qaknn.web.public_url import PublicUrl
    from qaknn.web.server import Server

    given.needs(o.OF_MQTT, "--mqtt")
    public = None if public_url is None else PublicUrl.parse(public_url)
    with until_stopped():
        with working("Learning the site"):
            hub = SiteHub(
                Site(site), wsta, method=method, k=k, use_aps=o.names(use_aps), serving=True
            )
        if method or k or use_aps:
            if hub.site.captures():
                hub.require_locator()
            elif hub.problem:  # the survey may yet be made in the page
                note(hub.problem)
        if hub.locator and not method_class(hub.method).takes_k:
            given.note_unused("-k", f"{hub.method} has no k. It holds if you change the method")
        server = Server(hub.site, host, port, share, public)
        publishing = _publishing(hub, mqtt, mqtt_ca, discovery, grace, wait=True)
        gc.freeze()  # or a long answer has the collector search every module, again and again
        with (
            recording(hub, record) if record else nullcontext() as recorder,
            hub.listening(recorder) if recorder else nullcontext(),
            hub,
            _listening(hub, mqtt, mqtt_ca),
        ):
            server.run(hub, duty=publishing, on_start=lambda: show_links(server))


def _listening(
    hub: "SiteHub", url: str | None, ca_file: Path | None
) -> AbstractContextManager[None]:
    if not url:
        return nullcontext()
    from qaknn.mqtt.broker import Broker
    from qaknn.mqtt.espresense import listening

    return listening(hub, Broker.at(url, ca_file))


def _publishing(
    hub: "SiteHub",
    url: str | None,
    ca_file: Path | None,
    discovery: str,
    grace_s: float | None,
    wait: bool,
) -> "Duty":
    if not url:
        return nullcontext
    from qaknn.mqtt.broker import Broker
    from qaknn.mqtt.presence import GRACE_S
    from qaknn.mqtt.publisher import published

    broker = Broker.at(url, ca_file)
    grace_s = GRACE_S if grace_s is None else grace_s
    return lambda: published(
        hub, broker, discovery or None, note, warn=warn, wait=wait, grace_s=grace_s
    )
