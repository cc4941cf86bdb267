"""Proving who we are, and checking who asks, with the token never on the network."""

import os
from hashlib import sha256

from micropython import const

_BLOCK_BYTES = const(64)
_SIGNATURE_BYTES = const(16)
_NONCE_BYTES = const(8)
_OPEN_NONCES = const(8)  # one for each host or process that is talking to us


def hmac(key: bytes, message: bytes) -> bytes:
    """HMAC-SHA256, which MicroPython lacks. As one integer, the key is padded with no loop."""
    block = int.from_bytes(key + bytes(_BLOCK_BYTES - len(key)), "big")
    digest = message
    for pad in (b"\x36", b"\x5c"):
        padded_key = block ^ int.from_bytes(pad * _BLOCK_BYTES, "big")
        digest = sha256(padded_key.to_bytes(_BLOCK_BYTES, "big") + digest).digest()
    return digest


class Guard:
    """Each signature is for a random nonce of ours and is taken once, so none can be replayed."""

    def __init__(self, token: str, name: str) -> None:
        self.token = token.encode()
        self.name = name.encode()
        # A key of its own, as /identity uses the token on anyone's text. That text always has
        # spaces, so it never yields this key.
        self.key = hmac(self.token, b"requests")
        self.nonces: list = []

    def new_nonce(self) -> str:
        nonce = os.urandom(_NONCE_BYTES).hex()
        self.nonces = self.nonces[1 - _OPEN_NONCES :] + [nonce.encode()]
        return nonce

    def is_token(self, token: bytes) -> bool:
        return _are_equal(token, self.token)

    def receipt(self, nonce: bytes, signature: bytes, method: bytes, target: bytes) -> str:
        """Our own signature of a request that is rightly signed and new, or else ""."""
        if nonce not in self.nonces:
            return ""
        expected = self._sign(b"\n".join((self.name, nonce, method, target)))
        if not _are_equal(signature, expected.encode()):
            return ""
        self.nonces.remove(nonce)
        return self._sign(signature)

    def _sign(self, message: bytes) -> str:
        return hmac(self.key, message)[:_SIGNATURE_BYTES].hex()


def _are_equal(guess: bytes, secret: bytes) -> bool:
    """Comparing digests takes no longer for a guess that is nearly right."""
    return sha256(guess).digest() == sha256(secret).digest()
