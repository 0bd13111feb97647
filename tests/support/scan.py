"""A scan of a simulated band, through the sensor that the daemon runs."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from sensord.analysis.occupancy import Occupancy
from sensord.config.scan import ScanConfig
from sensord.config.settings import Config
from sensord.sensor import Sensor
from sensord.sim import TEST_RECEIVER, Emitter, Spur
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
