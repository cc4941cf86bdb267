"""The tokens that `serve` asks for, and the id of a site on an MQTT broker."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import is_journal, note
from qaknn.core.errors import QaknnError


def token(
    site: o.SitePath,
    push: Annotated[
        bool, Option("--push", help="Choose the token that may only push scans.")
    ] = False,
    rotate: Annotated[bool, Option("--rotate", help="Replace the token.")] = False,
    new_mqtt_id: Annotated[
        bool, Option("--new-mqtt-id", help="Give a copied site its own MQTT topics.")
    ] = False,
) -> None:
    """Print the token for the page and the HTTP API.

    Example: qaknn token lab --push
    """
    from qaknn.store.site import Site
    from qaknn.store.tokens import TOKEN_VARIABLE, chosen_token, renew_tokens, stored_tokens

    given.excludes("--new-mqtt-id", "--push --rotate")
    if new_mqtt_id:
        _renew_mqtt_id(site)
        return
    if is_journal(sys.stdout):
        raise QaknnError(
            "That would put the token in the journal, which others can read. "
            "Send the output to a file or a program."
        )
    opened = Site(site)
    if not push and (chosen := chosen_token()):
        if rotate:
            raise QaknnError(
                f"{TOKEN_VARIABLE} sets the token. Change or unset it, and start `serve` again."
            )
        print(chosen)
        return
    try:
        tokens = (
            renew_tokens(opened, serve=not push, push=push) if rotate else stored_tokens(opened)
        )
    except OSError as error:
        raise QaknnError(
            f"The tokens in {site} cannot be read or stored ({error.strerror}). Run this as the "
            f"site's owner, or set {TOKEN_VARIABLE} for `serve`."
        ) from None
    print(tokens.push if push else tokens.serve)
    if rotate and push:
        note("The old token has ended. Give this one to each device that pushes scans.")
    elif rotate:
        note(
            "The old token has ended, with its links and open pages, unless the server was "
            f"started with {TOKEN_VARIABLE}. To open the page, add ?token=TOKEN to its address."
        )


def _renew_mqtt_id(site: Path) -> None:
    from qaknn.store.site import Site
    from qaknn.store.tokens import renew_mqtt_id

    try:
        print(renew_mqtt_id(Site(site)))
    except OSError as error:
        raise QaknnError(
            f"The id cannot be stored in {site} ({error.strerror}). Run this as the site's owner."
        ) from None
    note(
        "The site has new MQTT topics and new entities in Home Assistant, which a running "
        "command takes up by itself. The old ones are left to the original."
    )
