"""Every kernel that a configuration needs, loaded before the daemon is ready."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from sensord.config.array import ArrayConfig
from sensord.config.plans import ChannelSpec
from sensord.config.settings import Config, DetectorConfig
from sensord.daemon.tally import ChannelTally
from sensord.dsp.channelizer import plan_for_every_bank
from sensord.dsp.downconvert import downconvert
from sensord.dsp.levels import measure_levels
from sensord.dsp.repeats import RepeatGuard
from sensord.errors import InputError
from sensord.frames import Channel, ChannelGroup, DecisionBatch, StreamInfo
from sensord.history import visits
from sensord.jit.compiling import CacheWarmer, Progress, on_all_cores
from sensord.jit.decorators import loaded_kernels
from sensord.plugins import load_driver
from sensord.sensor import Sensor

log = logging.getLogger(__name__)


def load_kernels(
    config: Config,
    sensor: Sensor | None,
    report: Callable[[Progress], None] = lambda progress: None,
) -> None:
    """Compile those that the cache lacks. ``sensor`` is a new one, if the stream is known."""
    with on_all_cores(partial(_recipe, config, sensor.info if sensor else None), report):
        for warm_cache in _cache_warmers(config, sensor):
            warm_cache()


def _recipe(config: Config, expected: StreamInfo | None) -> list[CacheWarmer]:
    return _cache_warmers(config, Sensor(expected, config) if expected else None)


def _cache_warmers(config: Config, sensor: Sensor | None) -> list[CacheWarmer]:
    return [
        *(sensor.cache_warmers() if sensor else _blind_warmers(config)),
        partial(load_driver(config.driver).compile, config.source),
        partial(_warm_outputs, config),
    ]


def _blind_warmers(config: Config) -> list[CacheWarmer]:
    """Any stream serves while the real one is unknown. That may need any kind of filter bank."""
    config.detector.load()  # a wrong name or model must not wait for the radio
    info, detector = StreamInfo(2, 1e6, 1e8), DetectorConfig(name=config.detector.name)
    channels: tuple[ChannelSpec, ...] = ()
    if config.channels or config.detector.ignore or config.scan:
        plan, ignore = plan_for_every_bank(info, detector.window)
        channels = tuple(
            ChannelSpec(center_hz=c.center_hz, bandwidth_hz=c.bandwidth_hz, name=c.name)
            for c in plan
        )
        detector = DetectorConfig(name=detector.name, ignore=ignore)
    array = config.array and ArrayConfig("linear", spacing_m=1, beacons=config.array.beacons)
    blind = replace(config, detector=detector, channels=channels, array=array, clips=None)
    with suppress(InputError):  # a plug-in may refuse this stream, and yet take the real one
        return Sensor(info, blind).cache_warmers()
    return []


def _warm_outputs(config: Config) -> None:
    channels, samples = [Channel("", 0, 1)], np.zeros((1, 1), np.complex64)
    RepeatGuard().compile()
    measure_levels(samples)
    ChannelTally(channels).add(DecisionBatch.unknown(ChannelGroup.of(channels), 0, 0))
    if config.history.enabled:
        visits.compile_kernels()
    if config.clips and config.clips.narrow:
        downconvert([samples], 0.0, 2)


class LateKernels:
    """A kernel that is loaded after this was made has held up the samples: a warmer lacks it."""

    def __init__(self) -> None:
        self.excuse()

    def excuse(self) -> None:
        self._known = loaded_kernels()

    def report(self) -> None:
        known, self._known = self._known, loaded_kernels()
        for name in () if known is self._known else self._known - known:
            log.info("the kernel %s was loaded late, which may have cost samples", name)
