"""The site's tokens and keys, kept apart from everything that is shared."""

import getpass
import hashlib
import logging
import os
import secrets
import subprocess
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Self

import tomlkit
from pydantic import Field, ValidationError

from qaknn.core.errors import SiteError
from qaknn.core.layout import Section
from qaknn.core.mistakes import describe
from qaknn.core.reading import irk_identity
from qaknn.store.files import read_toml, staged

log = logging.getLogger(__name__)

SECRETS_FILE = "secrets.toml"
_PREAMBLE = "# Keep this file private. Whoever has its tokens can ask where a WSTA is.\n"

_Token = Annotated[str, Field(pattern=r"^[0-9A-Za-z_-]{16,64}$")]
_Irk = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Secrets(Section):
    token: Annotated[_Token, Field(repr=False)]  # the boards'
    ap_key: Annotated[str, Field(min_length=8, max_length=63, repr=False)]
    router_ssid: Annotated[str | None, Field(repr=False)] = None  # "" once USB only is chosen
    router_password: Annotated[str, Field(repr=False)] = ""
    serve_token: Annotated[_Token | None, Field(repr=False)] = None
    push_token: Annotated[_Token | None, Field(repr=False)] = None
    mqtt_id: Annotated[str | None, Field(pattern=r"^[0-9a-f]{6}$")] = None  # of a copied site
    shares_aps: bool | None = None  # whether they are flashed from another copy of the site
    # By the identity that stands for each in site.toml. Whoever has one can follow its phone.
    irks: dict[str, _Irk] = Field(default_factory=dict, repr=False)

    @property
    def site_id(self) -> str:
        """Public: it is in the APs' network names and the WSTA's announcements."""
        return hashlib.sha256(f"site {self.token}".encode()).hexdigest()[:6]

    @property
    def id_on_broker(self) -> str:
        return self.mqtt_id or self.site_id

    def with_router(self, ssid: str | None, password: str) -> Self:
        return self.model_copy(update={"router_ssid": ssid, "router_password": password})

    def with_irks_of(self, identities: Collection[str], new: bytes | None) -> Self:
        known = self.irks | ({irk_identity(new): new.hex()} if new else {})
        for at in self.irks.keys() - identities:
            log.warning("The key of %s is deleted, and `undo` does not bring it back.", at)
        return self.model_copy(update={"irks": {at: known[at] for at in known if at in identities}})


def new_token() -> str:
    return secrets.token_hex(16)


def new_secrets() -> Secrets:
    return Secrets(
        token=new_token(),
        ap_key=secrets.token_urlsafe(18),
        serve_token=new_token(),
        push_token=new_token(),
    )


def read_secrets(path: Path) -> Secrets:
    try:
        return Secrets.model_validate(tomllib.loads(read_toml(path)))
    except tomllib.TOMLDecodeError as error:
        raise SiteError(f"{path} is not valid TOML: {error}. Correct it there.") from None
    except ValidationError as error:
        raise SiteError(f"{path}: {describe(error)}. Correct it there.") from None


def write_secrets(path: Path, content: Secrets) -> None:
    with staged(
        path,
        _PREAMBLE
        + tomlkit.dumps(
            content.model_dump(exclude_none=True, exclude=None if content.irks else {"irks"})
        ),
        mode=0o600,
    ) as scratch:
        if os.name == "nt":  # Windows ignores the mode
            owner_only = ["/inheritance:r", "/grant:r", f"{getpass.getuser()}:F"]
            subprocess.run(["icacls", scratch, *owner_only], capture_output=True, check=False)
