"""Stored events and signals as the page lists them."""

import json
from collections.abc import Sequence
from typing import Any

from sensord.web.heard import Listed

MEASURED = """duration_us / 1e6, cut_short, snr_db, level_dbfs,
    level_dbfs + (SELECT full_scale_dbm FROM tunings WHERE id = tuning),
    clip, bearing_deg, bearing_error_deg, bearing_reason, bearing_candidates"""
"""The columns that ``event_details`` and ``signals`` share, in the order of `Listed`."""


def as_heard(row: Sequence[Any]) -> Listed:
    """From the start in seconds, the centre, the width, the channel's name, and `MEASURED`."""
    *fields, candidates = row
    return Listed(*fields, tuple(json.loads(candidates or "[]")))  # type: ignore[call-arg]
