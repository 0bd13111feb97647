"""A polyphase bank with notches in a few of its channels.

What a channel hears past its border folds into it, so a notch at its own rate would take out a
second band. The notched channels are therefore also formed half a sample earlier, and filtered at
twice their rate. With x[t] the channel, and g the notch's taps, half a sample apart,

    y[n] = Σ g[j] x[n + S/2 - j/2],    j = -S ... S

The other channels are only delayed by S/2.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.backlog import Backlog
from sensord.dsp.bank import Bank
from sensord.dsp.filters import SPAN, Ranges, channel_response, notch_span, notch_taps, response
from sensord.dsp.jit import step
from sensord.dsp.polyphase import PolyphaseBank
from sensord.frames import Channel, Floats, Samples, StreamInfo

_MOST_TAPS_PER_INPUT = 32
"""Over all notched channels. Beyond this, fast convolution is cheaper."""


class NotchedBank(Bank):
    """``notches`` are as for `FastConvolutionBank`, which gives the same samples."""

    def __init__(
        self, info: StreamInfo, channels: tuple[Channel, ...], notches: Sequence[Ranges | None]
    ) -> None:
        self._plain, self._span = PolyphaseBank(info, channels), notch_span(channels[0].window)
        super().__init__(info, channels, self._plain.decimation, SPAN + self._span)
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
        self._taps = _as_rows(taps[:, ::-2]), _as_rows(taps[:, -2::-2] * unturn)
        self._on_time = Backlog(len(channels), info.antennas)
        self._between = Backlog(len(self._rows), info.antennas)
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
        return self._filter(self._plain.process(samples), self._early.process(samples))

    def outputs_after(self, inputs: int) -> int:
        return max(0, self._plain.outputs_after(inputs) - self._span)

    def flush(self) -> Samples:
        return self._filter(self._plain.flush(), self._early.flush())

    def reset(self) -> None:
        self._plain.reset()
        self._early.reset()
        self._early.process(self._lead)
        self._on_time.size = self._between.size = 0

    def _filter(self, on_time: Samples, between: Samples) -> Samples:
        self._on_time.append(on_time)
        self._between.append(between)
        count = max(0, self._on_time.size - self._span)
        out = self._on_time.room[..., self._span // 2 :][..., :count].copy()
        held = self._on_time.room.view(np.float32), self._between.room.view(np.float32)
        _notch(*held, *self._taps, self._rows, out)
        out[self._off] = np.nan
        self._on_time.drop(count)
        self._between.drop(count)
        return out


def _as_rows(taps: NDArray[np.complex128]) -> Floats:
    """``(channel, 2, value)``: with I and Q in turn, these give the product's two parts."""
    parts = np.stack([taps.conj(), 1j * taps.conj()], axis=1)
    return np.ascontiguousarray(parts, np.complex64).view(np.float32)


@step
def _notch(
    on_time: Floats,
    between: Floats,
    whole: Floats,
    halves: Floats,
    rows: NDArray[np.int64],
    out: Samples,
) -> None:
    for index, row in enumerate(rows):
        for antenna in range(out.shape[1]):
            for n in range(out.shape[2]):
                x, later = on_time[row, antenna, 2 * n :], between[index, antenna, 2 * (n + 1) :]
                out[row, antenna, n] = _dot(whole[index], x) + _dot(halves[index], later)


@step
def _dot(taps: Floats, values: Floats) -> complex:
    real = imag = np.float32(0)
    for n in range(taps.shape[1]):
        real += taps[0, n] * values[n]
        imag += taps[1, n] * values[n]
    return complex(real, imag)
