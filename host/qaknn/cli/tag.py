"""Naming the tags that receivers hear."""

from getpass import getpass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Typer

from qaknn.cli import options as o
from qaknn.cli.history import note_if_history_stays
from qaknn.cli.output import ask, note, print_json
from qaknn.core.errors import QaknnError
from qaknn.core.names import quoted

if TYPE_CHECKING:
    from qaknn.live.ownership import Owner
    from qaknn.store.site import Site

tag = Typer(cls=o.Group, rich_markup_mode=None)

TagName = Annotated[str, Argument(metavar="NAME")]
_HOLD_IT_CLOSE = "Hold the tag close to a receiver, so that it is the loudest."


@tag.callback(invoke_without_command=True)
def choose_site(context: Context, site: o.SitePath) -> None:
    """Name a Bluetooth tag, phone or watch. With no command, pick it from a list.

    Example: qaknn tag home add keys mac:c4:7c:8d:01:02:03
    """
    from qaknn.store.site import Site

    context.obj = Site(site)
    if context.invoked_subcommand is None:
        _pick(context.obj, name=None)


@tag.command(cls=o.PlainCommand)
def add(
    context: Context,
    name: TagName,
    identity: Annotated[str | None, Argument(metavar="IDENTITY")] = None,
) -> None:
    """Name a tag by its identity, or pick it from a list.

    IDENTITY is ibeacon:UUID-MAJOR-MINOR, eddystone:NAMESPACE-INSTANCE, mac:ADDRESS, irk:KEY or
    espresense:ID. Give just `irk` to be asked for the key, which keeps it out of the
    shell's history.
    """
    from qaknn.core.reading import caution_about
    from qaknn.store.edits import Editor

    site = context.obj
    if identity is None:
        _pick(site, name)
        return
    if identity.lower() in ("irk", "irk:"):
        identity = "irk:" + getpass("The key, in hex or base64: ").strip()
    name = Editor(site).name_tag(name, identity)
    mark = site.layout.tags[name]
    _note_named(site, name, caution_about(mark))
    if mark.startswith("irk:") and mark not in site.secrets().irks:
        command = f"qaknn tag {quoted(site.path)} add {quoted(name)}"
        note(f"That is only the mark of a key. Pick it with `{command}`, or add `irk` to type it.")


@tag.command(cls=o.PlainCommand)
def remove(context: Context, name: TagName) -> None:
    """Stop following a tag, and forget its IRK. Its survey and its history stay."""
    from qaknn.core.layout_changes import find
    from qaknn.store.edits import Editor

    site = context.obj
    name = find("tag", name, site.layout.tags)
    Editor(site).remove_wsta(name)
    note(f"{name} is no longer followed.")
    note_if_history_stays(site, name)


@tag.command("list", cls=o.PlainCommand)
def list_(context: Context, as_json: o.Json = False) -> None:
    """Show the tags that have a name."""
    from qaknn.cli.views.terminal import print_table

    tags = context.obj.layout.tags
    if as_json:
        for name, identity in tags.items():
            print_json({"name": name, "identity": identity})
    elif tags:
        print_table(["Tag", "Identity"], tags.items(), labels=2)
    else:
        note(f"No tag has a name yet. Run `qaknn tag {quoted(context.obj.path)}`.")


@tag.command(cls=o.PlainCommand)
def nearby(context: Context, as_json: o.Json = False) -> None:
    """Show the loudest unnamed devices, while `serve` runs."""
    devices = _server(context.obj).ask("/api/nearby")["devices"]
    if as_json:
        for device in devices:
            print_json(device)
    else:
        _show(devices)


def _pick(site: "Site", name: str | None) -> None:
    server = _server(site)
    note(_HOLD_IT_CLOSE)
    by_number: dict[str, dict[str, Any]] = {}
    answer = ""
    while answer not in by_number:
        devices = server.ask("/api/nearby")["devices"]
        _show(devices)
        by_number = {str(number): device for number, device in enumerate(devices, 1)}
        answer = _answer("Its number, or Enter to look again:")
    device = by_number[answer]
    while not name:
        name = _answer("Its name:")
    # The server names it, as only that knows the key of a phone that ESPresense reports.
    name = server.ask("/api/tags", {"name": name, "identity": device["identity"]})
    _note_named(site, name, device["caution"])


def _answer(question: str) -> str:
    answer = ask(question)
    if answer is None:
        raise QaknnError("No tag was named. In a script, use `qaknn tag SITE add NAME IDENTITY`.")
    return answer


def _server(site: "Site") -> "Owner":
    from qaknn.live.ownership import find_owner

    owner = find_owner(site)
    if owner is None or not owner.is_lasting:
        raise QaknnError(
            f"Only a server hears the receivers. Start `qaknn serve {quoted(site.path)}` in "
            "another terminal, with --mqtt for ESPresense or --share for other receivers."
        )
    return owner


def _show(devices: list[dict[str, Any]]) -> None:
    from qaknn.cli.views.terminal import print_table

    rows = [
        [str(number), device["identity"], device["receiver"], str(device["rssi_dbm"])]
        for number, device in enumerate(devices, 1)
    ]
    if rows:
        print_table(["", "Identity", "Loudest at", "dBm"], rows, labels=3)
    else:
        note("No receiver hears a device that has no name.")


def _note_named(site: "Site", name: str, caution: str | None) -> None:
    note(f"{name} is followed as {site.layout.tags[name]}. {caution or ''}".strip())
