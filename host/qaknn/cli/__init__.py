"""The `qaknn` command. Commands parse, call the library and show the result.

They import what they need when they run, so that --help and small commands start quickly.
"""

import atexit
import errno
import io
import logging
import os
import sys
import threading
import traceback
from typing import Annotated, NoReturn

import typer

import qaknn
from qaknn.cli import (
    changes,
    doctor,
    edit,
    embed,
    evaluation,
    fixes,
    flash,
    history,
    home_assistant,
    live,
    service,
    simulate,
    sites,
    survey,
    tag,
    token,
    walk,
)
from qaknn.cli.options import Group
from qaknn.cli.output import ERROR, at_priority, pasteable, warn
from qaknn.cli.own_methods import Command
from qaknn.core.errors import QaknnError

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"qaknn {qaknn.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Indoor positioning by Wi-Fi and Bluetooth, with ESP8266 or ESP32 boards, a laptop or a phone.

    An AP (access point) stays in place and transmits. The WSTA (wireless station) listens to the
    APs, and is what gets located. An RP (reference point) is a known spot at which you survey.
    With Bluetooth it is the other way round: receivers stay in place, and hear a moving tag.
    SITE is the folder that holds all that qaknn knows about a room or a building.

    With no boards to hand, try: qaknn demo
    """


for command in (
    simulate.demo,
    sites.init,
    flash.flash,
    doctor.doctor,
    doctor.adopt,
    survey.survey,
    walk.walk,
    live.live,
    live.serve,
    history.history,
    token.token,
    service.service,
    home_assistant.home_assistant,
    embed.embed,
    changes.accept,
    changes.undo,
    changes.redo,
    sites.import_,
    sites.export,
    sites.hand_out,
    fixes.locate,
    fixes.track,
    evaluation.evaluate,
    evaluation.path_loss,
    simulate.simulate,
    evaluation.reproduce,
):
    app.command(command.__name__.rstrip("_").replace("_", "-"), cls=Command)(command)
app.add_typer(edit.edit, name="edit")
app.add_typer(tag.tag, name="tag")


class _Notes(logging.Handler):
    """Looks standard error up each time: a live display replaces it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def main() -> NoReturn:
    sys.stdin = sys.stdin or io.StringIO()  # Python has none if it was closed
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe cannot carry every name
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    logging.getLogger("qaknn").handlers = [_Notes()]
    try:
        _run()
    except BaseException as ending:
        # A program that has taken over the output has called us, and is not ours to end.
        if threading.active_count() > 1 and sys.stdout is sys.__stdout__:
            _exit_at_once(ending)
        raise


def _run() -> NoReturn:
    try:
        sys.exit(app(prog_name="qaknn"))
    except QaknnError as error:
        reason = str(error)
    except MemoryError:
        reason = "Out of memory. Close other programs, or use a smaller file."
    except OSError as error:
        reason = _explain(error)
    sys.exit(at_priority(ERROR, f"qaknn: {pasteable(reason)}", sys.stderr))


def _exit_at_once(ending: BaseException) -> NoReturn:
    """A thread that returns from scipy's C++ code while Python shuts down aborts the process."""
    status = 130 if isinstance(ending, KeyboardInterrupt) else 1
    try:
        if not isinstance(ending, SystemExit):
            traceback.print_exception(ending)
        elif isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
        else:
            status = ending.code or 0
        atexit._run_exitfuncs()  # they remove temporary folders
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _explain(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "The disk is full. What was reported saved is safe. Free some space and try again."
    where = f"{error.filename}: " if error.filename else ""
    return (
        f"{where}{error.strerror or error}. Check the path and its permissions, "
        "and that no spreadsheet has the file open."
    )
