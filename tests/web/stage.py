"""The page's server with made-up vitals, for what a daemon would take minutes to come to."""

import base64
import contextlib
import io
import json
import time

import numpy as np
from matplotlib.image import imread
from msgspec.structs import replace

from sensord.messages import AntennaStatus, ChannelStatus, SampleCounts, SourceStatus, Status
from sensord.sinks.http import HttpServer
from sensord.sinks.vitals import Vitals
from sensord.web import page
from sensord.web.journal import Journal
from tests.support.history import ORIGIN_NS, RADIO

LEFT = 42
"""The plots begin so many pixels into their canvases."""
NOISE = (0.02 * np.random.default_rng(0).standard_normal((1, 4096))).astype("f4").view("c8")


class _NeverStale(Vitals):
    updated_s = property(lambda _: time.monotonic(), lambda *_: None)


class Stage:
    """By default it is tuned as the histories of `tests.support.history` are."""

    def __init__(self, channels, history=None, clips=(), tuning=RADIO.tuning, **status):
        source = SourceStatus("rtlsdr", "streaming", "", "", False, tuning.center_hz)
        status = {
            "source": replace(source, sample_rate_hz=tuning.sample_rate_hz),
            "antennas": [AntennaStatus(-31.0, 0.0, False)],
            "samples": SampleCounts(read=1, classified=1),
            "channels": channels,
            "healthy": True,
            "summary": "classifying",
            **status,
        }
        self.vitals = _NeverStale(Status(1, "roof", 0, ORIGIN_NS, **status), samples=NOISE)
        self.journal = Journal()
        self.routes = page.routes(
            self.vitals, self.journal, history and (lambda: history), clips.__contains__
        )
        self.change()

    def change(self, **status):
        self.vitals.status = replace(self.vitals.status, **status)
        self.journal.status(self.vitals.status)

    def ask(self, path, **query):
        return json.loads(self.routes[path]({key: str(each) for key, each in query.items()}).body)

    @contextlib.contextmanager
    def served(self):
        with contextlib.closing(HttpServer("127.0.0.1", 0)) as server:
            server.routes = self.routes
            server.start()
            yield f"http://127.0.0.1:{server.server_address[1]}"


def idle(channel, share=0.0):
    place = channel.name, channel.center_hz, channel.bandwidth_hz
    return ChannelStatus(*place, "idle", observed_s=100.0, occupied_s=100 * share)


def column(page, table, number):
    return page.locator(f"#{table} td:nth-child({number})")


def waterfall(page):
    """``(colour, row, column)``, from 0 to 255."""
    png = page.locator("#waterfall").evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    return 255 * imread(io.BytesIO(base64.b64decode(png)))[:, LEFT:, :3].transpose(2, 0, 1)


def nothing_is_cut_off(page):
    """Nothing scrolls sideways, or is wider than its panel or its cell."""
    return page.evaluate(
        "[...document.querySelectorAll('html, section, .scroll, td')]"
        ".every(each => each.scrollWidth <= each.clientWidth + 1)"
    )
