"""Findings from a stream that moves from tuning to tuning.

``stretches`` cuts the stream into visits, and ``scanner`` has ``visit`` judge each with what its
tuning has learnt. ``receiver`` and ``floors`` learn across the tunings. ``layout`` turns a step's
decisions into those of the plan's channels, and ``signals`` picks those that the step answers for.
``joining`` follows a transmission from visit to visit, ``sampling`` says how sure the occupancy is,
and ``panorama`` keeps the spectrum.
"""

from sensord.scan.analysis.scanner import Scanner
from sensord.scan.analysis.visit import Judging

__all__ = ["Judging", "Scanner"]
