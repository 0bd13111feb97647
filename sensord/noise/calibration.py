"""A background measured while the band was known to be quiet, and its file."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from sensord.dsp.channelizer import make_banks
from sensord.dsp.frontend import FrontEnd, PlacedFrames, conditioner_for
from sensord.errors import InputError
from sensord.frames import BANDS, Channel, Floats, IQBlock, Samples, StreamInfo
from sensord.tensorfile import Arrays, read_tensors, write_tensors
from sensord.units import format_hz

FORMAT_VERSION = 1
MIN_WINDOWS = 100
"""The noise's error then adds a hundredth to a window's variance."""

_MAX_BYTES = 1 << 28
"""Of the frames that are held while measuring: a quarter of a small host's memory."""
_BURST_SIGMAS, _MOST_BURSTS = 5, 0.1
"""Noise passes that once in 3 million windows. More bursts would shift the quantiles."""
_WIDEST_SPREAD = 0.5
"""Of log power: 2 dB, about as far as a dongle's noise hops."""

Ranges = Sequence[tuple[float, float]]


class Setup(msgspec.Struct, frozen=True):
    """What a calibration holds for. Channels are (centre, width) in hertz."""

    antennas: int
    sample_rate_hz: float
    center_hz: float
    gain_db: float | None
    ignore: list[tuple[float, float]]
    channels: list[tuple[float, float]]


@dataclass(frozen=True)
class Calibration:
    """Arrays have one row for each of ``setup.channels``."""

    setup: Setup
    matrices: Samples
    bands: Floats
    samples: NDArray[np.int64]
    """Of the channel, behind each mean."""
    name: str = "the calibration"

    @classmethod
    def measure(
        cls,
        info: StreamInfo,
        channels: Sequence[Channel],
        blocks: Iterable[IQBlock],
        ignore: Ranges = (),
    ) -> "Calibration":
        """Average the windows of a quiet stream, leaving out a stray burst."""
        apart = [Channel(c.name, c.center_hz, c.bandwidth_hz, c.window, c.window) for c in channels]
        ends = [FrontEnd(bank, info.antennas) for bank in make_banks(info, apart, ignore)]
        frames: list[list[PlacedFrames]] = [[] for _ in ends]
        conditioner, position, held = conditioner_for(ends), 0, 0
        for block in blocks:
            if block.first_sample != position:
                conditioner.flush()
                conditioner.restart(block.first_sample)
            samples = conditioner.push(block.samples)
            for end, kept in zip(ends, frames, strict=True):
                if block.first_sample != position:
                    end.restart(block.first_sample)
                kept.append(end.measure(samples))
                held += kept[-1].matrices.nbytes + kept[-1].bands.nbytes
            position = block.end_sample
            if held > _MAX_BYTES:
                break
        rows = [
            (channel, *_quiet_mean(channel, info.antennas, kept, column))
            for end, kept in zip(ends, frames, strict=True)
            for column, channel in enumerate(end.bank.channels)
        ]
        measured, matrices, bands, counts = zip(*rows, strict=True)
        places = [(channel.center_hz, channel.bandwidth_hz) for channel in measured]
        setup = Setup(
            info.antennas, info.sample_rate_hz, info.center_hz, info.gain_db, [*ignore], places
        )
        return cls(setup, np.array(matrices), np.array(bands), np.array(counts))

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        arrays, metadata = read_tensors(path, "calibration", FORMAT_VERSION)
        try:
            setup = msgspec.json.decode(metadata["setup"], type=Setup)
            rows, antennas = len(setup.channels), setup.antennas
            parts = arrays["matrices"].astype(np.float32).reshape(rows, antennas, 2 * antennas)
            bands = arrays["bands"].astype(np.float32).reshape(rows, BANDS)
            samples = arrays["samples"].astype(np.int64).reshape(rows)
        except (KeyError, ValueError, msgspec.MsgspecError) as error:
            raise InputError(f"{path} is damaged ({error}): run `sensord calibrate`") from None
        return cls(setup, parts.view(np.complex64), bands, samples, f"the calibration {path}")

    def save(self, path: Path) -> None:
        parts = self.matrices.view(np.float32)
        arrays: Arrays = {"matrices": parts, "bands": self.bands, "samples": self.samples}
        setup = msgspec.json.encode(self.setup).decode()
        write_tensors(path, "calibration", FORMAT_VERSION, arrays, {"setup": setup})

    def check(self, info: StreamInfo, ignore: Ranges) -> None:
        """Refuse a stream that this was not measured on. A gain that is not stated may be any."""
        for setting in ("antennas", "sample_rate_hz", "center_hz", "gain_db"):
            measured, given = getattr(self.setup, setting), getattr(info, setting)
            if None not in (measured, given) and not math.isclose(measured, given, rel_tol=1e-7):
                raise self._mismatch(f"{setting} = {measured:.10g}, not {given:.10g}")
        if sorted(self.setup.ignore) != sorted((low, high) for low, high in ignore):
            raise self._mismatch("other ignored ranges")

    def rows(self, channels: Sequence[Channel]) -> list[int]:
        """Where these channels are in the arrays."""
        rows = []
        for channel in channels:
            place = channel.center_hz, channel.bandwidth_hz
            error = abs(np.subtract(self.setup.channels, place)).max(axis=1)
            if error.min() > 1e-4 * channel.bandwidth_hz:
                raise self._mismatch(
                    f"other channels than {channel.name} "
                    f"({format_hz(place[0])}, {format_hz(place[1])} wide)"
                )
            rows.append(int(error.argmin()))
        return rows

    def _mismatch(self, reason: str) -> InputError:
        return InputError(
            f"{self.name} holds for {reason}: run `sensord calibrate` with the present settings"
        )


def _quiet_mean(
    channel: Channel, antennas: int, frames: list[PlacedFrames], column: int
) -> tuple[Samples, Floats, int]:
    nothing = np.empty((0, antennas, antennas), np.complex64)
    matrices = np.concatenate([nothing, *(part.matrices[:, column] for part in frames)])
    powers = np.diagonal(matrices, axis1=1, axis2=2).real
    usable = ((powers > 0) & (powers < np.inf)).all(axis=1)
    if usable.sum() < MIN_WINDOWS:
        raise InputError(
            f"channel {channel.name} has {usable.sum()} windows with every antenna live, and a "
            f"calibration needs {MIN_WINDOWS}: give it more samples, check the antennas, and "
            "leave out channels that are wholly ignored"
        )
    bands = np.concatenate([part.bands[:, column] for part in frames])[usable]
    matrices, level = matrices[usable], np.log(powers[usable].mean(axis=1))
    # Bursts only add power, so the lower quantiles show the noise's own spread.
    low, median = np.quantile(level, [0.16, 0.5])
    spread = max(median - low, (channel.window * antennas) ** -0.5)
    quiet = level < median + _BURST_SIGMAS * spread
    if spread > _WIDEST_SPREAD or quiet.mean() < 1 - _MOST_BURSTS:
        raise InputError(
            f"channel {channel.name} is not quiet: its power comes and goes. Terminate the "
            "antennas, or calibrate when nothing is on the air"
        )
    matrix = matrices[quiet].mean(axis=0, dtype=np.complex128).astype(np.complex64)
    spectrum = bands[quiet].mean(axis=0, dtype=np.float64).astype(np.float32)
    return matrix, spectrum, int(quiet.sum()) * channel.window
