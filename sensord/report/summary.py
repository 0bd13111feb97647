"""What a report opens with: the site, the period, the coverage, and what was busiest."""

from typing import Any

import numpy as np

from sensord.channels.occupancy import ratio
from sensord.frames import Channel
from sensord.history.reader.grid import EVENTS, OBSERVED, RUNNING
from sensord.history.reader.spans import Span, merge
from sensord.report.busiest import HOUR_S
from sensord.report.figures import Report
from sensord.report.labels import counted, listed, percent, period
from sensord.report.times import format_length, local
from sensord.units import format_hz

BUSIEST = 5
_LEAST_USE = 0.001
"""A channel with no event is in use if its occupancy is surely over this."""
_ONE_RANGE = 0.02
"""Channels that are closer than this share of the highest frequency are told as one range."""
_KINDS = {"simulated": "Simulated data", "recording": "From recordings"}


def title(report: Report) -> str:
    first, *others = report.sensors
    return f"Spectrum occupancy: {first}" + (f" and {len(others)} more" if others else "")


def provenance(report: Report) -> str:
    """Empty for a radio."""
    return _KINDS.get(report.kind, "")


def facts(report: Report) -> dict[str, str]:
    start, end = (local(time_s, report.zone) for time_s in report.total.edges_s)
    length = format_length(report.total.length_s[0])
    return {
        "Site": "; then ".join(dict.fromkeys(_site(run.settings) for run in report.runs)),
        "Receiver": listed([*dict.fromkeys(_receiver(run.settings) for run in report.runs)]),
        "Period": f"{start:%a %F %T %Z} to {end:%a %F %T %Z} ({length})",
        "Coverage": f"{_frequencies(report.channels)}. {_listening(report)}",
        "Occupancy": _occupancy(report),
        busy_period_name(report): _busy_period(report),
    }


def busy_period_name(report: Report) -> str:
    length_s = report.busy_length_s
    return "Busy hour" if length_s == HOUR_S else f"Busiest {format_length(length_s)}"


def in_use(report: Report) -> list[int]:
    """The channels that were in use, the busiest first."""
    occupancy = report.total.occupancy[0, :-1]
    used = (report.total.sums[EVENTS, 0, :-1] > 0) | (report.bounds[0] > _LEAST_USE)
    return [at for at in np.argsort(-occupancy, kind="stable").tolist() if used[at]]


def edges_of(channels: list[Channel]) -> list[Span]:
    return [(c.center_hz - c.bandwidth_hz / 2, c.center_hz + c.bandwidth_hz / 2) for c in channels]


def _site(settings: dict[str, Any]) -> str:
    parts = [settings.get("site")]
    if (north := settings.get("latitude")) is not None:
        east = settings["longitude"]
        parts.append(f"{abs(north):.5f}° {'NS'[north < 0]}, {abs(east):.5f}° {'EW'[east < 0]}")
    return ", at ".join(filter(None, parts)) or "Not stated"


def _receiver(settings: dict[str, Any]) -> str:
    gain_db = settings.get("gain_db")
    gain = "" if gain_db is None else f" and a gain of {gain_db:g} dB"
    name = settings["hardware"] or settings["driver"]
    return f"{name} with {counted(settings['antennas'], 'antenna')}{gain}"


def _frequencies(channels: list[Channel]) -> str:
    edges = edges_of(channels)
    ranges = [
        f"{format_hz(round(low, -2))} to {format_hz(round(high, -2))}"
        for low, high in merge(edges, _ONE_RANGE * abs(edges[-1][1]))
    ]
    return f"{counted(len(channels), 'channel')}, from {listed(ranges)}"


def _listening(report: Report) -> str:
    totals, (length_s,) = report.total.sums[:, 0], report.total.length_s
    if not (report.scanned and totals[OBSERVED].any()):
        return f"Observed for {percent(report.total.observed[0, -1])} of the period"
    channels = totals[:, :-1]
    heard = np.nanmedian(ratio(channels[OBSERVED], channels[RUNNING]))
    running = percent(min(totals[RUNNING, -1] / length_s, 1))
    return (
        f"A scan ran for {running} of the period, and heard a typical channel for "
        f"{percent(heard)} of that"
    )


def _occupancy(report: Report) -> str:
    total = report.total
    if not total.sums[OBSERVED].any():
        return "Unknown, as nothing was observed"
    events = counted(round(total.sums[EVENTS, 0, -1]), "event")
    return (
        f"{percent(total.occupancy[0, -1])} over all channels, with {events}. "
        f"Channels in use: {len(in_use(report)):,} of {len(report.channels):,}"
    )


def _busy_period(report: Report) -> str:
    if not (busy := report.busy_periods[-1]):
        return "There was no traffic" if report.total.sums[OBSERVED].any() else "Unknown"
    return f"{period(busy.span, report.zone)}, with {percent(busy.occupancy)} over all channels"
