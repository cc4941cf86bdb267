"""Which zone a WSTA is in, from captures in zones alone. docs/rooms.md has the equations."""

from qaknn.methods.rooms.labels import labelled_visits

__all__ = ["labelled_visits"]
