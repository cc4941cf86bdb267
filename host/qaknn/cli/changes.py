"""Accepting a change that tracking has noticed, and undoing or redoing any change."""

from typing import Annotated

from typer import Option

from qaknn.cli import options as o
from qaknn.cli.output import confirm, note, working
from qaknn.core.names import quoted


def accept(
    site: o.SitePath,
    yes: o.Yes = False,
    dismiss: Annotated[bool, Option("--dismiss", help="Forget these findings instead.")] = False,
) -> None:
    """Accept what live tracking has noticed: APs that have changed, and a stale survey.

    Example: qaknn accept lab
    """
    from qaknn.store.edits import Editor
    from qaknn.store.observations import Observations
    from qaknn.store.site import Site

    with working("Reading the survey"):
        opened = Site(site)
        observations = Observations(opened)
        findings = observations.findings(opened.snapshot())
    if not findings:
        note(
            "No change has been noticed. "
            f"To look for one, walk about with: qaknn live {quoted(site)}"
        )
    for finding in findings:
        print(finding.sentence)
        if not yes and not confirm("Forget it?" if dismiss else f"{finding.remedy}?"):
            note("It stays open.")
        elif dismiss:
            observations.drop(opened.snapshot(), [finding])
        elif finding.subject not in [f.subject for f in observations.findings(opened.snapshot())]:
            note("That has been settled meanwhile.")
        elif finding.kind == "stale":
            editor = Editor(opened)
            editor.accept(finding)
            if editor.steps_made:
                note(f"Marked to be captured again. To take it back: qaknn undo {quoted(site)}")
            note(
                f"`qaknn survey {quoted(site)}` asks for the marked RPs. "
                "Where the survey was walked, add a walk through those places."
            )
        else:
            Editor(opened).accept(finding)
            note(f"Accepted. To take it back: qaknn undo {quoted(site)}")
            if finding.kind == "moved":
                note(
                    "That position is rough. Measure it, and correct it with `qaknn edit "
                    f"{quoted(site)} move ap {quoted(finding.aps[0])} X,Y`. Its old readings are "
                    f"set aside, and `qaknn survey {quoted(site)}` takes new ones."
                )


def undo(site: o.SitePath) -> None:
    """Take back the last edit, capture or import.

    Example: qaknn undo lab
    """
    from qaknn.store.edits import Editor
    from qaknn.store.site import Site

    with working("Undoing"):
        editor = Editor(Site(site))
        note(f"Undid {editor.undo()}. To make it again: qaknn redo {quoted(site)}")
        if earlier := editor.last_step():
            note(f"Another undo would take back {earlier}.")
        editor.site.warn()


def redo(site: o.SitePath) -> None:
    """Make the last undone change again.

    To survey again, see `qaknn edit SITE redo`.

    Example: qaknn redo lab
    """
    from qaknn.store.edits import Editor
    from qaknn.store.site import Site

    with working("Redoing"):
        editor = Editor(Site(site))
        note(f"Redid {editor.redo()}.")
        if later := editor.next_step():
            note(f"Another redo would bring back {later}.")
        editor.site.warn()
