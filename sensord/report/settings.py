"""The settings in force: those of the first run in full, and after them what changed."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from sensord.history.reader.excerpt import StoredPlan, StoredRun
from sensord.history.reader.spans import Span
from sensord.report.labels import counted, listed, unique_names
from sensord.units import format_hz


@dataclass(frozen=True)
class Period:
    span: Span
    text: str


def settings_in_force(runs: list[StoredRun]) -> list[Period]:
    """Successive runs that had the same settings and channels are one period."""
    periods = [Period(runs[0].span, ", ".join(_differences({}, _described(runs[0]))))]
    for before, run in pairwise(runs):
        changes = _differences(_described(before), _described(run))
        if changes := changes + _plan_changes(before.plan, run.plan):
            periods.append(Period(run.span, f"changed: {', '.join(changes)}"))
        else:
            start_s, end_s = periods[-1].span
            periods[-1] = Period((start_s, max(end_s, run.span[1])), periods[-1].text)
    return periods


def _described(run: StoredRun) -> dict[str, str]:
    """The window and the hop are those that the channels had, whatever the default was."""
    channels = run.plan.channels
    settings = run.settings | {"channels": len(channels)}
    if run.plan.has_windows:
        settings["window"] = _by_count(channel.window for channel in channels)
        overlapping = any(channel.hop != channel.window for channel in channels)
        settings["hop"] = _by_count(channel.hop for channel in channels) if overlapping else None
    elif window := settings.get("window"):
        settings["window"] = f"{window} unless a channel had its own"
    return {key.removesuffix("_hz"): _text(key, value) for key, value in settings.items()}


def _text(key: str, value: object) -> str:
    if value is None or value == []:
        return ""
    if isinstance(value, list):
        return re.sub(r"(\.\d{4})\d+\b", r"\1", str(value))
    return format_hz(value) if key.endswith("_hz") and isinstance(value, float) else str(value)


def _by_count(values: Iterable[int]) -> str:
    counts = Counter(values).most_common()
    if len(counts) == 1:
        return str(counts[0][0])
    return listed([f"{value} in {counted(count, 'channel')}" for value, count in counts])


def _differences(before: dict[str, str], now: dict[str, str]) -> list[str]:
    changed = (key for key in now | before if now.get(key, "") != before.get(key, ""))
    return [f"{key} = {now.get(key) or 'none'}" for key in changed]


def _plan_changes(before: StoredPlan, now: StoredPlan) -> list[str]:
    if before is now:
        return []
    old, new = (dict(zip(plan.ids, plan.channels, strict=True)) for plan in (before, now))
    both = old | new
    names = dict(zip(both, unique_names([*both.values()]), strict=True))
    known = before.has_windows and now.has_windows
    changes = {
        "added": [number for number in new if number not in old],
        "removed": [number for number in old if number not in new],
        "another window or hop in": [n for n in new if known and old.get(n, new[n]) != new[n]],
    }
    return [f"{how} {listed([names[n] for n in ids])}" for how, ids in changes.items() if ids]
