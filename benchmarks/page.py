"""What the live page costs the browser and the daemon, on a scan of 2,280 channels.

The daemon scans a simulated airband with signals on. Its history already holds a day of those
channels, and 300,000 signals from 200 emitters. Headless Chromium draws with no GPU. All times
are CPU time: that of the browser's main thread, and of the daemon's threads that answer requests.
"""

import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np

from benchmarks.report import histories
from sensord.messages import Status
from tests.support.browser import chromium, visit
from tests.support.daemon import running

WATCH_S, FRAMES = 30, 200
EMITTER = """
[[source.emitters]]
offset_hz = {}
bandwidth_hz = 5000
snr_db = 0
waveform = "fm"
traffic = {{on_samples = 10_000_000, off_samples = 15_000_000}}
"""
CONFIG = f"""
[source]
driver = "sim"
center_hz = 127.5e6
{"".join(map(EMITTER.format, range(-9_000_000, 9_000_000, 1_300_000)))}
[scan]
[signals]
[history]
path = "history.sqlite"
[[channels]]
preset = "airband-8.33"
"""
DRAG = """async frames => {
  const frame = () => new Promise(requestAnimationFrame);
  for (let n = 0; n < frames; n++) {
    const deltaX = n % 40 < 20 ? 5 : -5;
    document.querySelector("#plots").dispatchEvent(new WheelEvent("wheel", { deltaX }));
    await frame();
  }
}"""


def answering_s(pid: int) -> float:
    """The CPU time of the threads that have ended. Each request has one."""

    def ticks(stat: Path) -> int:
        return sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13]))

    time.sleep(0.2)  # for the last answer's thread to end
    while True:
        try:
            living = sum(map(ticks, Path(f"/proc/{pid}/task").glob("*/stat")))
            return (ticks(Path(f"/proc/{pid}/stat")) - living) / os.sysconf("SC_CLK_TCK")
        except OSError:  # one ended just now
            continue


def fill_yesterday(path: Path) -> dict[str, dict[str, object]]:
    """Return what to ask about."""
    histories.START_S = int(time.time()) // 60 * 60 - 86400
    histories.fill(path, 1, 2280, busy=114, signals_a_minute=209)
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        query = "SELECT name, center_hz, bandwidth_hz FROM channels"
        channel = dict(db.execute(query).fetchone())
    return {"channel": channel, "emitter": {"center_hz": 432.726e6, "bandwidth_hz": 8e3}}


def measure_browser(page, pid: int) -> None:
    tools, sizes = page.context.new_cdp_session(page), {}
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def seconds():
        now = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        return np.array([now["TaskDuration"], now["ScriptDuration"], answering_s(pid)])

    def note(response):
        size = int(response.headers["content-length"])
        sizes.setdefault(urlsplit(response.url).path, []).append(size)

    page.wait_for_timeout(1000 * WATCH_S)  # until the waterfall is full
    page.on("response", note)
    before = seconds()
    page.wait_for_timeout(1000 * WATCH_S)
    browser, script, daemon = (seconds() - before) / WATCH_S
    page.remove_listener("response", note)
    print(f"Watching: browser {browser:.1%} of a core, script {script:.1%}; daemon {daemon:.1%}")
    for path, each in sorted(sizes.items()):
        print(f"  {path}: {np.mean(each) / 1e3:.1f} kB, {sum(each) / 1e3 / WATCH_S:.0f} kB/s")

    page.locator("#plots").press("+")
    before = seconds()
    page.evaluate(DRAG, FRAMES)
    frame_ms, script_ms, _ = 1e3 * (seconds() - before) / FRAMES
    print(f"Panning over half of the scan: {frame_ms:.1f} ms a frame, script {script_ms:.1f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subjects = fill_yesterday(Path(folder, "history.sqlite"))
        with running(Path(folder), CONFIG, kinds=["status"]) as daemon:
            daemon.wait_for(lambda m: isinstance(m, Status) and m.scan and m.scan.passes)
            pid = daemon.process.pid
            with chromium() as browser, visit(browser, daemon.url) as page:
                measure_browser(page, pid)
            for name, query in subjects.items():
                before_s = answering_s(pid)
                for _ in range(20):
                    assert "notice" not in daemon.get(f"/past.json?{urlencode(query)}")[1]
                print(f"One {name}'s past: {50 * (answering_s(pid) - before_s):.0f} ms")
            before_s = answering_s(pid)
            for _ in range(5):
                time.sleep(15)  # until the last list has expired
                assert "notice" not in daemon.get("/emitters.json")[1]
            print(f"The list of emitters: {200 * (answering_s(pid) - before_s):.0f} ms")
            print(f"Samples dropped: {daemon.metric('sensord_input_dropped_samples_total'):.0f}")


if __name__ == "__main__":
    main()
