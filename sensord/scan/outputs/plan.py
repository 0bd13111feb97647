"""A scan's plan, in words."""

from sensord.scan.tuning.steps import ScanPlan, Step
from sensord.units import format_hz, format_seconds, format_share

_LISTED_STEPS = 24


def describe_timing(plan: ScanPlan) -> str:
    """A recording's plan has none."""
    if not plan.revisit_s:
        return plan.describe()
    heard = plan.heard().values()
    shares = dict.fromkeys(map(format_share, (min(heard), max(heard))))
    return (
        f"{plan.describe()}, revisited every {format_seconds(plan.revisit_s)}; "
        f"a channel is heard {' to '.join(shares)} of the time"
    )


def describe_plan(plan: ScanPlan) -> list[tuple[str, str]]:
    """Labels, and their text."""
    rows = [("scan", describe_timing(plan))]
    if plan.revisit_s:
        rows.append(("", f"each retune takes about {format_seconds(plan.retune_s)}"))
    rows += [("step", _describe_step(step)) for step in plan.steps[:_LISTED_STEPS]]
    if more := len(plan.steps[_LISTED_STEPS:]):
        rows.append(("", f"and {more:,} more"))
    return rows


def _describe_step(step: Step) -> str:
    low, high = (format_hz(round(hz, -2)) for hz in (step.low_hz, step.high_hz))
    centers = " and ".join(format_hz(tuning.center_hz) for tuning in step.tunings[:2])
    parts = [f"{low} to {high}: tuned to {centers}"]
    if (gain_db := step.tunings[0].gain_db) is not None:
        parts.append(f"gain {gain_db:g} dB")
    if step.dwell_s:
        parts.append(f"dwell {format_seconds(step.dwell_s)}")
    return ", ".join([*parts, f"{len(step.parts)} channel{'s' * (len(step.parts) != 1)}"])
