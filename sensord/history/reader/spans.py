"""Spans of time."""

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
