"""The conditioning stages, in order."""

import numpy as np

from sensord.dsp.conditioning.clicks import ClickCutter
from sensord.dsp.conditioning.clipping import ClipLog
from sensord.dsp.conditioning.flatline import Flatline
from sensord.dsp.conditioning.image import ImageCanceller
from sensord.frames import Samples


class Conditioner:
    """Samples come out in order and unshifted, but the last few hundred may wait for the next.

    Parameters
    ----------
    reach
        How many samples back `clipping` may be asked about.
    image
        Whether to cancel the mirror image. It lies in the same channel if there is only the band.
    """

    def __init__(self, antennas: int, reach: int, *, image: bool) -> None:
        self.clipping = ClipLog(antennas, reach)
        self._flatline, self._clicks = Flatline(antennas), ClickCutter(antennas)
        self._image = ImageCanceller(antennas) if image else None

    @property
    def peak(self) -> float:
        """No I or Q value of the last push was larger, those of dead antennas aside."""
        return self._clicks.peak

    def restart(self, first_sample: int) -> None:
        """The next samples begin at this index. Call `flush` first."""
        self._flatline.reset()
        self.clipping.restart(first_sample)

    def push(self, samples: Samples) -> Samples:
        """Take ``(antenna, sample)``, which is never changed in place."""
        samples = self._flatline.mark(np.ascontiguousarray(samples))
        cut = self._clicks.push(samples)
        self.clipping.add(samples, self.peak, self._flatline.step)
        return self._image.push(cut) if self._image else cut

    def flush(self) -> Samples:
        """Return the samples that were waiting."""
        samples = self._clicks.flush()
        if self._image:
            return np.hstack([self._image.push(samples), self._image.flush()])
        return samples
