"""Leaves out the part of a recording that a history already has."""

import sqlite3
from collections import Counter
from dataclasses import replace

from sensord.frames import ChannelGroup
from sensord.history.fingerprint import Fingerprint
from sensord.history.page import Page, SignalRow
from sensord.history.run import SECOND_NS, Run

_ROUNDING_NS = 10_000
"""Two spans that share no more than this only touch."""
_LEAST_REST_NS = SECOND_NS // 10
"""A signal that outlasts its stored self by less is no news: a pipe's times jitter."""

Spans = list[tuple[int, int]]


def stored_spans(db: sqlite3.Connection, run: Run, own: Fingerprint | None) -> Spans:
    """The times, by this run's clock, whose samples other runs have stored.

    A run that an earlier release stored has no fingerprint. It is known by its name and tuning.
    """
    if not run.replayed:
        return []
    query = (
        "SELECT start_ns, end_ns FROM runs WHERE token != ? AND id NOT IN"
        " (SELECT run FROM fingerprints) AND (sensor, center_hz, sample_rate_hz) = (?, ?, ?)"
        " AND json_extract(settings, '$.driver') = 'file'"
    )
    tuning = run.info.center_hz, run.info.sample_rate_hz
    spans: Spans = db.execute(query, (run.token, run.sensor, *tuning)).fetchall()
    query = (
        "SELECT start_ns - origin_ns, end_ns - origin_ns, stream, origin_ns, digests"
        " FROM fingerprints JOIN runs ON run = id WHERE head = ? AND stream != ?"
    )
    if own:
        for start_ns, end_ns, *other in db.execute(query, (own.head, own.stream)):
            if own.matches(Fingerprint(*other)):
                spans.append((own.origin_ns + start_ns, own.origin_ns + end_ns))
    return spans


def leave_out(page: Page, spans: Spans) -> tuple[Page, float]:
    """One run's page without these times, and the seconds that it has lost."""
    if not spans:
        return page, 0.0

    def is_new(start_ns: int, end_ns: int) -> bool:
        return not _ends_of_overlaps(start_ns, max(end_ns, start_ns + 2 * _ROUNDING_NS), spans)

    rest = replace(
        page,
        tallies=[],
        events=[event for event in page.events if is_new(event.start_ns, event.start_ns)],
        signals=[*filter(None, (_after(signal, spans) for signal in page.signals))],
        rises=[rise for rise in page.rises if is_new(rise.end_ns, rise.end_ns)],
        withdrawn=[tally for tally in page.withdrawn if is_new(tally.start_ns, tally.end_ns)],
    )
    repeated_ns: Counter[ChannelGroup] = Counter()
    for tally in page.tallies:
        if is_new(tally.start_ns, tally.end_ns):
            rest.tallies.append(tally)
        else:
            repeated_ns[tally.group] += tally.end_ns - tally.start_ns
    if repeated_ns and not rest.tallies:
        rest.omitted, rest.clipped, rest.spectra = Counter(), Counter(), {}
    return rest, max(repeated_ns.values(), default=0) / SECOND_NS


def _ends_of_overlaps(start_ns: int, end_ns: int, spans: Spans) -> list[int]:
    return [b for a, b in spans if start_ns < b - _ROUNDING_NS and end_ns > a + _ROUNDING_NS]


def _after(signal: SignalRow, spans: Spans) -> SignalRow | None:
    """The part of a signal that follows the time on record. It may last for days."""
    if not (ends := _ends_of_overlaps(signal.start_ns, signal.end_ns, spans)):
        return signal
    left_ns = signal.end_ns - max(ends)
    if left_ns <= _LEAST_REST_NS:
        return None
    return replace(signal, start_ns=max(ends), duration_us=left_ns // 1000)
