"""radio-map for a WSTA that says how it has moved: a particle filter of its pose."""
