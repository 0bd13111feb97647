"""A daemon that scans, on a radio that obeys a retune late."""

import json
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks.rig import rig
from sensord.config.file import load_config
from sensord.messages import Status
from sensord.sim import Scene
from tests.support.daemon import running
from tests.support.radios.base import Band
from tests.support.scan import CENTER_HZ, LateRadio, faulty_receiver

RATE_HZ = 2_400_000
LATE_S = {"rtlsdr": 0.02, "rtl_tcp": 0.1, "soapy": 0.03}
"""The stand-ins for a Pluto and a KrakenSDR are late by the buffers that they queue."""
KINDS = "status", "event", "signal"


def scene_of(emitters, seed, rate_hz=RATE_HZ):
    place = {"sample_rate_hz": rate_hz, "center_hz": CENTER_HZ, "scanned": True}
    return Scene(emitters=tuple(emitters), receiver=faulty_receiver(rate_hz), seed=seed, **place)


def toml(table, **keys):
    return "\n".join([table, *(f"{key} = {json.dumps(value)}" for key, value in keys.items()), ""])


def raster(low_hz, spacing_hz, count, **keys):
    first = {"first_center_hz": low_hz + spacing_hz / 2, "spacing_hz": spacing_hz}
    return toml("[[channels]]", **first, count=count, **keys)


def config_of(text):
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        print(text, file=file, flush=True)
        return load_config(Path(file.name))


def plan_of(text):
    config = config_of(text)
    return config.scan_plan(config.describe_source())


def in_memory(text, rate_hz=RATE_HZ, late_s=0.1, **scan):
    """The configuration for `simulated`."""
    source = toml("[source]", driver="sim", sample_rate_hz=rate_hz)
    return source + toml("[scan]", settle_s=late_s, **scan) + text


def simulated(config, scene, seconds, late_s=0.1):
    """As fast as the daemon can go, until the status says that it has stopped."""
    return rig(partial(LateRadio, scene, seconds, late_s), config, kinds=KINDS)


def on_stand_in(radio, text, **scan):
    """The configuration for `in_real_time`. It has no ``center_hz``."""
    settings = {key: value for key, value in radio.settings.items() if key != "center_hz"}
    return toml("[source]", driver=radio.driver, **settings) + toml("[scan]", **scan) + text


@contextmanager
def in_real_time(config, radio, scene=None):
    """Through the driver, and the vendor's library or program."""
    device = getattr(radio, "dongle", radio)
    device.late.delay_s = LATE_S.get(radio.driver, 0)
    if scene:  # the stand-in has its own converter, and rounding twice would distort
        device.air = Band(replace(scene, receiver=replace(scene.receiver, bits=None)))
    config += toml("[history]", path="history.db")
    with (
        tempfile.TemporaryDirectory() as folder,
        radio.become("working"),
        running(Path(folder), config, env=radio.env, arguments=["--quiet"], kinds=KINDS) as daemon,
    ):
        daemon.history = Path(folder, "history.db")
        yield daemon


def status_when(daemon, holds):
    """However long that takes, as long as statuses come."""
    while not holds(status := daemon.wait_for(lambda message: isinstance(message, Status))):
        daemon.seen.pop()
        assert status.source.state != "stopped", status.summary
    return status


def after_passes(daemon, passes):
    return status_when(daemon, lambda status: status.scan and status.scan.passes >= passes)


def last_status(daemon):
    return status_when(daemon, lambda status: status.source.state == "stopped")
