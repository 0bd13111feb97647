"""A polyphase bank with notches in a few of its channels.

What a channel hears past its border folds into it, so a notch at its own rate would take out a
second band. The notched channels are therefore also formed half a sample earlier, and filtered at
twice their rate. With x[t] the channel, and g the notch's taps, half a sample apart,

    y[n] = Σ g[j] x[n + S/2 - j/2],    j = -S ... S

The other channels are only delayed by S/2.
"""

from collections.abc import Sequence

import numpy as np

from sensord.dsp.channelizer.bank import Bank
from sensord.dsp.channelizer.branch_dft import Row, add_rows, load_row
from sensord.dsp.channelizer.delay_line import DelayLine
from sensord.dsp.channelizer.filters import (
    SPAN,
    Ranges,
    channel_response,
    notch_span,
    notch_taps,
    response,
)
from sensord.dsp.channelizer.polyphase import PolyphaseBank, Words
from sensord.frames import Channel, Floats, Samples, StreamInfo
from sensord.jit import inline, noalloc_kernel
from sensord.jit.simd import LANES, interleave, splat, store, unzip

_MOST_TAPS_PER_INPUT = 32
"""Over all notched channels. Beyond this, fast convolution is cheaper."""


class NotchedBank(Bank):
    """``notches`` are as for `FastConvolutionBank`, which gives the same samples."""

    _count: int
    """The samples that the bank without notches has given since a `reset`."""

    def __init__(
        self, info: StreamInfo, channels: tuple[Channel, ...], notches: Sequence[Ranges | None]
    ) -> None:
        self._unnotched, self._span = PolyphaseBank(info, channels), notch_span(channels[0].window)
        super().__init__(info, channels, self._unnotched.decimation, SPAN + self._span)
        self._off = np.flatnonzero([ranges is None for ranges in notches])
        self._rows = np.flatnonzero([bool(ranges) for ranges in notches])
        self._early = PolyphaseBank(info, tuple(channels[row] for row in self._rows))
        self._lead = np.zeros((info.antennas, int(self.decimation) // 2), np.complex64)

        rate_hz, frequency = info.sample_rate_hz / self.decimation, np.arange(-2048, 2048) / 2048
        taps = np.array(
            [notch_taps(np.divide(r, rate_hz), self._span, 2) for r in filter(None, notches)]
        )
        for row, own in zip(self._rows.tolist(), taps, strict=True):
            gain = channel_response(frequency) * response(own, frequency, 2)
            self._set_noise(row, frequency, gain)
        # The lead has turned the early bank's mixer by half a channel sample.
        unturn = np.exp(1j * np.pi * self._early.centers * self.decimation)[:, np.newaxis]
        self._taps = taps[:, ::-2].astype(np.complex64), (taps[:, -2::-2] * unturn).astype("c8")
        self._on_time, self._between = (DelayLine(len(taps), info.antennas) for _ in range(2))
        self._delayed = np.zeros((len(channels), info.antennas, self._span // 2), np.uint64)
        self.reset()

    @staticmethod
    def suits(
        info: StreamInfo, channels: tuple[Channel, ...], notches: Sequence[Ranges | None]
    ) -> bool:
        branches = round(info.sample_rate_hz / channels[0].bandwidth_hz)
        taps = sum(map(bool, notches)) * notch_span(channels[0].window)
        cheap = 0 < taps <= _MOST_TAPS_PER_INPUT * branches
        return cheap and branches % 2 == 0 and PolyphaseBank.suits(info, channels)

    def process(self, samples: Samples) -> Samples:
        return self._filter(self._unnotched.process(samples), self._early.process(samples))

    def outputs_after(self, inputs: int) -> int:
        return max(0, self._unnotched.outputs_after(inputs) - self._span)

    def flush(self) -> Samples:
        return self._filter(self._unnotched.flush(), self._early.flush())

    def reset(self) -> None:
        self._unnotched.reset()
        self._early.reset()
        self._early.process(self._lead)
        for backlog in self._on_time, self._between:
            backlog.size = 0
            backlog.append(np.zeros((len(self._rows), self._antennas, self._span), np.complex64))
        self._count = 0

    def _filter(self, samples: Samples, between: Samples) -> Samples:
        """Work in place. The first S samples only fill the filter."""
        count = samples.shape[2]
        self._on_time.append(samples[self._rows])
        self._between.append(between)
        notched = np.empty((len(self._rows), self._antennas, 2 * count + 4 * LANES), np.float32)
        held = self._on_time.room.view(np.float32), self._between.room.view(np.float32)
        _notch(*held, *self._taps, count, notched)
        _delay(samples.view(np.uint64), self._count, self._delayed)
        samples[self._rows], samples[self._off] = notched.view(np.complex64)[..., :count], np.nan
        self._on_time.drop(count)
        self._between.drop(count)
        filling, self._count = max(0, self._span - self._count), self._count + count
        return samples[..., filling:]


@noalloc_kernel
def _delay(samples: Words, first: int, rings: Words) -> None:
    """Swap the samples, the ``first`` of which has this index, with those of a ring before."""
    length = rings.shape[2]
    for channel in range(len(rings)):
        for antenna in range(rings.shape[1]):
            done = 0
            while done < samples.shape[2]:
                ring = rings[channel, antenna, (first + done) % length :]
                row = samples[channel, antenna, done : done + len(ring)]
                for n in range(len(row)):
                    row[n], ring[n] = ring[n], row[n]
                done += len(row)


@noalloc_kernel
def _notch(
    on_time: Floats, between: Floats, whole: Samples, halves: Samples, count: int, out: Floats
) -> None:
    """Four vectors of outputs at a time, so it reads and writes a little past ``count``."""
    for row in range(len(out)):
        for antenna in range(out.shape[1]):
            for at in range(0, 2 * count, 4 * LANES):
                zeros = splat(0), splat(0), splat(0), splat(0)
                sums = _convolve((zeros, zeros), whole[row], on_time[row, antenna, at:])
                real, imag = _convolve(sums, halves[row], between[row, antenna, at + 2 :])
                for k in (0, 2):
                    (a, b), (c, d) = unzip(real[k], real[k + 1]), unzip(imag[k], imag[k + 1])
                    early, late = interleave(a - d, b + c)
                    store(out[row, antenna], at + k * LANES, early)
                    store(out[row, antenna], at + (k + 1) * LANES, late)


@inline
def _convolve(sums: tuple[Row, Row], taps: Samples, values: Floats) -> tuple[Row, Row]:
    """Add the samples times the taps' real parts, and times their imaginary parts."""
    real, imag = sums
    for n in range(len(taps)):
        x = load_row(values, 2 * n)
        real = add_rows(real, splat(taps[n].real), x)
        imag = add_rows(imag, splat(taps[n].imag), x)
    return real, imag
