"""A fast-convolution filter bank, for channels of any centre and width and for notches.

Overlapping frames of the input are transformed once. Each channel weights the bins around its
centre, folds them to its own rate and transforms back (overlap-save). Frames lie at fixed places
in the stream, so the result does not depend on how the input was cut.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from sensord.dsp.channelizer.bank import Bank
from sensord.dsp.channelizer.delay_line import DelayLine
from sensord.dsp.channelizer.filters import (
    SPAN,
    Ranges,
    channel_response,
    notch_span,
    notch_taps,
    response,
)
from sensord.frames import Channel, Samples, StreamInfo
from sensord.jit import vector_kernel

_BATCH_SAMPLES = 1 << 15
_RATE_TOLERANCE = 1e-3


class FastConvolutionBank(Bank):
    """Channels of one width. ``notches`` are each channel's ranges, in hertz from its centre.

    A channel whose notches are None is switched off: its samples are NaN.
    """

    def __init__(
        self, info: StreamInfo, channels: tuple[Channel, ...], notches: Sequence[Ranges | None]
    ) -> None:
        inputs, outputs = _choose_fraction(info.sample_rate_hz / channels[0].bandwidth_hz)
        whole_band = inputs == outputs
        longer = notch_span(channels[0].window) if any(notches) else 0
        span = longer + (1 if whole_band else SPAN)
        super().__init__(info, channels, inputs / outputs, span)
        self._span = span
        # Frames and their overlap are whole periods of the two rates. A frame is also a delay,
        # so it is only long enough for two thirds of it to be kept.
        overlap = math.ceil((span - 1) / outputs)
        periods = scipy.fft.next_fast_len(max(3 * overlap, math.ceil(96 / outputs)), real=True)
        self._frame, self._step = periods * inputs, (periods - overlap) * inputs
        bins, self._kept = periods * outputs, (periods - overlap) * outputs

        # A channel reads two periods of its own rate, starting on a multiple of that period,
        # counted from the bin nearest to its centre.
        nearest = np.rint(self.centers * self._frame).astype(np.int64)
        residue = self.centers * self._frame - nearest
        self._first_bins = (nearest - bins) % self._frame
        frequency = (np.arange(-bins, bins) - residue[:, np.newaxis]) / bins
        if whole_band:
            gain = ((frequency >= -0.5) & (frequency < 0.5)).astype(np.float64)
        else:
            gain = channel_response(frequency)
        rate_hz = info.sample_rate_hz / self.decimation
        for index, ranges in enumerate(notches):
            if ranges:
                per_sample = 1 if whole_band else 2
                taps = notch_taps(np.divide(ranges, rate_hz), longer, per_sample)
                gain[index] *= response(taps, frequency[index], per_sample)
                self._set_noise(index, frequency[index], gain[index])
            elif ranges is None:
                gain[index] = np.nan
        turn = 2j * np.pi * (span / 2 - 0.5 / self.decimation) / bins
        advance = np.outer(np.exp(-turn * residue), np.exp(turn * np.arange(-bins, bins)))
        self._weights = (gain * advance).astype(np.complex64)
        self._weights /= self._frame
        ramp = -np.outer(residue, np.arange(self._kept)) / bins
        self._ramps = np.exp(2j * np.pi * ramp).astype(np.complex64)
        self._backlog = DelayLine(info.antennas)
        self._phases = np.zeros(len(channels))

    def process(self, samples: Samples) -> Samples:
        backlog, frame, step, kept = self._backlog, self._frame, self._step, self._kept
        backlog.append(samples)
        frames = max(0, (backlog.size - frame) // step + 1)
        out = np.empty((len(self.channels), self._antennas, frames * kept), np.complex64)
        if not frames:
            return out
        framed = np.lib.stride_tricks.sliding_window_view(backlog.samples, frame, axis=1)[:, ::step]
        # SciPy transforms four rows at once in one vector.
        batch = 4 * max(1, _BATCH_SAMPLES // (4 * frame * self._antennas))
        for first in range(0, frames, batch):
            spectra = scipy.fft.fft(framed[:, first : first + batch])
            shape = (len(self.channels), *spectra.shape[:2], self._weights.shape[1] // 2)
            folded = np.empty(shape, np.complex64)
            _fold(spectra, self._first_bins, self._weights, folded)
            folded = scipy.fft.ifft(folded, norm="forward", overwrite_x=True)
            _join(folded, self._ramps, self.centers * step, self._phases, first * kept, out)
        backlog.drop(frames * step)
        return out

    def outputs_after(self, inputs: int) -> int:
        return int(max(0, (inputs - self._frame) // self._step + 1) * self._kept)

    def flush(self) -> Samples:
        count = max(0, int(self._backlog.size / self.decimation) - self._span + 1)
        padding = np.zeros((self._antennas, self._frame), np.complex64)
        return np.ascontiguousarray(self.process(padding)[:, :, :count])

    def reset(self) -> None:
        self._backlog.size = 0
        self._phases[:] = 0


def _choose_fraction(ratio: float) -> tuple[int, int]:
    """The simplest fraction near ``ratio`` whose terms make fast transforms."""
    fractions = [
        (inputs, outputs)
        for outputs in filter(_is_fast, range(1, 65))
        for inputs in (round(outputs * ratio), scipy.fft.next_fast_len(round(outputs * ratio)))
        if _is_fast(inputs)
    ]
    return min(fractions, key=lambda f: max(abs(f[0] / f[1] / ratio - 1), _RATE_TOLERANCE))


def _is_fast(length: int) -> bool:
    """Whether ``length`` has no prime factor above 23."""
    return pow(2 * 3 * 5 * 7 * 11 * 13 * 17 * 19 * 23, 32, length) == 0


@vector_kernel
def _fold(spectra: Samples, first_bins: NDArray[np.int64], weights: Samples, out: Samples) -> None:
    """Weight two periods of bins for each channel, and add them."""
    channels, antennas, frames, bins = out.shape
    size = spectra.shape[2]
    out[:] = 0
    for channel in range(channels):
        for antenna in range(antennas):
            for frame in range(frames):
                done = 0
                while done < 2 * bins:
                    source, target = (first_bins[channel] + done) % size, done % bins
                    x, w = spectra[antenna, frame, source:], weights[channel, done:]
                    y = out[channel, antenna, frame, target:]
                    count = min(x.size, y.size)
                    for n in range(count):
                        y[n] += x[n] * w[n]
                    done += count


@vector_kernel
def _join(
    frames: Samples,
    ramps: Samples,
    turns_per_frame: NDArray[np.float64],
    phases: NDArray[np.float64],
    start: int,
    out: Samples,
) -> None:
    """Lay the frames' valid parts end to end, finishing the mix down to each channel's centre."""
    channels, kept = ramps.shape
    for channel in range(channels):
        for frame in range(frames.shape[2]):
            phasor = np.complex64(np.exp(-2j * np.pi * phases[channel]))
            phases[channel] = (phases[channel] + turns_per_frame[channel]) % 1
            for antenna in range(frames.shape[1]):
                x, y = (
                    frames[channel, antenna, frame],
                    out[channel, antenna, start + frame * kept :],
                )
                for n in range(kept):
                    y[n] = x[n] * ramps[channel, n] * phasor
