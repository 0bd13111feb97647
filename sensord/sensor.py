"""Settings and a stream to findings. The daemon, the commands and the Python API all run this."""

import logging
from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sensord.bearings import AntennaArray, Locator
from sensord.bearings.alignment import load_references
from sensord.bearings.locator import UPDATE_S, Beacon
from sensord.config.keywords import Keywords
from sensord.config.options import warn_of_stray_ranges
from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import Channel, Findings, IQBlock, SteadyLine, StreamInfo
from sensord.interfaces import Detector
from sensord.jit.compiling import CacheWarmer, on_all_cores
from sensord.noise.calibration import Calibration
from sensord.overlap import overlapped, usable_cores
from sensord.pipeline import Pipeline
from sensord.plugins import DEFAULT_DETECTOR, load_detector
from sensord.scan.analysis import Judging, Scanner
from sensord.scan.tuning.stream import ScanInfo
from sensord.signals import SignalSearch
from sensord.sources.arrays import array_blocks, as_iq

log = logging.getLogger(__name__)


class Sensor:
    """Takes a stream a block at a time, and gives what each block settles.

    The findings do not depend on how the stream is cut. One thread at a time may use a sensor.

    Parameters
    ----------
    info, settings
        For code that has opened a source and loaded a configuration. They take the place of the
        next two entries.
    sample_rate_hz, center_hz, antennas, start_time_ns
        The stream. The rate is required; by default it has one antenna, 0 Hz and no date.
    config
        The path of a configuration. The options below go over it.
    channels, raster, preset
        A count of equal channels, or a list of dictionaries with the keys of ``[[channels]]``;
        ``"FIRST:SPACING:COUNT"``; a preset's name. By default the whole band is one channel.
    detector
        An installed detector's name, or a `Detector`, which brings its own ``false_alarm``.
    signals
        True to also find transmissions anywhere in the band, as ``[signals]`` does.
    false_alarm, window, hop, average, model, calibration, ignore
        As the keys of ``[detector]``.
    min_snr_db, min_level_dbfs, min_level_dbm
        Likewise. Weaker transmissions are left out.
    array
        A dictionary with the keys of ``[array]``, which gives each transmission a bearing.
    full_scale_dbm
        As the key of ``[site]``: what 0 dBFS is at the antenna socket.

    Raises
    ------
    InputError
        If an option is wrong, or does not suit the stream.

    Examples
    --------
    >>> sensor = Sensor(sample_rate_hz=2.4e6, center_hz=433.92e6, channels=16)
    >>> for iq in blocks:  # doctest: +SKIP
    ...     for event in sensor.push(iq).events:
    ...         print(event.channel.name, event.kind)
    >>> last = sensor.pause()
    """

    def __init__(
        self,
        info: StreamInfo | None = None,
        settings: Config | None = None,
        /,
        *,
        detector: str | Detector | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(info, StreamInfo | None):
            raise InputError("Sensor takes keywords, such as Sensor(sample_rate_hz=2.4e6)")
        own = detector if isinstance(detector, Detector) else None
        keywords = Keywords.read(options | {"detector": None if own else detector})
        self.info = info or keywords.stream()
        self.settings = keywords.settings(settings)
        if info is None:  # whoever opened a source has done this
            warn_of_stray_ranges(self.settings, self.info)
        self.detector = own or self.settings.detector.load()
        self.locator = self._locator(self.info)
        self.pipeline = self._build(self.info)
        """That of the present tuning, or a scan's, with what it has learnt of the receiver."""
        self.settings.check_clipped_channels(self.channels)
        self.origin_ns = self.info.start_time_ns or 0
        """The time of sample 0. A caller with a clock may correct it between blocks."""
        self.end_sample = 0
        """The index that continues the stream."""

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.pipeline.channels

    @property
    def scanner(self) -> Scanner | None:
        return self.pipeline if isinstance(self.pipeline, Scanner) else None

    @property
    def lines(self) -> tuple[SteadyLine, ...]:
        """The unmodulated lines in the latest survey of the band, whether spurs or signals."""
        return self.pipeline.lines

    def push(self, iq: ArrayLike | IQBlock, first_sample: int | None = None) -> Findings:
        """Take the next samples: any complex array, ``(sample,)`` or ``(antenna, sample)``.

        After samples were lost, ``first_sample`` is the index at which these begin.
        """
        if isinstance(iq, IQBlock):
            self.end_sample = iq.end_sample
            return self._stamp(self.pipeline.push(iq))
        array, antennas = as_iq(iq), self.info.antennas
        if len(array) != antennas:
            fix = "give iq.T" if array.shape[1] == antennas else f"give antennas={len(array)}"
            raise InputError(
                f"the samples have shape {array.shape}, and this sensor takes "
                f"({antennas}, sample): {fix}"
            )
        first = self.end_sample if first_sample is None else first_sample
        if first < self.end_sample or not isinstance(first, int | np.integer):
            raise InputError(
                f"first_sample = {first} must be an integer, and {self.end_sample} or more"
            )
        findings, *others = map(self.push, array_blocks(array, int(first)))
        for other in others:
            findings.extend(other)
        return findings

    def push_all(
        self, blocks: Iterable[IQBlock]
    ) -> Generator[tuple[IQBlock, Findings], None, None]:
        """Each block with its findings, from a source that can wait: it is read ahead.

        Close this to stop early. The stages run on two cores, but not in a scan or a search for
        signals: one stage then has most of the work, and too much state to move between them.
        """
        if isinstance(self.pipeline, Scanner) or self.settings.signals or usable_cores() == 1:
            yield from ((block, self.push(block)) for block in blocks)
            return
        blocks = iter(blocks)
        for block in islice(blocks, 1):  # any compiling is then on the thread that Ctrl-C reaches
            yield block, self.push(block)
        *earlier, last = self.pipeline.stages()
        results = overlapped(blocks, *earlier, lambda part: self._stamp(last(part)))
        with closing(results):
            for block, findings in results:
                self.end_sample = block.end_sample
                yield block, findings

    def pause(self) -> Findings:
        """The stream has ended or broken off: settle what is open. More blocks may follow."""
        findings = self._stamp(self.pipeline.pause())
        if self.locator:
            self.locator.restart()
        return findings

    def retune(self, info: StreamInfo) -> None:
        """Go on with this stream, after a `pause`. On the same tuning, what was learnt is kept."""
        if (info.antennas, info.tuning) != (self.info.antennas, self.info.tuning):
            self.locator = self._locator(info)
            self.pipeline, self.info = self._build(info), info
            self.compile()
            self.skip_to(self.end_sample)
        self.info = info

    def skip_to(self, sample: int) -> None:
        """After a `pause`: the time before this is accounted for, and is not reported as a gap."""
        if self.scanner:
            self.scanner.skip_to(sample)
        self.push(IQBlock(np.zeros((self.info.antennas, 0), np.complex64), sample))
        self.pause()

    def compile(self) -> None:
        """Load every kernel now, so that the first block is not held up. Call it before any."""
        with self.compiling():
            for warm_cache in self.cache_warmers():
                warm_cache()

    def compiling(self) -> AbstractContextManager[None]:
        """Within this, a kernel that the cache lacks has all of them compiled, on every core."""
        return on_all_cores(partial(_cache_warmers, self.info, self.settings))

    def cache_warmers(self) -> list[CacheWarmer]:
        return self.pipeline.cache_warmers() + ([self.locator.compile] if self.locator else [])

    def _build(self, info: StreamInfo) -> Pipeline | Scanner:
        table, least_dbfs = self.settings.detector, self.settings.min_level_dbfs
        if isinstance(info, ScanInfo):
            limits = table.ignore, table.min_snr_db, least_dbfs
            judging = Judging(info, self.detector, *limits, self._search(), self.locator)
            return Scanner(self.settings.scan_plan(info), judging)
        return Pipeline(
            info,
            self.settings.plan(info),
            self.detector,
            ignore=table.ignore,
            min_snr_db=table.min_snr_db,
            min_level_dbfs=least_dbfs,
            calibration=Calibration.load(table.calibration) if table.calibration else None,
            search=self._search(),
            locator=self.locator,
        )

    def _locator(self, info: StreamInfo) -> Locator | None:
        if (table := self.settings.array) is None:
            return None
        array = AntennaArray(table.positions(info.antennas), table.heading_deg, table.front_only)
        if info.center_hz <= 0:
            raise InputError("bearings need the frequency, and none is stated: give the centre")
        references = load_references(table.calibration, info.antennas) if table.calibration else ()
        beacons = [Beacon(beacon.center_hz, beacon.bearing_deg) for beacon in table.beacons]
        if not (repeats := self.settings.phase_repeats(info)):
            beacons *= not isinstance(info, ScanInfo)
            if not beacons:
                log.warning(
                    "there will be no bearings, as this radio's phases change with each start and "
                    "tuning: keep to one tuning, and name a transmitter in [[array.beacons]]"
                )
        return Locator(array, references, beacons, phase_repeats=repeats)

    def _search(self) -> SignalSearch | None:
        """The CM-LSTM judges signals, whichever detector judges the channels."""
        table, signals = self.settings.detector, self.settings.signals
        if signals is None:
            return None
        network = self.detector.name == DEFAULT_DETECTOR
        detector = self.detector if network else load_detector(DEFAULT_DETECTOR, table.false_alarm)
        return SignalSearch(
            detector, table.window, signals.max_per_s, UPDATE_S if self.locator else None
        )

    def _stamp(self, findings: Findings) -> Findings:
        if self.locator:
            self.locator.finish(findings)
        findings.detector, findings.origin_ns = self.detector.name, self.origin_ns
        findings.full_scale_dbm = self.settings.site.full_scale_dbm
        return findings


def _cache_warmers(info: StreamInfo, settings: Config) -> list[CacheWarmer]:
    return Sensor(info, settings).cache_warmers()
