"""Which zone a WSTA is in, from captures in zones alone. docs/rooms.md has the equations."""
