"""Copying our integration into Home Assistant."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument

from qaknn.cli.output import note, warn
from qaknn.core.errors import QaknnError

_PACKAGE = Path(__file__).resolve().parents[1]
_OLDEST_RELEASE = (2026, 10)  # which is known to pass on every packet of a device


def home_assistant(
    folder: Annotated[
        Path, Argument(metavar="CONFIG_FOLDER", help="The one that holds configuration.yaml.")
    ],
) -> None:
    """Install or update the integration for Home Assistant.

    It forwards what Home Assistant's Bluetooth proxies hear of the devices that you choose.

    Example: qaknn home-assistant /mnt/homeassistant/config
    """
    from qaknn.store.files import write_whole

    if not (folder / "configuration.yaml").is_file():
        raise QaknnError(
            f"{folder} is not Home Assistant's configuration folder, as it has no "
            "configuration.yaml. If that is on another computer, mount it here first, as with "
            "Home Assistant's Samba share."
        )
    # A wheel carries it inside the package, and a checkout keeps it beside.
    source = _PACKAGE / "home_assistant"
    source = source if source.is_dir() else _PACKAGE.with_name("home_assistant")
    target = folder / "custom_components/qaknn"
    is_update = target.exists()
    names = _files_in(source)
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(target / name, (source / name).read_bytes())
    for name in _files_in(target) - names:
        (target / name).unlink()
    print(target)
    if _is_too_old(folder):
        oldest = ".".join(map(str, _OLDEST_RELEASE))
        warn(f"The integration needs Home Assistant {oldest} or newer. Update Home Assistant.")
    if is_update:
        note("Updated. Restart Home Assistant, which keeps the integration's settings.")
    else:
        note("Restart Home Assistant. Then add qaknn under Settings, Devices & services.")


def _files_in(integration: Path) -> set[Path]:
    patterns = ("*.py", "manifest.json", "translations/en.json")
    return {path.relative_to(integration) for each in patterns for path in integration.glob(each)}


def _is_too_old(folder: Path) -> bool:
    path = folder / ".HA_VERSION"
    release = re.match(rb"(\d+)\.(\d+)", path.read_bytes()) if path.exists() else None
    return release is not None and (int(release[1]), int(release[2])) < _OLDEST_RELEASE
