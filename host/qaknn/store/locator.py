"""A method fitted to one site."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qaknn.core.errors import MethodError
from qaknn.core.names import quoted
from qaknn.core.survey import Survey
from qaknn.methods import MethodChoice, method_class, method_name
from qaknn.methods.method import Method
from qaknn.methods.two_kinds import TwoKinds
from qaknn.store.model_cache import fitted
from qaknn.store.site import Site, as_site
from qaknn.tracking.model import Model


class Locator(Model):
    """Fits `method`, or the site's own choice, to the captures as they are now.

    A method is a name, a subclass of `Method`, or a scikit-learn estimator.
    Captures in zones and receivers' zones have their say in every fix, and are enough alone.
    The model of a `previous` locator is taken over if fitting would give the same again.
    """

    def __init__(
        self,
        site: Site | str | Path,
        method: MethodChoice = None,
        k: int | None = None,
        use_aps: str | Sequence[str] | None = None,
        *,
        previous: "Locator | None" = None,
    ) -> None:
        site = as_site(site)
        use_aps = [use_aps] if isinstance(use_aps, str) else use_aps
        snapshot = site.snapshot()
        self.site = site
        layout = snapshot.layout
        if method is None or method == "":
            method = layout.locating.method
        kind = method_class(method)
        name = method_name(method)
        check_k(method, k)
        if k is None and kind.takes_k and name == layout.locating.method:
            k = layout.locating.k
        whole = site.survey(use_aps, snapshot, needs_places=False)
        if kind.needs_places and not whole.hears_anything:
            raise MethodError(
                f"{name} needs captures at RPs or along a walk, and {site.path} has none "
                "that hear an AP. Use --method radio-map, or run "
                f"`qaknn survey {quoted(site.path)}`."
            )
        survey = whole.without_idle_aps() if whole.gives_positions else whole
        # The APs' names are left out, so that renaming one does not restart the tracking.
        self._basis = (kind, k, replace(survey, aps=()).digest)
        fitted_method = None
        if previous and previous._basis == self._basis:
            fitted_method = previous._method
        elif whole.gives_positions:
            fitted_method = _fitted(site.cache_path, method, k, survey)
        super().__init__(name, fitted_method, survey.aps, snapshot, whole)


def _fitted(cache: Path, method: MethodChoice, k: int | None, survey: Survey) -> Method:
    def fit(part: Survey) -> Method | None:
        needs_places = method_class(method).needs_places
        is_enough = part.hears_anything if needs_places else part.gives_positions
        return fitted(cache, method, k, part.without_idle_aps()) if is_enough else None

    return TwoKinds(survey, fit) if survey.is_mixed else fitted(cache, method, k, survey)


def check_k(method: MethodChoice, k: int | None) -> None:
    if k is not None and not method_class(method).takes_k:
        name = method_name(method)
        raise MethodError(f"{name} has no k. Leave it out, or add --method quartile-majority.")
