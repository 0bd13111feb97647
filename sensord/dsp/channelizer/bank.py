"""What all filter banks share."""

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.channelizer.filters import REACH
from sensord.frames import Channel, Reals, Samples, StreamInfo

NOISE_LAGS = 8


class Bank:
    """Channels that share a rate, a window and a hop. This base passes the whole band through.

    Sample ``n`` of a channel is the input mixed down by the channel's centre (at phase 0 on the
    first sample since `reset`), filtered with unit gain, and read at input time
    ``offset + (n + 1/2) * decimation - 1/2``.
    """

    def __init__(
        self,
        info: StreamInfo,
        channels: tuple[Channel, ...],
        decimation: float = 1.0,
        span: int = 1,
    ) -> None:
        self.channels = channels
        self.decimation = decimation
        """Input samples per channel sample."""
        self.offset = (span - 1) * decimation / 2
        """Channel sample ``n`` stands for the input from ``offset + n * decimation``."""
        self.noise_lags: NDArray[np.complex128] = np.zeros((len(channels), NOISE_LAGS), complex)
        """``E[y[n+k] conj(y[n])]`` for white input noise, relative to a channel with no notch."""
        self.noise_lags[:, 0] = 1
        centers_hz = np.array([channel.center_hz for channel in channels])
        self.centers = (centers_hz - info.center_hz) / info.sample_rate_hz
        """In cycles per input sample."""
        dc = -self.centers * decimation
        self.dc_cycles: NDArray[np.float64] = np.where(abs(dc) < REACH, dc, np.nan)
        """Where the input's DC lands, in cycles per channel sample; NaN in the stop band."""
        self._antennas = info.antennas

    def process(self, samples: Samples) -> Samples:
        """Turn ``(antenna, n)`` into ``(channel, antenna, m)``, valid until the next call."""
        return samples[np.newaxis]

    def outputs_after(self, inputs: int) -> int:
        """How many channel samples `process` gives in all, for so many inputs from a `reset`."""
        return inputs

    def flush(self) -> Samples:
        """Return the channel samples still held back. Call `reset` before any more input."""
        return np.empty((len(self.channels), self._antennas, 0), np.complex64)

    def reset(self) -> None:
        """Forget all input."""

    def _set_noise(self, row: int, frequency: Reals, gain: Reals) -> None:
        """From a channel's gain at even steps over two of its widths."""
        turns = np.outer(frequency, np.arange(NOISE_LAGS))
        self.noise_lags[row] = gain**2 @ np.exp(2j * np.pi * turns) * (2 / len(frequency))
