"""Proving who we are, and checking who asks, with the token never on the network."""

import os
from hashlib import sha256

from micropython import const

import state
from settings import config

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


def new_nonce() -> str:
    """Each signature is for a random nonce of ours and is taken once, so none can be replayed."""
    nonce = os.urandom(_NONCE_BYTES).hex()
    state.nonces = b" ".join(state.nonces.split()[1 - _OPEN_NONCES :] + [nonce.encode()])
    return nonce


def receipt(nonce: bytes, signature: bytes, method: bytes, target: bytes) -> str:
    """Our own signature of a request that is rightly signed and new, or else ""."""
    if nonce not in state.nonces.split():
        return ""
    # A key of its own, as /identity uses the token on anyone's text. That text always has
    # spaces, so it never yields this key.
    key = hmac(config["token"].encode(), b"requests")
    expected = _sign(key, b"\n".join((config["name"].encode(), nonce, method, target)))
    if not are_equal(signature, expected.encode()):
        return ""
    state.nonces = state.nonces.replace(nonce, b"")
    return _sign(key, signature)


def _sign(key: bytes, message: bytes) -> str:
    return hmac(key, message)[:_SIGNATURE_BYTES].hex()


def are_equal(guess: bytes, secret: bytes) -> bool:
    """Comparing digests takes no longer for a guess that is nearly right."""
    return sha256(guess).digest() == sha256(secret).digest()
