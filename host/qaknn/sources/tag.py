"""A transmitter that receivers hear. docs/tags.md is the contract."""

from qaknn.core.scan import Scan
from qaknn.sources.pushed import PushedSource
from qaknn.tracking.events import Pace

_EXPECTED_GAP_S = 5.0  # ESPresense's, unless it is told otherwise
_LEAST_SILENCE_S = 30.0  # a phone at rest may say nothing for long


class Tag(PushedSource):
    """Its scans are gathered from readings."""

    def __init__(self, name: str) -> None:
        super().__init__(name, Pace(_EXPECTED_GAP_S, _LEAST_SILENCE_S))
        self.pace.when_silent = "No receiver hears it. It may be out of range, or its battery flat."

    def describe(self) -> str:
        return "readings from receivers"

    def send(self, scan: Scan) -> None:
        self._emit(scan)


def resolves(irk: bytes, address: bytes) -> bool:
    """Whether the device with this identity resolving key made this address."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    # address = prand | hash, with hash = AES(irk, prand) mod 2^24 (Bluetooth Core, function ah)
    encryptor = Cipher(algorithms.AES(irk), modes.ECB()).encryptor()
    return encryptor.update(address[:3].rjust(16, b"\0"))[-3:] == address[3:]
