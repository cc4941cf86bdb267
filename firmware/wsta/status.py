"""What the WSTA says about itself."""

import gc

import machine
from micropython import const

import heap
import port
import state
from settings import config

_MAX_CHALLENGE_CHARS = const(64)


def identity(options: dict) -> dict:
    from signing import hmac

    challenge = options.get("challenge", "")[:_MAX_CHALLENGE_CHARS]
    router = state.scanner.router
    address = router.station.ifconfig()[0] if router.check() else ""
    # The proof covers our address, so another host cannot pass the challenge on to us.
    proof = hmac(config["token"].encode(), " ".join((challenge, address, config["name"])).encode())
    return {
        "name": config["name"],
        "site": config["site"],
        "firmware": config.get("firmware"),
        "boot": state.scanner.boot,
        "address": address,
        "proof": proof.hex(),
    }


def health() -> dict:
    scanner = state.scanner
    if scanner.router.check():
        join = "joined"
    elif config.get("router_ssid"):
        join = scanner.router.failure or "joining"  # a failure stands until a join succeeds
    else:
        join = "none"
    can_mask = scanner.radio.can_mask()
    heap.unload_code()  # it stays only while there is room, so its share counts as free
    gc.collect()
    return {
        "heap_free": gc.mem_free(),
        "boot": scanner.boot,
        "chip": port.NAME,
        "cpu_mhz": machine.freq() // 1_000_000,
        "reset_cause": machine.reset_cause(),
        "crashed": scanner.crashed,
        "joined": join == "joined",
        "join": join,
        "drops": scanner.router.drops,
        "can_mask": can_mask,
        "listen_ms": scanner.listen_ms,
        "table": state.table,
        "printing": bool(state.printer),
    }
