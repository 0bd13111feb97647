"""`sensord run` with an empty kernel cache, and once more with it full. Exits with 1 on a miss.

Times run from launching Python. An answer counts if it says that kernels are compiling, and the
first decision is the first that is idle or occupied. CPU time is that of all the processes up to
then. Memory is their proportional set size, summed, which counts a shared page once.
"""

import argparse
import contextlib
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.rig import process_figure
from benchmarks.speed.timing import Table
from sensord.messages import Decision, Status
from tests.support.daemon import descendants, running

CASES = {
    "The defaults: signals and an array": '[source]\ndriver = "sim"\n[signals]',
    "With clips too": '[source]\ndriver = "sim"\n[signals]\n[clips]\nfolder = "clips"',
    "One antenna and one channel": '[source]\ndriver = "sim"\nantennas = 1\nemitters = []',
}
SAYS_SO = {
    "/live.json": "compiling kernels",
    "/healthz": "compiling kernels",
    "/status.json": "compiling kernels",
    "/metrics": "sensord_compiled_ratio 0",
}


def is_decided(message):
    return isinstance(message, Decision) and message.state != "unknown"


def memory_mb(pid):
    total_kb = 0
    for each in (pid, *descendants(pid)):
        with contextlib.suppress(OSError):
            text = Path(f"/proc/{each}/smaps_rollup").read_text()
            total_kb += sum(map(int, re.findall(r"^Pss:\s+(\d+)", text, re.M)))
    return total_kb * 1024 / 1e6


def cpu_s(pid):
    """With that of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def measure(table, title, settings):
    with tempfile.TemporaryDirectory() as folder:
        settings += '\n[history]\npath = "history.db"'
        variables = {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        began_s, memory = time.monotonic(), []
        with running(Path(folder), settings, env=variables) as daemon:
            daemon.wait_for(lambda m: isinstance(m, Status) and m.compiling, compiling=True)
            said = daemon.get("/")[0] == 200
            said &= all(words in daemon.get(path)[1] for path, words in SAYS_SO.items())
            answer_s, pid = time.monotonic() - began_s, daemon.process.pid
            while not is_decided(daemon.wait_for(bool, compiling=True)):
                memory.append(memory_mb(pid))
            first_s, used_s = time.monotonic() - began_s, cpu_s(pid)
            daemon.wait_for(lambda m: isinstance(m, Decision) and m.end_sample > 7e6)
            kept_mb, late = process_figure(pid, "VmHWM"), daemon.log.count("loaded late")
        began_s = time.monotonic()
        with running(Path(folder), settings, env=variables) as daemon:
            daemon.wait_for(is_decided)
            warm_s = time.monotonic() - began_s

    table.passed &= said
    table.row(f"{title}: seconds to the answers", answer_s, table.at_most(answer_s, 3))
    table.row("  seconds to the first decision", first_s, table.at_most(first_s, 25))
    table.row("  CPU seconds", used_s, "")
    table.row("  peak memory of all the processes, MB", max(memory), "")
    table.row("  peak resident memory of the daemon, MB", kept_mb, "")
    table.row("  kernels loaded after ready", str(late), table.at_most(late, 0))
    table.row("  the next start: seconds to the first decision", warm_s, table.at_most(warm_s, 3))


def main(arguments=None):
    """Return 1 if a target is missed, else 0."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_start", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the defaults only")
    quick = parser.parse_args(arguments).quick
    table = Table("The first start", "Measure", "Figure", "Target")
    for title, settings in list(CASES.items())[: 1 if quick else None]:
        measure(table, title, settings)
    return int(not table.passed)


if __name__ == "__main__":
    sys.exit(main())
