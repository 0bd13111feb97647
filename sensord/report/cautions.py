"""Whatever weakens a report's figures: clipping, gaps, a raised floor, and long windows."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sensord.channels.occupancy import ratio
from sensord.history.packing import Doubles
from sensord.history.reader import grid
from sensord.history.reader.grid import CLIPPED, EVENTS, OBSERVED, OCCUPIED, RUNNING
from sensord.report.figures import Report
from sensord.report.labels import counted, listed, percent, period, unique_names
from sensord.report.times import format_length

_CLIPPED_SHARE, _CLIPPED_S = 1e-4, 1.0
"""Either is enough to mention."""
_MISSING_SHARE, _MISSING_S = 0.01, (1.0, 60.0)
"""So much of the period is mentioned, within these bounds."""
RAISED_DB = 3.0
_USUAL_QUANTILE = 0.1
_FEWEST_EVENTS = 3
_NAMED_RISES = 3
_LEAST_OVERLAP_S = 0.01

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Caution:
    title: str
    text: str
    mark: str = ""
    """What the channels that it concerns are marked with."""
    columns: frozenset[int] = field(default_factory=frozenset)


def find_cautions(report: Report) -> list[Caution]:
    checks = (
        *(_clipping, _gaps, _overlap, _scanning, _noise_rises),
        *(_raised_floor, _long_windows, _lost_signals),
    )
    return [caution for check in checks if (caution := check(report))]


def unchecked(report: Report) -> str:
    """What the history cannot tell."""
    if not (blind := [run for run in report.runs if not run.has_clipping]):
        return ""
    part = "part of " * (len(blind) < len(report.runs))
    if all(run.plan.has_windows for run in blind):
        return f"Clipping is not on record for {part}this period, so it cannot be ruled out."
    return (
        f"Release 0.1.0 wrote {part}this history, and kept no levels, spectra or clipping. So "
        "clipping and a raised floor cannot be ruled out."
    )


def floor_rises_db(report: Report) -> Doubles:
    """``(column of the timeline, channel)``: over the channel's usual floor at that gain."""
    floors, edges_s = report.timeline.floor_db[:, :-1], report.timeline.edges_s
    gains: dict[object, Mask] = {}
    for run in report.runs:
        during = (edges_s[:-1] < run.span[1]) & (edges_s[1:] > run.span[0])
        gain = tuple(run.settings.get(key) for key in ("gain_db", "full_scale_dbm", "ranges"))
        gains[gain] = gains.get(gain, during) | during
    rises = np.full(floors.shape, np.nan)
    for during in gains.values():
        own = during & (np.sum([*gains.values()], axis=0) == 1)
        if own.any():
            ranks = (_USUAL_QUANTILE * np.isfinite(floors[own]).sum(axis=0)).astype(np.intp)
            usual = np.take_along_axis(np.sort(floors[own], axis=0), ranks[np.newaxis], axis=0)
            rises[own] = floors[own] - usual
    return rises


def _clipping(report: Report) -> Caution | None:
    totals = report.total.sums[:, 0]
    clipped_s, channels = totals[CLIPPED, -1], totals[:, :-1]
    share = clipped_s and min(clipped_s / max(totals[RUNNING, -1], 1e-6), 1)
    affected = (channels[EVENTS] > 0) & (2 * channels[grid.WHILE_CLIPPED] > channels[OCCUPIED])
    if share < _CLIPPED_SHARE and clipped_s < _CLIPPED_S and not affected.any():
        return None
    text = (
        f"The receiver was overdriven for {format_length(clipped_s)}, {percent(share)} of the "
        "time that it ran. A transmitter that clips reads too low, hides weaker ones, and can show "
        "in channels that it does not use."
    )
    if affected.any():
        levels_db = np.nan_to_num(report.total.level_db[0, :-1], nan=-np.inf)
        text += f" Most of the traffic in {_names(report, affected, levels_db)} may be from then."
        if affected.sum() > 1:
            text += " The first is the strongest, and the others may be no more than its splatter."
    return Caution("Clipping", f"{text} Lower the gain.", "clipping", _columns(affected))


def _gaps(report: Report) -> Caution | None:
    """A scan's time at other steps is no gap."""
    (length_s,), band, gaps = report.total.length_s, report.total.sums[:, 0, -1], report.gaps
    lost_s = 0 if report.scanned else band[RUNNING] - band[OBSERVED]
    missing_s = sum(end - start for start, end in gaps) + lost_s
    if missing_s < (least_s := np.clip(_MISSING_SHARE * length_s, *_MISSING_S)):
        return None
    text = f"Nothing is known of {format_length(missing_s)}, {percent(missing_s / length_s)} of "
    text += "the period, which counts as neither occupied nor idle."
    if gaps:
        longest = max(gaps, key=lambda gap: gap[1] - gap[0])
        which = f"Of {len(gaps):,} gaps, the longest" if len(gaps) > 1 else "The gap"
        text += f" {which} was from {period(longest, report.zone)}."
    if 2 * lost_s > least_s:
        text += f" While the sensor ran, {format_length(lost_s)} could not be judged."
    return Caution("Gaps", text)


def _overlap(report: Report) -> Caution | None:
    if report.overlap_s < _LEAST_OVERLAP_S:
        return None
    text = (
        f"Runs overlap by {format_length(report.overlap_s)} in all, as a clock was behind or "
        "recordings share a date. Every event and signal counts. The time counts once, with the "
        "mean occupancy of those runs."
    )
    return Caution("Overlapping runs", text)


def _scanning(report: Report) -> Caution | None:
    channels = report.total.sums[:, 0, :-1]
    if not (report.scanned and channels[grid.VISITS].any()):
        return None
    revisit_s = np.nanmedian(ratio(channels[RUNNING], channels[grid.VISITS]))
    text = (
        f"A typical channel was visited once every {format_length(revisit_s)}. Shorter "
        "transmissions are heard only by chance. The occupancy and its interval allow for that, "
        "but the counts of events and signals are only of those that were heard."
    )
    return Caution("Scanning", text)


def _noise_rises(report: Report) -> Caution | None:
    if not (rises := report.rises):
        return None
    sentences = []
    if len(rises) > _NAMED_RISES:
        sentences.append(f"There were {len(rises):,}, and these were the highest.")
    for rise in sorted(sorted(rises, key=lambda rise: -rise.rise_db)[:_NAMED_RISES]):
        named = np.isin(report.channel_ids, [*rise.channel_ids])
        where = "every channel" if named.all() else _names(report, named, np.zeros(len(named)))
        sentences.append(
            f"The noise floor rose by {rise.rise_db:.0f} dB{f' in {where}' * bool(named.any())}, "
            f"and was taken for traffic from {period(rise.span, report.zone)}."
        )
    length_s = sum(rise.span[1] - rise.span[0] for rise in rises)
    sentences.append(
        f"That time, {format_length(length_s)} in all, counts there as neither occupied nor idle, "
        "and the events and signals that the noise made are left out."
    )
    named = np.isin(report.channel_ids, [*set().union(*(rise.channel_ids for rise in rises))])
    columns = _columns(named & ~named.all())
    return Caution("Rises in the noise", " ".join(sentences), "noise rose", columns)


def _raised_floor(report: Report) -> Caution | None:
    rises_db = np.nan_to_num(floor_rises_db(report))
    raised, edges_s = rises_db >= RAISED_DB, report.timeline.edges_s
    if not len(during := np.flatnonzero(raised.any(axis=1))):
        return None
    channels, span = (
        rises_db.max(axis=0) >= RAISED_DB,
        (edges_s[during[0]], edges_s[during[-1] + 1]),
    )
    where = "every channel" if channels.all() else _names(report, channels, rises_db.max(axis=0))
    text = (
        f"In {where} the noise floor stood up to {rises_db.max():.0f} dB over its usual level, for "
        f"about {format_length(report.timeline.length_s[during].sum())} within "
        f"{period(span, report.zone)}. Weak transmissions may have been missed then."
    )
    return Caution("Raised floor", text, "raised floor", _columns(channels & ~channels.all()))


def _long_windows(report: Report) -> Caution | None:
    totals = report.total.sums[:, 0, :-1]
    events = totals[EVENTS]
    brief = (events >= _FEWEST_EVENTS) & (2 * totals[grid.BRIEF_EVENTS] > events)
    if not brief.any():
        return None
    window_s = ratio(totals[grid.WINDOW_TIME], events)[brief].max()
    text = (
        f"Most events in {_names(report, brief, events)} last only a window or two, of "
        f"{format_length(window_s)}. A window counts whole, so their lengths and the occupancy "
        "may be far too high. Use a shorter window."
    )
    return Caution("Windows longer than the bursts", text, "brief bursts", _columns(brief))


def _lost_signals(report: Report) -> Caution | None:
    if not (report.heard and (omitted := report.heard.found.omitted_signals)):
        return None
    text = f"{counted(omitted, 'signal')} came too fast to be kept, so emitters may read too low."
    return Caution("Signals left out", text)


def _names(report: Report, chosen: Mask, rank: Doubles) -> str:
    """Those of the highest rank first."""
    names = unique_names(report.channels)
    return listed([names[at] for at in np.argsort(-rank, kind="stable") if chosen[at]])


def _columns(chosen: Mask) -> frozenset[int]:
    return frozenset(np.flatnonzero(chosen).tolist())
