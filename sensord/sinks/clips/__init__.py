"""Transmissions saved as SigMF.

``sink`` chooses them and keeps to the limits, from the samples that ``tape`` holds. ``saver``
writes each ``clip`` on a thread of its own, into a ``folder`` that knows which files are clips.
"""

from sensord.sinks.clips.sink import ClipSink

__all__ = ["ClipSink"]
