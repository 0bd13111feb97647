"""A finite stream through a sensor, as fast as it can be read: an array, or a recording."""

import logging
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from sensord.config.keywords import Keywords
from sensord.config.options import warn_of_stray_ranges
from sensord.config.plans import OutsideBand, window_samples
from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import Findings, IQBlock, StreamInfo
from sensord.interfaces import Detector, Sink
from sensord.recording import is_pipe
from sensord.result import Collector, Result
from sensord.sensor import Sensor
from sensord.sources.arrays import array_blocks, as_iq
from sensord.sources.clock import SampleClock
from sensord.sources.reading import read_blocks
from sensord_drivers import replay

log = logging.getLogger(__name__)

_FEW_WINDOWS = 16
"""With fewer, the likely reason that none was judged is that the noise could not be learnt."""

Blocks = Callable[[], Iterable[IQBlock]]
"""Each call gives the same blocks, from the start."""


def detect(
    iq: ArrayLike | str | os.PathLike[str],
    *,
    detector: str | Detector | None = None,
    **options: Any,
) -> Result:
    """Find which channels are in use, and when each transmission starts and ends.

    Parameters
    ----------
    iq
        Any complex array, ``(sample,)`` or ``(antenna, sample)``, or the path of a recording.
    detector, **options
        Those of `Sensor`. An array needs ``sample_rate_hz``. For a recording, ``sample_rate_hz``,
        ``center_hz``, ``antennas``, ``start_time_ns`` and ``format`` go over what the file says.

    Raises
    ------
    InputError
        If the samples or an option are wrong, or if no window could be judged.

    Examples
    --------
    >>> result = detect(iq, sample_rate_hz=2.4e6, center_hz=433.92e6, channels=16)  # doctest: +SKIP
    >>> for event in result.events:  # doctest: +SKIP
    ...     print(event.channel, event.duration_s, event.snr_db)
    """
    keywords = Keywords.read(options)
    settings = keywords.settings()
    if isinstance(iq, str | os.PathLike):
        path = Path(iq).expanduser()
        title, (info, blocks) = path.name, _open_recording(path, settings, keywords)
    else:
        title, (info, blocks) = "", _open_array(iq, keywords)
    sensor = start_sensor(info, settings, " (no frequency is stated: give center_hz)", detector)
    collector = Collector()
    if not analyse(blocks(), sensor, [collector]):
        raise InputError(f"no window could be judged: {_why_unjudged(sensor)}")
    return Result(sensor, collector.findings, blocks, title)


def start_sensor(
    info: StreamInfo, settings: Config, untuned: str, detector: str | Detector | None = None
) -> Sensor:
    """``untuned`` is added to a complaint about frequencies, if the stream is at 0 Hz."""
    hint = untuned if info.center_hz == 0 else ""
    warn_of_stray_ranges(settings, info, hint)
    try:
        return Sensor(info, settings, detector=detector)
    except OutsideBand as error:
        raise InputError(f"{error}{hint}") from None


def analyse(blocks: Iterable[IQBlock], sensor: Sensor, sinks: Sequence[Sink]) -> bool:
    """Give the sinks a whole stream, and leave them open. Return whether any window was judged."""
    judged = False

    def deliver(findings: Findings) -> None:
        nonlocal judged
        judged = judged or any(batch.state.any() for batch in findings.decisions)
        for sink in sinks:
            sink.write(findings)

    for sink in sinks:
        sink.begin(sensor.info)
    timed = sensor.info.piped or sensor.info.live
    results = _as_they_come(blocks, sensor) if timed else sensor.push_all(blocks)
    with closing(results), nullcontext() if timed else sensor.compiling():
        for block, findings in results:
            for sink in sinks:
                sink.samples(block)
            deliver(findings)
    deliver(sensor.pause())
    if dead := ", ".join(map(str, sensor.pipeline.dead_antennas)):
        log.warning("constant or not finite at the end of the samples: antenna %s", dead)
    return judged


def _as_they_come(
    blocks: Iterable[IQBlock], sensor: Sensor
) -> Generator[tuple[IQBlock, Findings], None, None]:
    """As `Sensor.push_all`, for blocks that are dated by their arrival."""
    clock = SampleClock(sensor.info)
    for block in blocks:
        clock.observe(block.end_sample, time.monotonic())
        sensor.origin_ns = clock.origin_ns()
        yield block, sensor.push(block)


def _open_array(iq: ArrayLike, keywords: Keywords) -> tuple[StreamInfo, Blocks]:
    array = as_iq(iq)
    if not array.size:
        raise InputError(f"there are no samples: the array has shape {array.shape}")
    antennas, total = array.shape
    if keywords.antennas not in (None, antennas):
        raise InputError(
            f"antennas = {keywords.antennas}, but the samples have shape {array.shape}: "
            "give them as (antenna, sample)"
        )
    info = replace(keywords.stream(), antennas=antennas, total_samples=total)
    return info, partial(array_blocks, array)


def _open_recording(path: Path, settings: Config, keywords: Keywords) -> tuple[StreamInfo, Blocks]:
    if is_pipe(path):
        raise InputError(f"{path} is a pipe: read its samples, and push them to a sensord.Sensor")
    keys = "sample_rate_hz", "center_hz", "format", "antennas"
    given = {key: getattr(keywords, key) for key in keys}
    open_source = partial(replay.open_named, path.absolute(), settings, **given)

    def blocks() -> Iterator[IQBlock]:
        with closing(open_source()) as source:
            yield from read_blocks(source)

    with closing(open_source()) as source:
        info = source.info
    if keywords.start_time_ns is not None:
        info = replace(info, start_time_ns=keywords.start_time_ns)
    return info, blocks


def _why_unjudged(sensor: Sensor) -> str:
    window = min(window_samples(channel, sensor.info) for channel in sensor.channels)
    if sensor.end_sample < _FEW_WINDOWS * window:
        return (
            f"{sensor.end_sample:,} samples are too few for windows of {window:,.0f}. "
            "Give more samples, a smaller window or fewer channels"
        )
    return "the samples are constant, not finite, or scaled far from a full scale of 1.0"
