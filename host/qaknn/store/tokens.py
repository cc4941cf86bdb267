"""The server's two tokens: its own, which may do everything, and one that may only push scans."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from qaknn.core.errors import QaknnError, SiteError
from qaknn.store.secrets import new_token, read_secrets
from qaknn.store.site import Site

TOKEN_VARIABLE = "QAKNN_SERVE_TOKEN"


@dataclass(frozen=True, repr=False)
class Tokens:
    serve: str
    push: str


class Keyring:
    """The tokens in force. Where there is no site to keep them, they last as long as it does."""

    def __init__(self, site: Site | None) -> None:
        self._chosen = chosen_token()
        self._tokens = Tokens(new_token(), new_token())
        self._path = site.secrets_path if site else None
        self._version: object = None
        self.is_lasting = bool(self._chosen)
        if site:
            with suppress(OSError):  # a read-only site is served too
                self._tokens = stored_tokens(site)
                self.is_lasting = True

    def current(self) -> Tokens:
        """A rotation counts at once. While the file is unreadable, the last tokens hold."""
        if self._path:
            with suppress(OSError, SiteError):
                stat = self._path.stat()
                version = (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns)
                if version != self._version:
                    stored = read_secrets(self._path)
                    self._tokens = Tokens(
                        serve=stored.serve_token or self._tokens.serve,
                        push=stored.push_token or self._tokens.push,
                    )
                    self._version = version
        return replace(self._tokens, serve=self._chosen) if self._chosen else self._tokens


def chosen_token() -> str | None:
    """The one that the environment sets in place of the server's own."""
    token = os.environ.get(TOKEN_VARIABLE)
    if token and (len(token) < 16 or not (token.isascii() and token.isalnum())):
        raise QaknnError(
            f"{TOKEN_VARIABLE} needs 16 or more letters and digits. Change or unset it."
        )
    return token or None


def stored_tokens(site: Site) -> Tokens:
    """Any that the site lacks is made now."""
    secrets = site.secrets()
    if secrets.serve_token and secrets.push_token:
        path = site.secrets_path
        if os.name == "posix" and path.stat().st_mode & 0o077:  # as a zip file leaves it
            with suppress(OSError):
                path.chmod(0o600)
        return Tokens(secrets.serve_token, secrets.push_token)
    return renew_tokens(site)


def renew_mqtt_id(site: Site) -> str:
    """Part a copy from its original on the broker. The boards know nothing of this id."""
    mqtt_id = new_token()[:6]
    with site.locked():
        site.save_secrets(site.secrets().model_copy(update={"mqtt_id": mqtt_id}))
    return mqtt_id


def renew_tokens(site: Site, *, serve: bool = False, push: bool = False) -> Tokens:
    """Replace those that are named, and make those that are missing."""
    with site.locked():
        secrets = site.secrets()
        tokens = Tokens(
            serve=new_token() if serve or not secrets.serve_token else secrets.serve_token,
            push=new_token() if push or not secrets.push_token else secrets.push_token,
        )
        changes = {"serve_token": tokens.serve, "push_token": tokens.push}
        site.save_secrets(secrets.model_copy(update=changes))
    return tokens
