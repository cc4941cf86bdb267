"""Fixes to an MQTT broker, in a form that Home Assistant discovers."""
