"""Proving who we are, and checking who asks, with the token never on the network."""

import os
from hashlib import sha256

from micropython import const

_BLOCK_BYTES = const(64)
_SIGNATURE_BYTES = const(16)
_NONCE_BYTES = const(8)
_OPEN_NONCES = const(8)  # one for each host or process that is talking to us


class Hmac:
    """HMAC-SHA256, which MicroPython lacks."""

    def __init__(self, key: bytes) -> None:
        block = (key + bytes(_BLOCK_BYTES))[:_BLOCK_BYTES]
        self._inner_key = bytes(byte ^ 0x36 for byte in block)
        self._outer_key = bytes(byte ^ 0x5C for byte in block)

    def digest(self, message: bytes) -> bytes:
        inner = sha256(self._inner_key)
        inner.update(message)
        return sha256(self._outer_key + inner.digest()).digest()


class Guard:
    """Each signature is for a random nonce of ours and is taken once, so none can be replayed."""

    def __init__(self, token: str, name: str) -> None:
        self._token = token.encode()
        self._name = name.encode()
        # A key of its own, as /identity uses the token on anyone's text. That text always has
        # spaces, so it never yields this key.
        self._hmac = Hmac(Hmac(self._token).digest(b"requests"))
        self._nonces: list = []

    def new_nonce(self) -> str:
        nonce = os.urandom(_NONCE_BYTES).hex()
        self._nonces = self._nonces[1 - _OPEN_NONCES :] + [nonce.encode()]
        return nonce

    def is_token(self, token: bytes) -> bool:
        return _are_equal(token, self._token)

    def receipt(self, nonce: bytes, signature: bytes, method: bytes, target: bytes) -> str:
        """Our own signature of a request that is rightly signed and new, or else ""."""
        if nonce not in self._nonces:
            return ""
        expected = self._sign(b"\n".join((self._name, nonce, method, target)))
        if not _are_equal(signature, expected.encode()):
            return ""
        self._nonces.remove(nonce)
        return self._sign(signature)

    def _sign(self, message: bytes) -> str:
        return self._hmac.digest(message)[:_SIGNATURE_BYTES].hex()


def _are_equal(guess: bytes, secret: bytes) -> bool:
    """Comparing digests takes no longer for a guess that is nearly right."""
    return sha256(guess).digest() == sha256(secret).digest()
