"""A kernel density for each zone, over the fingerprints that were captured in it."""

from collections.abc import Sequence

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array
from qaknn.core.survey import ZoneCapture
from qaknn.methods.zones import settings
from qaknn.methods.zones.calibration import Calibration, calibrate
from qaknn.methods.zones.fingerprints import Prints, hears
from qaknn.methods.zones.probabilities import log_density_pair, probabilities


class Rooms:
    """Making one fits it. A window has a row for each scan and a column for each AP.

    In a site that gives positions too, `mapped` are the captures at known places, and `has_blanks`
    says that positions are also given where nothing was captured. Both compete with the zones.
    """

    def __init__(
        self,
        zone_captures: Sequence[ZoneCapture],
        mapped: Sequence[ZoneCapture] = (),
        has_blanks: bool = False,
    ) -> None:
        zone_captures = [
            zone_capture for zone_capture in zone_captures if hears(zone_capture.rssi_dbm)
        ]
        mapped = [zone_capture for zone_capture in mapped if hears(zone_capture.rssi_dbm)]
        if not zone_captures:
            raise MethodError("No capture in a zone hears an AP. Check the APs, and capture again.")
        self.zones = tuple(dict.fromkeys(zone_capture.zone for zone_capture in zone_captures))
        parts = list(dict.fromkeys(zone_capture.zone for zone_capture in mapped))
        classes = [self.zones.index(zone_capture.zone) for zone_capture in zone_captures]
        classes += [len(self.zones) + parts.index(zone_capture.zone) for zone_capture in mapped]
        self._zone_captures = [*zone_captures, *mapped]
        self._classes = classes
        self._has_blanks = has_blanks
        self._models: dict[int, tuple[Prints, Calibration]] = {}

    def chances(self, window: Array) -> Array | None:
        """Of each zone, and last of being elsewhere. None if the window hears no known AP."""
        prints, calibration = self._model(len(window))
        distances = prints.distances(window)
        if distances is None:
            return None
        pair = log_density_pair(prints, distances)
        if self._has_blanks:
            pair = np.column_stack([pair, np.full(2, calibration.familiar_log_density)])
        shares = probabilities(pair, calibration.sharpness, calibration.parts)
        count = len(self.zones)
        chances = np.append(shares[:count], shares[count:].sum())
        if distances.min() > calibration.reach:
            chances *= 1 - settings.BEYOND_REACH
            chances[-1] += settings.BEYOND_REACH
        return chances

    def _model(self, scans: int) -> tuple[Prints, Calibration]:
        """A short window misses APs, so it is compared with prints that are as short."""
        size = max(size for size in settings.PRINT_SIZES if size <= max(scans, 1))
        if size not in self._models:
            prints = Prints(self._zone_captures, self._classes, size)
            calibration = calibrate(prints, self._zone_captures, len(self.zones), self._has_blanks)
            self._models[size] = prints, calibration
        return self._models[size]
