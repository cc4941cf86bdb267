"""Captures of one scan, as a survey would store them."""

from qaknn.core.scan import Scan
from qaknn.store.capture_writer import CaptureSteps


def capture_at(site, rp, levels, redo=False, finish=True):
    steps = CaptureSteps(site)
    writer = steps.begin_capture(rp, "wsta", redo)
    writer.add(Scan(1.8e9, levels))
    if finish:
        return steps.finish_capture(writer, redo)
    steps.interrupt_capture(writer)
    return writer.path
