"""Transmissions found with no channel plan. ``docs/signals.md`` describes the method.

``analyser`` turns the stream into tiles, and ``finder`` takes each through the ``plane``. In the
``search``, a cell that the ``judge`` passes starts a ``track``. By ``relations`` and
``byproducts``, ``grouping`` joins the tracks of one transmission and silences what they cause.
``measuring`` refines what is reported.
"""

from sensord.signals.analyser import SignalAnalyser, SignalSearch, reach_samples

__all__ = ["SignalAnalyser", "SignalSearch", "reach_samples"]
