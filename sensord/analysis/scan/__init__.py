"""Findings from a stream that moves from tuning to tuning.

``scanner`` cuts the stream into visits, and ``visit`` judges one with what its tuning has learnt.
``receiver`` and ``floors`` learn across the tunings. ``layout`` turns a step's decisions into those
of the plan's channels, ``joining`` follows a transmission from visit to visit, and ``sampling``
says how sure the occupancy is.
"""

from sensord.analysis.scan.scanner import Scanner

__all__ = ["Scanner"]
