"""The live daemon: full rate, load, latency, memory and start-up. Exits with 1 on a miss.

The daemon runs in one process with the default detector and history on. A Python subscriber in
another takes and decodes every message. The radio plays int16 samples from memory in real time:
noise, with a burst for a tenth of the time. CPU time is the whole daemon's, and includes turning
those samples into floats.

Latency runs from a block's arrival, before that conversion, to the subscriber holding each of its
decisions, on the monotonic clock. The bare hop sends as many messages at the same pace, and does
nothing else. Memory and start-up are those of `sensord run` on its simulated array; start-up runs
from launching Python to the first decision that is idle or occupied, with the kernels cached.
"""

import argparse
import contextlib
import os
import re
import struct
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import zmq

from benchmarks.rig import PROCESSES, process_figure, rig
from benchmarks.speed.timing import Table
from sensord.messages import Decision, Status
from tests.support.daemon import running
from tests.support.memory_radio import MemoryRadio

WINDOW = 1024
KRAKEN_HZ, AD9361_HZ = 2.4e6, 61.44e6
SMALL_BLOCK = 4096


class TimedRadio(MemoryRadio):
    """Its report is when each block arrived."""

    def __init__(self, antennas, sample_rate_hz, block):
        super().__init__(antennas, sample_rate_hz, block, loop=2_400_001)
        self.report = []
        self.alter = lambda block: self.report.append(self.arrived_s) or block


def listen(daemon, seconds, on_decision=None):
    """Return the last status, and the share of a core that the daemon took once it was warm."""
    status = daemon.wait_for(lambda message: isinstance(message, Status) and message.healthy)
    began_s, cpu_s = time.monotonic(), daemon.metric("process_cpu_seconds_total")
    end_ns = time.time_ns() + seconds * 1e9
    while status.time_ns < end_ns:
        message = daemon.subscriber.receive(30)
        if message is None:
            raise RuntimeError("the daemon has gone silent")
        if isinstance(message, Status):
            status = message
        elif on_decision and isinstance(message, Decision):
            on_decision(message)
    cpu_s = daemon.metric("process_cpu_seconds_total") - cpu_s
    return status, cpu_s / (time.monotonic() - began_s)


def core_ticks():
    """``(core, 2)``: the time that each has been idle, and all of its time that was not stolen."""
    lines = Path("/proc/stat").read_text().splitlines()
    rows = [line.split()[1:8] for line in lines if re.match(r"cpu\d", line)]
    ticks = np.array(rows, float)[sorted(os.sched_getaffinity(0))]
    return np.column_stack([ticks[:, 3:5].sum(axis=1), ticks.sum(axis=1)])


@contextlib.contextmanager
def two_cores():
    """For this process and those that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def full_rate(table, seconds):
    with two_cores(), rig(partial(TimedRadio, 2, AD9361_HZ, 1 << 16)) as daemon:
        listen(daemon, 0)
        before = core_ticks()
        status, cores = listen(daemon, seconds)
        idle, total = (core_ticks() - before).T
    title, counts = f"2 antennas at 61.44 MS/s for {seconds} s", status.samples
    # Nothing is dropped either if the radio's thread falls behind, so the rate is checked too.
    rate = (status.source.measured_rate_hz or 0) / 1e6
    lost = daemon.subscriber.lost
    table.row(f"{title}: samples dropped", str(counts.dropped), table.at_most(counts.dropped, 0))
    table.row("  MS/s taken in", f"{rate:.2f}", table.at_least(rate, 61.4))
    table.row("  messages that the subscriber missed", str(lost), table.at_most(lost, 0))
    table.row("  CPU, % of one core", 100 * cores, "")
    busiest = 100 * (1 - idle / total).max()
    table.row(
        "  the busier of two cores, subscriber included, %", busiest, table.at_most(busiest, 75)
    )


def kraken_load(table, seconds):
    spur = "ignore = [[100.30e6, 100.31e6]]"
    for name, block, detector in (
        ("5 antennas at 2.4 MS/s, 64 channels: CPU, % of one core; default frames", 1 << 20, ""),
        ("  frames of 65,536", 1 << 16, ""),
        ("  default frames, and a spur ignored", 1 << 20, spur),
        ("  frames of 65,536, and a spur ignored", 1 << 16, spur),
    ):
        settings = f"[detector]\n{detector}\n[[channels]]\ncount = 64"
        with rig(partial(TimedRadio, 5, KRAKEN_HZ, block), settings) as daemon:
            status, cores = listen(daemon, seconds)
        table.passed &= not status.samples.dropped
        table.row(name, 100 * cores, table.at_most(100 * cores, 12))


def latency(table, seconds):
    heard = []
    with rig(partial(TimedRadio, 5, KRAKEN_HZ, SMALL_BLOCK)) as daemon:
        listen(daemon, seconds, lambda d: heard.append((d.end_sample, time.monotonic())))
        arrived_s = np.array(daemon.stop())
    # The first of them waited in the socket while the CPU time was read.
    end_sample, heard_s = np.array(heard[round(0.5 * KRAKEN_HZ / WINDOW) :]).T
    delays_s = heard_s - arrived_s[(end_sample.astype(int) - 1) // SMALL_BLOCK]
    median, tail = 1e3 * np.percentile(delays_s, [50, 99])
    bare_median, bare_tail = 1e3 * np.percentile(bare_hop(seconds), [50, 99])
    title = "5 antennas at 2.4 MS/s, blocks of 4,096: median latency, ms"
    table.row(title, median, table.at_most(median, 0.5))
    table.row("  99th percentile", tail, table.at_most(tail, 1.5))
    table.row("  a bare ZeroMQ hop: median", bare_median, "")
    table.row("  a bare ZeroMQ hop: 99th percentile", bare_tail, "")
    table.row(
        "  ratio of the medians", median / bare_median, table.at_most(median / bare_median, 3)
    )


def bare_hop(seconds):
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.subscribe("")
        socket.rcvtimeo = 60_000
        endpoint = f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"
        sender = PROCESSES.Process(target=send_bare, args=[endpoint])
        sender.start()
        try:
            delays_s = []
            for _ in range(round(seconds * KRAKEN_HZ / WINDOW)):
                socket.recv()
                (sent_s,) = struct.unpack_from("d", socket.recv())
                delays_s.append(time.monotonic() - sent_s)
        finally:
            sender.kill()
            sender.join()
    return delays_s


def send_bare(endpoint):
    socket = zmq.Context().socket(zmq.PUB)
    socket.connect(endpoint)
    while True:
        time.sleep(SMALL_BLOCK / KRAKEN_HZ)
        body = struct.pack("d264x", time.monotonic())
        for _ in range(SMALL_BLOCK // WINDOW):
            socket.send(b"decision/band/", zmq.SNDMORE)
            socket.send(body)


def start_up(table, seconds):
    for wait_s in (0, seconds):  # The first run fills the cache.
        with contextlib.ExitStack() as stack:
            folder, began_s = stack.enter_context(tempfile.TemporaryDirectory()), time.monotonic()
            daemon = stack.enter_context(running(Path(folder), '[history]\npath = "history.db"'))
            daemon.wait_for(lambda m: isinstance(m, Decision) and m.state != "unknown")
            first_s = time.monotonic() - began_s
            listen(daemon, wait_s)
            peak_mb = process_figure(daemon.process.pid, "VmHWM")
    table.row("`sensord run`: seconds to the first decision", first_s, table.at_most(first_s, 3))
    table.row("  peak resident memory, MB", peak_mb, table.at_most(peak_mb, 250))


PARTS = {  # with the seconds of a full run, and of a quick one
    "start": (start_up, 10, 2),
    "rate": (full_rate, 60, 12),
    "load": (kraken_load, 15, 4),
    "latency": (latency, 20, 4),
}


def main(arguments=None):
    """Return 1 if a target is missed, else 0."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--quick", action="store_true", help="a few seconds each: rough figures")
    options = parser.parse_args(arguments)
    table = Table("The live daemon", "Measure", "Figure", "Target")
    for name in options.only:
        part, full_s, quick_s = PARTS[name]
        part(table, quick_s if options.quick else full_s)
    return int(not table.passed)


if __name__ == "__main__":
    sys.exit(main())
