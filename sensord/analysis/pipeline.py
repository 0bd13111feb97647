"""The way of one tuning's samples: what all analysers share, and then each of them."""

from collections.abc import Sequence

import numpy as np

from sensord.analysis.channels import ChannelAnalyser
from sensord.dsp.calibration import Calibration
from sensord.dsp.channelizer import make_banks
from sensord.dsp.flatline import Flatline
from sensord.dsp.frontend import FrontEnd
from sensord.errors import InputError
from sensord.frames import (
    MAX_ANTENNAS,
    Channel,
    ChannelGroup,
    Findings,
    IQBlock,
    Samples,
    StreamInfo,
)
from sensord.interfaces import Detector

MAX_MEMORY_BYTES = 1 << 30
MIN_SAMPLES_PER_ANTENNA = 4
"""In a shorter window the covariance matrix is close to singular."""


class Pipeline:
    """An `Analyser`: the same samples give the same findings, however they are cut into blocks.

    Parameters
    ----------
    ignore
        Absolute ``(low_hz, high_hz)`` ranges to notch out.
    min_snr_db
        Weaker signals are called idle.
    """

    def __init__(
        self,
        info: StreamInfo,
        channels: Sequence[Channel],
        detector: Detector,
        *,
        ignore: Sequence[tuple[float, float]] = (),
        min_snr_db: float | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        check_size(info.antennas, channels)
        if calibration:
            calibration.check(info, ignore)
        self.info, self.channels, self.detector = info, tuple(channels), detector
        self._flatline = Flatline(info.antennas)
        self._tuning = info.tuning
        self._banks = [
            ChannelAnalyser(
                FrontEnd(bank, info.antennas),
                ChannelGroup.of(bank.channels, channels),
                self._tuning,
                detector,
                min_snr_db,
                calibration,
            )
            for bank in make_banks(info, channels, ignore)
        ]
        self._position: int | None = None
        """The index that continues the stream; None before the first block and after a break."""

    def compile(self) -> None:
        """Load every kernel now, so that the first block is not held up. Call it before any."""
        self._flatline.mark(np.zeros((self.info.antennas, 0), np.complex64))
        for bank in self._banks:
            bank.compile()

    def push(self, block: IQBlock) -> Findings:
        samples = block.samples
        if samples.dtype != np.complex64 or samples.shape[:-1] != (self.info.antennas,):
            raise ValueError(
                f"expected complex64 of shape ({self.info.antennas}, n), "
                f"not {samples.dtype} of shape {samples.shape}"
            )
        findings = Findings(self._tuning) if block.first_sample == self._position else self.pause()
        self._position = block.end_sample
        samples = self._flatline.mark(np.ascontiguousarray(samples))
        if samples is not block.samples:
            block = IQBlock(samples, block.first_sample)
        for bank in self._banks:
            findings.extend(bank.push(block))
        return findings

    def pause(self) -> Findings:
        """The stream has ended or broken off. What was learnt of the noise is kept."""
        findings = Findings(self._tuning)
        if self._position is not None:
            self._position = None
            self._flatline.reset()
            for bank in self._banks:
                findings.extend(bank.pause())
        return findings

    @property
    def dead_antennas(self) -> tuple[int, ...]:
        """Those that are constant or not finite, and that every channel has stopped using."""
        live = int(np.bitwise_or.reduce(np.concatenate([bank.live for bank in self._banks])))
        return tuple(n for n in range(self.info.antennas) if live and not live >> n & 1)

    def covariance(self, channel: int) -> Samples | None:
        """The latest matrix of the channel at this index. Any thread may ask."""
        wanted = self.channels[channel]
        bank = next(bank for bank in self._banks if wanted in bank.group.channels)
        latest = bank.latest
        return None if latest is None else latest[bank.group.channels.index(wanted)]


def check_size(antennas: int, channels: Sequence[Channel]) -> None:
    """Refuse a stream that is past the limits, before anything is allocated."""
    if not 1 <= antennas <= MAX_ANTENNAS:
        raise InputError(f"the source has {antennas} antennas: sensord takes 1 to {MAX_ANTENNAS}")
    shortest, least = min(c.window for c in channels), MIN_SAMPLES_PER_ANTENNA * antennas
    if shortest < least:
        raise InputError(
            f"window = {shortest} is too short for {antennas} antennas: give {least} or more"
        )
    # Two windows of samples in the ring, and some twenty matrices for each overlapping window.
    size = sum(8 * antennas * (2 * c.window + 20 * antennas * c.window / c.hop) for c in channels)
    if size > MAX_MEMORY_BYTES:
        raise InputError(
            f"these channels and antennas would take {size / 2**30:.1f} GiB, "
            "and the limit is 1 GiB: use a shorter window, a longer hop or fewer channels"
        )
