"""Spans of time. Those of two runs overlap if a clock was behind, or recordings share a date."""

import numpy as np

from sensord.history.packing import Doubles

_ROUNDING_S = 1e-5

Span = tuple[float, float]
"""A start and an end, in seconds since 1970 UTC."""


def merge(spans: list[Span], gap_s: float) -> list[Span]:
    """Join spans that lie no further apart than ``gap_s``."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= gap_s:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def time_inside(spans: list[Span], edges_s: Doubles) -> Doubles:
    """The sum of the spans' seconds between each two edges."""
    return sum((np.diff(edges_s.clip(*span)) for span in spans), np.zeros(len(edges_s) - 1))


def overlap_weights(running_s: Doubles, spans: list[Span], edges_s: Doubles) -> Doubles:
    """The factors by which time counts once, where runs with these spans overlap.

    ``running_s`` is ``(..., interval)``: the time that the runs claim together. A weight scales
    it to the time that passed, so runs that overlap are averaged. Elsewhere the weight is 1.
    """
    passed_s = time_inside(merge(spans, 0), edges_s)
    over = running_s > passed_s + _ROUNDING_S
    return np.divide(passed_s, running_s, out=np.ones(running_s.shape), where=over)


def counted_once(seconds: Doubles, spans: list[Span], span: Span) -> Doubles:
    """Weigh ``(..., interval)`` sums from runs with these spans. The intervals divide ``span``."""
    edges_s = np.linspace(*span, seconds.shape[-1] + 1)
    return seconds * overlap_weights(time_inside(spans, edges_s), spans, edges_s)
