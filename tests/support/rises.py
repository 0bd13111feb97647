"""Made-up findings in which the noise rises, and is at first taken for traffic."""

from dataclasses import replace

import numpy as np

from sensord.frames import Channel, FloorRise, State
from tests.support.findings import event
from tests.support.history import RADIO, RATE, batch, found, heard

PLAN = tuple(Channel(name, 1e6 + 200 * at, 100.0, 5, 5) for at, name in enumerate("abc"))
WINDOW, SECONDS = 50, 80
START, END = 55_350, 65_600
RISE = FloorRise(START, END, 10.2, PLAN[:2], ("false",))
ON_AIR = {
    "a": [(1000, 1500), (50_000, END), (70_000, 70_200)],
    "b": [(55_000, 55_100), (START - WINDOW, 58_000), (58_000, 62_000), (62_000, END)],
    "c": [(56_000, 64_000)],
}
"""The first runs into the rise, the second is broken up in it, and the third is in real use."""
LEFT = {
    "a": [(1000, 1500), (50_000, START), (70_000, 70_200)],
    "b": [(55_000, 55_100)],
    "c": ON_AIR["c"],
}


def states(void):
    """``(sample, channel)``, as first reported, or with the rise ``void``."""
    state = np.full((SECONDS * RATE, len(PLAN)), State.IDLE, np.uint8)
    for column, spans in enumerate(ON_AIR.values()):
        for start, end in spans:
            state[start:end, column] = State.OCCUPIED
    if void:
        state[START:END, :2] = State.UNKNOWN
    return state


def stream(block=400):
    """The rise comes with the ends of its events, once for the channels and once for the signal."""
    state, reports = states(void=False), []
    for channel in PLAN:
        for start, end in ON_AIR[channel.name]:
            begun = event(channel, start, tuning=RADIO.tuning)
            ended = replace(
                event(channel, start, end, 10.0, RADIO.tuning), level_dbfs=-start / 1000
            )
            reports += [(start + 1, begun), (end, ended)]
    for name, start, end in ("real", 56_000, 64_000), ("false", START, END):
        reports += [(start + 1, heard(start, id=name)), (end, heard(start, end, id=name))]
    for first in range(0, len(state), block):
        windows = state[first : first + block : WINDOW]
        due = [report for at, report in reports if first < at <= first + block]
        rises = [replace(RISE, signal_ids=()), replace(RISE, channels=(), rise_db=9.8)]
        yield found(
            [batch(first, [WINDOW] * len(windows), windows, PLAN)],
            [report for report in due if report.channel],
            signals=[report for report in due if not report.channel],
            floor_rises=rises * (first < END <= first + block),
        )
