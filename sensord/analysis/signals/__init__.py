"""Transmissions found with no channel plan. ``docs/signals.md`` describes the method.

``analyser`` turns the stream into tiles, and ``finder`` takes each through the plane. ``judge`` puts
a cell to the detector. A cell that passes starts a ``track``, and ``grouping`` decides which tracks
are one transmission and which are another's ``splatter``. ``measuring`` refines what is reported.
"""

from sensord.analysis.signals.analyser import SignalAnalyser, SignalSearch, reach_samples

__all__ = ["SignalAnalyser", "SignalSearch", "reach_samples"]
