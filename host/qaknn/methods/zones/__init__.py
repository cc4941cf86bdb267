"""Which zone a WSTA is in, from captures in zones alone. docs/methods.md explains how."""
