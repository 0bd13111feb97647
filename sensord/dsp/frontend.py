"""IQ to covariance frames, for the channels of one filter bank."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.bank import Bank
from sensord.dsp.conditioning import Conditioner
from sensord.dsp.covariance import LAGS_TO_BANDS
from sensord.dsp.ring import CovarianceRing
from sensord.dsp.survey import Outlook, Survey
from sensord.frames import CovarianceFrames, Floats, Samples


class FrontEnd:
    """A bank and its ring, and where their windows lie in the input."""

    def __init__(self, bank: Bank, antennas: int) -> None:
        self.bank = bank
        self.window, self.hop = bank.channels[0].window, bank.channels[0].hop
        self.antennas = antennas
        self._ring = CovarianceRing(antennas, self.window, self.hop, bank.dc_cycles)
        self._origin = self._frames = 0

    @property
    def passband(self) -> Floats:
        """``(channel, BANDS)``: the sub-band powers that white input gives."""
        lags = self.bank.noise_lags
        return np.asarray(1 + ((lags[:, 1:] / lags[:, :1]) @ LAGS_TO_BANDS.T).real, np.float32)

    def outlook(self, survey: Survey, ignore: Sequence[tuple[float, float]]) -> Outlook:
        """What a survey expects of these channels. ``ignore`` is in cycles per input sample."""
        outlook = survey.outlook(self.bank.centers, 1 / self.bank.decimation, ignore)
        bands = outlook.bands * self.passband
        return outlook._replace(
            power=outlook.power * self.bank.noise_lags[:, 0].real,
            bands=bands / bands.mean(axis=1, keepdims=True),
        )

    def restart(self, first_sample: int) -> None:
        """Forget all input. The next begins at this index."""
        self.bank.reset()
        self._ring.reset()
        self._origin, self._frames = first_sample, 0

    def push(self, samples: Samples) -> CovarianceFrames:
        return self._count(self._ring.push(self.bank.process(samples)))

    def flush(self) -> CovarianceFrames:
        """Return the windows that the bank still held back. Call `restart` before more input."""
        return self._count(self._ring.push(self.bank.flush()))

    def edges(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where the latest ``count`` windows start and end, in input samples."""
        bank = self.bank
        first = np.arange((self._frames - count) * self.hop, self._frames * self.hop, self.hop)
        if bank.decimation == 1 and not bank.offset:
            return first + self._origin, first + (self._origin + self.window)
        edges = (first + np.array([[0], [self.window]])) * bank.decimation + (bank.offset + 0.5)
        start, end = edges.astype(np.int64) + self._origin
        return start, end

    def _count(self, frames: CovarianceFrames) -> CovarianceFrames:
        self._frames += len(frames.matrices)
        return frames


def conditioner_for(fronts: Sequence[FrontEnd], search_reach: int = 0) -> Conditioner:
    """The one that comes before these, which all take the same stream.

    A search for signals takes it too, if one looks back ``search_reach`` samples.
    """
    banks = [front.bank for front in fronts]
    # A bank holds back less than a window and its filter's length, twice over.
    reach = max(4 * (f.window * f.bank.decimation + 2 * f.bank.offset) for f in fronts)
    image = search_reach > 0 or any(type(bank) is not Bank for bank in banks)
    return Conditioner(fronts[0].antennas, max(int(reach), search_reach), image=image)
