"""What a window is reduced to, and how two such summaries are compared."""

import numpy as np

from qaknn.core.scan import Array


def powed(levels_dbm: Array, silence_dbm: float, power: float = np.e) -> Array:
    """Levels as strengths from 0 to 1, after Torres-Sospedra and others (2015). Unheard is 0."""
    # s = ((RSSI - silence) / -silence)^power
    return np.fmax((levels_dbm - silence_dbm) / -silence_dbm, 0) ** power


def sorensen_distance(shared: Array, total: Array) -> Array:
    """From Σ min(a, b) and Σ a + Σ b, so that only the APs that both heard are visited."""
    # d = Σ|a - b| / Σ(a + b) = 1 - 2 Σ min(a, b) / Σ(a + b)
    return 1 - 2 * shared / np.maximum(total, 1e-30)
