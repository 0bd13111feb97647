"""The background of one filter bank's channels, as the rest of sensord uses it."""

import math
from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from sensord.frames import BANDS, FIT, CovarianceFrames, Floats, Reals, Samples, WhitenedFrames
from sensord.noise import agc
from sensord.noise.background import drift as drifts
from sensord.noise.background import review, start
from sensord.noise.background.gate import HINDSIGHT, RECENT
from sensord.noise.background.memory import Memory
from sensord.noise.background.shape import NOISE
from sensord.noise.background.tracker import track
from sensord.noise.outlook import Outlook

_ASSIGNED_SAMPLES = 2000.0
"""What an assigned N is worth: its coherences are then out by 0.02, as a receiver's own may be."""


class Background:
    """Call `start` or `calibrate` first. Until then only unusable windows may be whitened.

    Windows begin ``hop_s`` apart, and it takes ``stride`` of them to get past the end of one.
    """

    def __init__(
        self, channels: int, antennas: int, window: int, hop_s: float, stride: int = 1
    ) -> None:
        self.dimensions, self.stride = (channels, antennas, window), stride
        self.started = self._returning = False
        self._opening_level = 0.0
        self.outlook: Outlook | None = None
        """The latest that it was given."""
        self._memory = memory = Memory.allocate(channels, antennas)
        common, self._shapes = memory.common[0], memory.channels["noise"]
        common["stride"], common["window_s"] = stride, stride * hop_s
        common["drift"]["usual_slope"] = slope = drifts.usual_slope(stride * hop_s, channels)
        common["drift"]["slope_variance"] = slope**2
        for part in memory.common, memory.channels:
            part["gate"]["calm"], part["scatter"]["last"] = RECENT, np.nan
        common["band"]["sample_var"] = 1 / (window * antennas)
        self._shapes["window"], self._shapes["bands"] = window, 1
        self._first_floors = self._floors()

    def start(self, frames: CovarianceFrames, outlook: Outlook) -> None:
        """Learn from the warm-up's windows, which are then to be whitened like any others."""
        self._shapes["bands"], self._shapes["error"] = outlook.bands, outlook.error
        start.start(self._memory, *self._checked(frames, self.stride), outlook)
        agc.start(self._memory.common["agc"], outlook.loudness)
        self.started, self.outlook, self._first_floors = True, outlook, self._floors()

    def calibrate(self, matrices: Samples, bands: Floats, windows: NDArray[np.int64]) -> None:
        """Start from measured noise, the mean of so many windows."""
        memory, shapes = self._memory, self._shapes
        memory.stacks[:, NOISE], memory.common["drift"]["level_variance"] = matrices, drifts.LOST
        shapes["bands"], shapes["weight"], shapes["calibrated"] = bands, windows, True
        shapes["band_spread"] = shapes["coherence_spread"] = 1
        for part in memory.common, memory.channels:
            part["scatter"]["below_weight"] = part["scatter"]["change_weight"] = RECENT
        self.started, self._first_floors = True, self._floors()

    def whiten(self, frames: CovarianceFrames, distortion: Floats | None = None) -> WhitenedFrames:
        """Measure each window against the background as it stood before that window.

        ``distortion`` is ``(frame,)``: the most power that clipping can have put into a channel.
        """
        matrices, bands = self._checked(frames)
        distortion = np.zeros(len(matrices), np.float32) if distortion is None else distortion
        if distortion.shape != (len(matrices),):
            raise ValueError(f"expected the distortion of {len(matrices)} frames")
        if self._returning and len(matrices):
            self._find_level(matrices, bands, distortion)
        return _track(self._memory, matrices, bands, distortion)

    def come_back(self, rise: float) -> None:
        """The tuning has been away. The next windows will show the level before they are judged.

        ``rise`` is what the band's noise has gained since the last visit began, as a power ratio.
        """
        self._returning = self.started
        self._memory.common["drift"]["level"] = self._opening_level + math.log(rise)

    def _find_level(self, matrices: Samples, bands: Floats, distortion: Floats) -> None:
        """Smooth: a copy of the background runs through the windows backwards, to the first.

        So a burst at their start is measured against the noise after it, as well as any other is
        against the noise before it. Too few windows to learn from are taken several times.
        """
        self._returning, common = False, self._memory.common[0]
        common["stale"], turns = HINDSIGHT, -(-2 * RECENT * self.stride // len(matrices))
        common["drift"]["slope"] = common["drift"]["covariance"] = 0
        common["drift"]["slope_variance"] = common["drift"]["usual_slope"] ** 2
        copy = deepcopy(self._memory)
        copy.common["gate"]["calm"] = RECENT
        order = np.tile(np.arange(len(matrices))[::-1], turns)
        _track(copy, matrices[order], bands[order], distortion[order])
        found = copy.common[0]["drift"]
        common["drift"]["level"] = self._opening_level = float(found["level"])
        common["drift"]["level_variance"] = min(turns * found["level_variance"], drifts.LOST)

    def skip(self, seconds: float) -> None:
        """Allow for the drift in a gap."""
        common = self._memory.common[0]
        common["frames"], drift, windows = 0, common["drift"], seconds / common["window_s"]
        growth = drifts.WALK**2 * windows + (drift["usual_slope"] * windows) ** 2
        drift["level_variance"] = min(drift["level_variance"] + growth, drifts.LOST)

    def review_in_s(self) -> float:
        """How soon a channel may need a `review`."""
        return float(review.time_left_s(self._memory).min())

    def review(self, outlook: Outlook, within_s: float) -> review.Rise | None:
        """Review the channels that would need it so soon."""
        self.outlook = outlook
        return review.review(self._memory, outlook, within_s)

    def noise(self) -> list[tuple[NDArray[np.complex128], float, float]]:
        """For each channel: N, the samples that it is worth, and their colour."""
        shapes = self._shapes
        matrices, learnt = self._memory.stacks[:, NOISE].astype(complex), shapes["weight"].clip(1)
        samples = np.where(shapes["assigned"], _ASSIGNED_SAMPLES, learnt * shapes["window"])
        return list(zip(matrices, samples.tolist(), shapes["colour"].clip(1).tolist(), strict=True))

    def compile(self) -> None:
        channels, antennas, _ = self.dimensions
        matrices = np.zeros((0, channels, antennas, antennas), np.complex64)
        bands, memory = np.zeros((0, channels, BANDS), np.float32), self._memory
        start.learn_windows(memory, matrices, bands, np.zeros(0), np.zeros((0, channels), bool))

    @property
    def live(self) -> NDArray[np.int64]:
        """For each channel, a bit mask of the antennas in use; 0 before the first good window."""
        return self._shapes["live"]

    @property
    def rise_db(self) -> float:
        """Of the floor since the start, in the median channel."""
        rises = self._floors() - self._first_floors
        rises = rises[np.isfinite(rises)]
        return 10 / math.log(10) * float(np.median(rises)) if len(rises) else 0.0

    def _floors(self) -> Reals:
        """Log power, or NaN where it has not been measured."""
        memory = self._memory
        power = np.diagonal(memory.stacks[:, NOISE], axis1=1, axis2=2).real.max(axis=1)
        power = np.where((power > 0) & ~self._shapes["assigned"], power, np.nan)
        return np.asarray(np.log(power) + memory.common["drift"]["level"])

    def _checked(self, frames: CovarianceFrames, step: int = 1) -> tuple[Samples, Floats]:
        matrices = np.ascontiguousarray(frames.matrices[::step])
        bands = np.ascontiguousarray(frames.bands[::step])
        channels, antennas, _ = self.dimensions
        expected = (len(matrices), channels, antennas, antennas), (len(matrices), channels, BANDS)
        if (matrices.shape, bands.shape) != expected:
            raise ValueError(f"expected shapes {expected}, not {matrices.shape, bands.shape}")
        return matrices, bands


def _track(memory: Memory, matrices: Samples, bands: Floats, distortion: Floats) -> WhitenedFrames:
    out = np.zeros_like(matrices), np.zeros_like(bands), np.zeros(bands.shape[:2], FIT)
    track(memory, (matrices, bands, distortion), out)
    return WhitenedFrames(*out)
