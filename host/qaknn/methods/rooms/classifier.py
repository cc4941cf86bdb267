"""A kernel density for each zone, over the fingerprints that were captured in it."""

from collections.abc import Sequence

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array
from qaknn.core.survey import Visit
from qaknn.methods.rooms import settings
from qaknn.methods.rooms.calibration import Calibration, calibrate
from qaknn.methods.rooms.doubts import log_density_pair, probabilities
from qaknn.methods.rooms.prints import Prints, hears


class Rooms:
    """Making one fits it. A window has a row for each scan and a column for each AP.

    In a site that gives positions too, `mapped` are the captures at known places, and `has_blanks`
    says that positions are also given where nothing was captured. Both compete with the zones.
    """

    def __init__(
        self, visits: Sequence[Visit], mapped: Sequence[Visit] = (), has_blanks: bool = False
    ) -> None:
        visits = [visit for visit in visits if hears(visit.rssi_dbm)]
        mapped = [visit for visit in mapped if hears(visit.rssi_dbm)]
        if not visits:
            raise MethodError("No capture in a zone hears an AP. Check the APs, and capture again.")
        self.zones = tuple(dict.fromkeys(visit.zone for visit in visits))
        parts = list(dict.fromkeys(visit.zone for visit in mapped))
        classes = [self.zones.index(visit.zone) for visit in visits]
        classes += [len(self.zones) + parts.index(visit.zone) for visit in mapped]
        self._visits = [*visits, *mapped]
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
            prints = Prints(self._visits, self._classes, size)
            calibration = calibrate(prints, self._visits, len(self.zones), self._has_blanks)
            self._models[size] = prints, calibration
        return self._models[size]
