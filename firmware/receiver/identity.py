"""Who sent an advertisement. A key is the bytes of an identity, and its length tells the kind."""

import struct

from micropython import const

_IBEACON_BYTES = const(20)  # UUID, major, minor
_EDDYSTONE_BYTES = const(16)  # namespace, instance
_HEAD_BYTES = const(6)  # of either field, before the key
_IBEACON = const(b"\xff\x4c\x00\x02\x15")  # a manufacturer's data, Apple, iBeacon, its length
_EDDYSTONE_UID = const(b"\x16\xaa\xfe\x00")  # a service's data, Eddystone, the UID frame


def key_of(address: memoryview, data: memoryview) -> bytes:
    """A copy, as both buffers are only lent. Each field is a length, a type and its content."""
    at = 0
    # Both kinds of field are longer than an Eddystone key, so the search can end early.
    while at + _EDDYSTONE_BYTES < len(data):
        end = at + 1 + data[at]
        if end > len(data):
            break
        start = at + _HEAD_BYTES
        if end - start >= _IBEACON_BYTES and data[at + 1 : at + 6] == _IBEACON:
            return bytes(data[start : start + _IBEACON_BYTES])
        if end - start >= _EDDYSTONE_BYTES and data[at + 1 : at + 5] == _EDDYSTONE_UID:
            return bytes(data[start : start + _EDDYSTONE_BYTES])
        at = end
    return bytes(address)


def spelling(key: bytes) -> str:
    if len(key) == _IBEACON_BYTES:
        major, minor = struct.unpack(">HH", key[16:])
        return f"ibeacon:{key[:16].hex()}-{major}-{minor}"
    if len(key) == _EDDYSTONE_BYTES:
        return f"eddystone:{key[:10].hex()}-{key[10:].hex()}"
    return "mac:" + key.hex(":")
