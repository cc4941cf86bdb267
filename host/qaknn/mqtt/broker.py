"""Where the broker is, and how to log in to it."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from qaknn.core.errors import QaknnError

PASSWORD_VARIABLE = "QAKNN_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def at(cls, url: str, ca_file: Path | None = None) -> Self:
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            port = parts.port or _PORTS[parts.scheme]
        except (ValueError, KeyError):
            parts = None
        if not parts or not parts.hostname or parts.scheme not in _PORTS:
            raise QaknnError("Give the broker as mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS.")
        if parts.password is not None:
            raise QaknnError(
                f"Others can read a command line. Put the password in {PASSWORD_VARIABLE}."
            )
        if ca_file and parts.scheme != "mqtts":
            raise QaknnError("A certificate is for TLS. Give the broker as mqtts://HOST.")
        try:
            tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "mqtts" else None
        except OSError:
            raise QaknnError(f"{ca_file} is not a certificate. Give the CA's PEM file.") from None
        user = unquote(parts.username) if parts.username else None
        return cls(parts.hostname, port, user, os.environ.get(PASSWORD_VARIABLE), tls)

    def __str__(self) -> str:
        return f"The MQTT broker at {self.host}:{self.port}"
