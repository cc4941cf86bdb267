"""Fitting a method to a survey, and keeping a large site's model from one start to the next."""

import hashlib
import io
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from qaknn.core.survey import Survey
from qaknn.methods import METHODS, MethodChoice, method_class
from qaknn.methods.method import Method, StorableMethod
from qaknn.store.files import write_whole

_WORTH_KEEPING = 2_000  # RPs times APs. A smaller site fits in the time that loading would take.
_MODELS_KEPT = 4  # so that runs with different choices of APs do not evict each other
_PACKAGE = Path(__file__).parents[1]


def fitted(folder: Path, choice: MethodChoice, k: int | None, survey: Survey) -> Method:
    kind = method_class(choice)
    is_large = len(survey.places) * len(survey.aps) >= _WORTH_KEEPING
    is_ours = isinstance(choice, str) and choice in METHODS  # a user's code may change unnoticed
    if not (is_large and is_ours and issubclass(kind, StorableMethod)):
        return kind(survey, k)
    # Named after all that the model is made from, so it is never stale.
    digest = hashlib.sha256(f"{survey.digest} {k} {_code_digest()}".encode()).hexdigest()
    path = folder / f"{choice}-{digest[:32]}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):  # absent or damaged
        return _load(kind, path)
    method = kind(survey, k)
    with suppress(OSError):  # a read-only site works too
        _save(method, path)
    return method


@cache
def _code_digest() -> str:
    digest = hashlib.sha256()
    for layer in ("core", "methods"):
        for source in sorted((_PACKAGE / layer).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()


def _load(kind: type[StorableMethod], path: Path) -> StorableMethod:
    # No pickle: opening someone else's site must run none of their code.
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        method = kind.from_arrays(arrays)
    with suppress(OSError):
        path.touch()  # the models that were used last are kept
    return method


def _save(method: StorableMethod, path: Path) -> None:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **method.to_arrays())
    path.parent.mkdir(exist_ok=True)
    newest_first = sorted(path.parent.glob("*.npz"), key=lambda old: -old.stat().st_mtime_ns)
    for old in newest_first[_MODELS_KEPT - 1 :]:
        old.unlink()
    write_whole(path, content.getvalue())
