"""The address at which the user's own HTTPS proxy shows the page."""

import re
from dataclasses import dataclass
from typing import NoReturn, Self

from pydantic import HttpUrl, ValidationError

from qaknn.core.errors import QaknnError

_HTTPS_PORT = 443
_HOST = re.compile(r"[\w-]+(\.[\w-]+)*|\[[0-9a-f:]+\]")
_PREFIX = re.compile(r"(/[\w.~-]+)*")
# Under one of these, a path whose prefix was stripped could not be told from one that has it.
_OWN_PATHS = ("api", "data", "owner", "page", "plans", "push", "report")


@dataclass(frozen=True)
class PublicUrl:
    host: str
    port: int
    prefix: str  # such as /qaknn, or empty

    @classmethod
    def parse(cls, text: str) -> Self:
        """It is spelt as a browser would: in lower case, and with an IDN in ASCII."""
        if not text.strip().lower().startswith("https://"):
            _refuse("must begin with https://")
        try:
            url = HttpUrl(text)
        except ValidationError as error:
            _refuse(f"is not a URL ({error.errors()[0]['msg'].rpartition(', ')[2]})")
        prefix = (url.path or "").rstrip("/")
        if url.username or url.password or url.query or url.fragment:
            _refuse("takes no user, password, token or other part after ? or #")
        if not url.host or not _HOST.fullmatch(url.host) or not url.port:
            _refuse("must name one host, and a port that a browser can reach")
        if not _PREFIX.fullmatch(prefix):
            _refuse("may have only a to z, digits and . _ ~ - in the parts of its path")
        if (first := prefix[1:].partition("/")[0]) in _OWN_PATHS:
            _refuse(f"cannot have a path that begins with /{first}, which qaknn uses itself")
        return cls(url.host, url.port, prefix)

    def __str__(self) -> str:
        return f"{self.origin}{self.prefix}/"

    @property
    def origin(self) -> str:
        return f"https://{self.host}" + ("" if self.port == _HTTPS_PORT else f":{self.port}")

    def is_named_by(self, host_header: str) -> bool:
        """Some proxies pass the name on without its port."""
        return host_header in (self.host, f"{self.host}:{self.port}")

    def strip(self, path: str) -> str:
        """As the routes know it, whether or not the proxy has taken the prefix off."""
        has_prefix = f"{path}/".startswith(f"{self.prefix}/")
        return path.removeprefix(self.prefix) if has_prefix else path


def _refuse(reason: str) -> NoReturn:
    # What was typed is not repeated, as it may hold a token.
    raise QaknnError(
        f"--public-url {reason}. Give the page's address behind your proxy, "
        "such as https://home.example/qaknn/."
    ) from None
