"""Checks against the real Home Assistant, on loopback."""
