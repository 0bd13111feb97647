"""Ten million windows, a thousand reconnections, and unruly clients. Exits with 1 on a miss.

A radio plays from memory and is unplugged five times a second. Now and then it goes silent, sticks
in a read, loses samples, or floods the daemon into overload. Subscribers come, stall and go, and
the metrics and the page are fetched. Growth is from the second quarter of the run to the last, in
the lowest reading of each: clients and backlogs pass, and only a leak raises that floor. Memory
is read between two connections, once what is free has been given back, so that readings compare.

It runs twice, on one tuning and as a scan, each time with signals and clips on.

The daemon's account of samples is held against the radio's own, and against the decisions that a
steady subscriber received.
"""

import argparse
import contextlib
import itertools
import math
import os
import sys
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.rig import process_figure, rig
from benchmarks.speed.timing import Table
from sensord.client import Subscriber
from sensord.dsp.buffers import return_free_memory
from sensord.errors import SourceError
from sensord.messages import Decision, Status
from sensord.sources.feed import Patience
from tests.support.memory_radio import MemoryRadio

WINDOW, BLOCK = 128, 8192
BLOCKS = 160
"""In one connection: 10,240 windows."""
PATIENCE = Patience(silence_s=1.0, first_retry_s=0.005, last_retry_s=0.02)
SETTINGS = f"""
[detector]
window = {WINDOW}
[signals]
[clips]
folder = "clips"
max_size_mb = 20
replace_oldest = true
"""
SCAN = """
[scan]
dwell_s = 0.05
[[channels]]
first_center_hz = "90M"
spacing_hz = "400k"
count = 48
"""
FINISHED = "the soak is over"


class UnrulyRadio(MemoryRadio):
    def __init__(self, reconnections):
        super().__init__(2, 6.4e6, BLOCK, loop=640_007)
        self.report = Counter(resident_mb=[])
        self._reconnections = reconnections

    def open(self):
        self.opened_s.clear()
        if self.report["connections"] > self._reconnections:
            raise SourceError(FINISHED)
        self.report["connections"] += 1
        if self.report["connections"] % 4 == 0:
            return_free_memory()
            self.report["resident_mb"].append(process_figure(os.getpid(), "VmRSS"))
        turn = self.report["connections"] % 50
        self.fault, self.speed = None, math.inf if turn == 5 else 1.0
        self.unstuck.set()
        self.unstuck = threading.Event()
        self.alter = partial(self._deliver, turn)
        source = super().open()
        source.tune = lambda tuning: None  # the air is the same everywhere
        return source

    def _deliver(self, turn, block):
        number = block.first_sample // BLOCK
        if number == (50 if turn == 5 else 1) * BLOCKS:
            self.fault = {10: "silent", 15: "stuck"}.get(turn, "absent")
        self.report["delivered"] += BLOCK
        # A slowly turning phase, or the loop would be a repeat after a reconnection or an overload.
        phasor = np.complex64(np.exp(1e-7j * self.report["delivered"]))
        block = replace(block, samples=block.samples * phasor)
        if turn % 10 == 3 and number >= BLOCKS // 2:
            self.report["lost"] += 1000 * (number == BLOCKS // 2)
            return replace(block, first_sample=block.first_sample + 1000)
        return block


def visit(daemon, done):
    """Come, stall and go until ``done``. Return the visits, and readings of the daemon."""
    pid, stalled, readings = daemon.process.pid, deque(), []
    for visits in itertools.count():
        if done.wait(0.25):
            break
        visitor = Subscriber(daemon.endpoint)
        visitor.receive(1)
        if visits % 4:
            visitor.close()
        else:
            stalled.append(visitor)
        if len(stalled) > 2:
            while stalled:
                stalled.pop().close()
        for path in ("/metrics", "/live.json"):
            assert daemon.get(path)[0] == 200
        files = len(os.listdir(f"/proc/{pid}/fd"))  # noqa: PTH208
        readings.append([process_figure(pid, "VmRSS"), process_figure(pid, "Threads"), files])
    for visitor in stalled:
        visitor.close()
    return visits, np.array(readings)


def follow(daemon):
    """Return the last status and decision, and the number of decisions heard in each state."""
    heard = Counter()
    for message in itertools.chain(daemon.seen, iter(partial(daemon.subscriber.receive, 60), None)):
        if isinstance(message, Decision):
            last = message
            heard[message.state] += 1
        elif isinstance(message, Status) and message.source.reason == FINISHED:
            return message, last, heard
    raise RuntimeError("the daemon has gone silent")


def main(arguments=None):
    """Return 1 if a target is missed, else 0."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the run")
    parser.add_argument("--only", choices=("tuned", "scan"), help="one of the two runs")
    options = parser.parse_args(arguments)
    runs = [options.only == "scan"] if options.only else [False, True]
    passed = [soak(100 if options.quick else 1000, scan=scan) for scan in runs]
    return int(not all(passed))


def soak(reconnections, *, scan):
    done, began_s = threading.Event(), time.monotonic()
    with contextlib.ExitStack() as stack:
        settings = SETTINGS + scan * SCAN
        daemon = stack.enter_context(rig(partial(UnrulyRadio, reconnections), settings, PATIENCE))
        daemon.wait_for(lambda message: isinstance(message, Status))
        visiting = stack.enter_context(ThreadPoolExecutor(1)).submit(visit, daemon, done)
        try:
            status, last, heard = follow(daemon)
        finally:
            done.set()
        visits, readings = visiting.result()
        radio = daemon.stop()

    title = f"Soak, {'scanning' if scan else 'on one tuning'}, {time.monotonic() - began_s:.0f} s"
    table, counts = Table(title, "Measure", "Figure", "Target"), status.samples
    millions, missed = counts.classified / WINDOW / 1e6, daemon.subscriber.lost
    if scan:
        table.row("Visits", status.scan.visits, table.at_least(status.scan.visits, reconnections))
    else:
        enough = table.at_least(millions, reconnections / 100)
        table.row("Million windows classified", millions, enough)
    for name, count in ("Signals", status.signals.count), ("Clips saved", status.clips.saved):
        table.row(name, count, table.at_least(count, reconnections / 2))
    made = radio["connections"] - 1
    table.row("Reconnections", str(made), table.at_least(made, reconnections))
    table.row("Subscribers that came and went", str(visits), "")
    series = radio["resident_mb"], *readings.T[1:]
    lowest = np.array([[part.min() for part in np.array_split(each, 4)] for each in series])
    for at, (name, limit) in enumerate([("Resident MB", 5), ("Threads", 0), ("Open files", 0)]):
        growth = lowest[at, 3] - lowest[at, 1]
        quarters = ", ".join(f"{reading:.0f}" for reading in lowest[at])
        span = f"{name}: growth, of {quarters}; peak {readings[:, at].max():.0f}"
        table.row(span, f"{growth:+.3g}", table.at_most(growth, limit))

    for name in ("classified", "dropped", "overload", "unusable"):
        table.row(f"Samples: {name}", f"{getattr(counts, name):,}", "")
    table.row("Messages that the steady subscriber missed", str(missed), "")
    if scan:  # what a scan passes over between its visits never reaches the daemon's account
        return table.passed
    missed = last.seq + 1 - heard.total()
    unheard = counts.classified - WINDOW * (heard["idle"] + heard["occupied"])
    for name, difference in {
        "Classified + dropped + unusable, against the last sample index": (
            counts.classified + counts.dropped + counts.unusable - last.end_sample
        ),
        "Read, against what the radio delivered": counts.read - radio["delivered"],
        "Dropped less overload, against what the radio lost": (
            counts.dropped - counts.overload - radio["lost"]
        ),
        "Classified, against the decisions heard or missed": (
            unheard - np.clip(unheard, 0, missed * WINDOW)
        ),
    }.items():
        table.row(name, str(difference), table.at_most(abs(difference), 0))
    return table.passed


if __name__ == "__main__":
    sys.exit(main())
