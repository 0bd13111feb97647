"""Run a sensord command twice, and print the second run's seconds and the peak megabytes.

The first run pays for the imports and loads the kernels, which is all that start-up is.
"""

import json
import re
import time
from pathlib import Path

from sensord.cli.main import main


def run() -> tuple[float, float]:
    """The CPU time and the wall time."""
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    try:
        main()
    except SystemExit as end:
        if end.code:
            raise
    return time.process_time() - cpu_s, time.perf_counter() - wall_s


if __name__ == "__main__":
    run()
    seconds = run()
    # Unlike ru_maxrss, this does not inherit the parent's peak.
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps([*seconds, int(peak_kb) * 1024 / 1e6]))
