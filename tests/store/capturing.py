"""Captures of one scan, as a survey would store them."""

from qaknn.core.scan import Scan
from qaknn.live.session import CaptureSession


def capture_at(site, rp, levels, redo=False, finish=True):
    session = CaptureSession.at_rp(site, rp, "wsta", redo)
    session.add([Scan(1.8e9, levels)])
    return session.finish() if finish else session.path
