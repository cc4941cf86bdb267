"""A simulated radio, and the real WSTA firmware running against it."""
