"""Scans that devices push to the server. docs/phones.md is the contract."""

from starlette.routing import Route

from qaknn.engine.hub import Hub

_PUSHES = {("POST", "/api/scans"), ("POST", "/data"), ("GET", "/now")}


def is_push(method: str, path: str) -> bool:
    """Whether the push token may make this request."""
    return (method, path) in _PUSHES


def push_routes(hub: Hub) -> list[Route]:
    return []
