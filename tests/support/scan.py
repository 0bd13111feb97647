"""A scan of a simulated band, through the sensor that the daemon runs."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from sensord.channels.occupancy import Occupancy
from sensord.config.scan import ScanConfig
from sensord.config.settings import Config
from sensord.errors import EndOfStream
from sensord.frames import IQBlock
from sensord.sensor import Sensor
from sensord.sim import TEST_RECEIVER, Emitter, Simulator, Spur
from sensord.sources.reading import read_blocks
from sensord_drivers.sim import SimSettings

CENTER_HZ = 440e6


def faulty_receiver(rate_hz):
    """The test receiver with 8 bits, a passband, an image, and spurs of up to 0 dB."""
    levels_db = {0.13: 0, -0.218: -10, -0.042: -25, 0.29: -31}
    spurs = tuple(Spur(offset_hz=at * rate_hz, level_db=db) for at, db in levels_db.items())
    return replace(TEST_RECEIVER, passband=0.85, image_db=-30, bits=8, noise_dbfs=-28, spurs=spurs)


def emitter(center_hz, width_hz, snr_db, waveform="qpsk-rrc", fill=0.5, **more):
    """It takes ``fill`` of a channel of this width, in which it has this SNR."""
    return Emitter(
        offset_hz=center_hz - CENTER_HZ,
        bandwidth_hz=fill * width_hz,
        noise_bandwidth_hz=width_hz,
        snr_db=snr_db,
        waveform=waveform,
        **more,
    )


class LateRadio:
    """A radio that obeys a retune ``late_s`` late, and sends the old tuning's samples meanwhile.

    It does not wait for the clock, and its sample index is that of its scene.
    """

    BLOCK = 16384
    report = None

    def __init__(self, scene, seconds, late_s=0.1):
        self.info, self._simulator = scene.info, Simulator(scene)
        self._end, self._late = (round(s * scene.sample_rate_hz) for s in (seconds, late_s))
        self._pending = []

    def open(self):
        return self

    def tune(self, tuning):
        self._pending.append((self._simulator.position + self._late, tuning.center_hz))

    def read(self, timeout_s):
        first = self._simulator.position
        if first >= self._end:
            raise EndOfStream
        while self._pending and self._pending[0][0] <= first:
            self._simulator.tune(self._pending.pop(0)[1])
        count = min([self.BLOCK, self._end - first, *(due - first for due, _ in self._pending)])
        return IQBlock(self._simulator.read(count), first)

    def close(self):
        pass


def configured(emitters=(), channels=(), rate_hz=600e3, signals=None, scan=None, **source):
    usual = {"antennas": 1, "receiver": faulty_receiver(rate_hz), "paced": False}
    settings = SimSettings(
        center_hz=CENTER_HZ,
        sample_rate_hz=rate_hz,
        emitters=tuple(emitters),
        band_hz=(0, 1e10),
        **usual | source,
    )
    scan = scan or ScanConfig()
    return Config("scan", "sim", settings, channels=tuple(channels), scan=scan, signals=signals)


@dataclass
class Scanned:
    sensor: Sensor
    findings: list

    @property
    def scanner(self):
        return self.sensor.scanner

    @property
    def batches(self):
        return [batch for part in self.findings for batch in part.decisions]

    def ended(self, kind="events"):
        return [x for part in self.findings for x in getattr(part, kind) if x.kind == "end"]

    def occupancy(self, after_s=0.0):
        first = round(after_s * self.sensor.info.sample_rate_hz)
        sums = Occupancy(len(self.sensor.channels), first)
        for batch in self.batches:
            sums.add(batch)
        observed, occupied = sums.sums()
        return occupied / np.where(observed, observed, np.nan)


def blocks_of(config, seconds):
    with closing(config.open_source()) as source:
        yield source.info
        for block in read_blocks(source):
            if block.first_sample > seconds * source.info.sample_rate_hz:
                return
            yield block


def scanned(config, seconds):
    return analysed(config, blocks_of(config, seconds))


def analysed(config, stream):
    """``stream`` gives its info, and then its blocks."""
    sensor = Sensor(next(stream := iter(stream)), config)
    return Scanned(sensor, [*map(sensor.push, stream), sensor.pause()])
