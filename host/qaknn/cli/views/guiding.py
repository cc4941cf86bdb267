"""What a survey and a walk share: the keys, APs to listen for, and a WSTA that hears them."""

from collections.abc import Sequence

from qaknn.cli.output import ask, confirm, note
from qaknn.core.errors import SiteError
from qaknn.core.names import counted, listing
from qaknn.engine.surveyor import silent_aps
from qaknn.sources.wsta.board import Wsta
from qaknn.store.site import Site

_APS_FROM_ONE_SPOT = 12


def ask_key(question: str, words: Sequence[str]) -> str:
    """The word that was typed, or whose first letter was. No input at all means "quit"."""
    answer = ask(question)
    if answer is None or answer.lower() == "stop":
        return "quit"
    return next((word for word in (*words, "quit") if answer.lower() in (word, word[0])), answer)


def prepare(site: Site, source: Wsta, prompt: bool, expects_all_aps: bool) -> None:
    if not site.layout.aps:
        _adopt(site, source, prompt)
    note("Listening for the APs...")
    silent = silent_aps(site.layout, source)
    note(f"{source.name}: {source.pace()}.")
    if source.pace().startswith("plain"):
        note(f"Fast scans would be over ten times quicker. Try them with: qaknn doctor {site.path}")
    if silent:
        note(f"Not heard: {listing(silent)}. Check the power, unless that is out of range here.")
        is_suspect = expects_all_aps or len(silent) == len(site.layout.aps)
        if prompt and is_suspect and not confirm("Survey anyway?"):
            raise SiteError("Nothing was surveyed. Run this again when the APs are up.")


def _adopt(site: Site, source: Wsta, prompt: bool) -> None:
    from qaknn.boards import adoption

    note("The site has no APs yet. The Wi-Fi networks that are already in the building will do.")
    question = "Stand near the middle of the site. Use the networks heard there? [Y/n]"
    answer = ask(question) if prompt else ""
    if answer is None or answer.lower() not in ("", "y", "yes"):
        raise SiteError(
            f"Nothing was surveyed. Flash APs of your own with `qaknn flash {site.path} ap 1`, "
            f"or use the building's with `qaknn adopt {site.path}`."
        )
    while True:
        note("Listening for about twenty seconds.")
        trial = source.networks(adoption.TRIAL_SCANS)
        try:
            chosen = adoption.adopt(site, trial, _APS_FROM_ONE_SPOT)
            note(f"Added {counted(len(chosen), 'AP')}: {listing(chosen)}.")
        except SiteError as error:
            if not site.layout.aps:
                raise
            note(str(error))
        if not prompt or not confirm("Other floors may hear others. Listen from another spot too?"):
            return
