"""All that the background remembers of one filter bank."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.frames import BANDS, Floats, Samples
from sensord.jit.records import Records, records
from sensord.noise.agc import Agc
from sensord.noise.background import shape as shapes
from sensord.noise.background.band import Band, ChannelLevel
from sensord.noise.background.drift import Drift
from sensord.noise.background.gate import RECENT, Gate
from sensord.noise.background.jumps import Jumps
from sensord.noise.background.scatter import Scatter
from sensord.noise.background.shape import Shape


class ChannelState:
    reading: ChannelLevel
    noise: Shape
    scatter: Scatter
    gate: Gate
    faint: bool
    """The latest survey found a weak signal in it, whose changes would pass for the noise's."""
    replaced: bool
    """The background has just been replaced, so the next window is not judged."""
    # The recent windows, by `Common.windows` modulo RECENT.
    live: Annotated[NDArray[np.int64], "i8", RECENT]
    levels: Annotated[NDArray[np.float64], "f8", RECENT]
    coherences: Annotated[NDArray[np.float64], "f8", RECENT]
    bands: Annotated[Floats, "f4", (RECENT, BANDS)]


class Common:
    band: Band
    drift: Drift
    jumps: Jumps
    agc: Agc
    scatter: Scatter
    gate: Gate
    stride: int
    """Of so many overlapping windows, one is learnt from."""
    window_s: float
    """From one of those to the next."""
    windows: int
    """How many of those there have been."""
    frames: int
    stale: int
    """For so many more windows, those that are learnt from predate the present level."""
    levels: Annotated[NDArray[np.float64], "f8", RECENT]
    """The band's, in the recent windows."""
    # The band's level in the present window.
    kind: int
    """How `jumps` explains it."""
    sigmas: float
    """Over the floor."""
    floor_var: float
    wander: float


class Memory(NamedTuple):
    common: Records
    channels: Records
    stacks: Samples
    """``(channel, shape.MATRICES, antenna, antenna)``."""
    recent: Samples
    """``(channel, RECENT, antenna, antenna)``, as they came."""

    @classmethod
    def allocate(cls, channels: int, antennas: int) -> "Memory":
        stacks, recent = (
            np.zeros((channels, count, antennas, antennas), np.complex64)
            for count in (shapes.MATRICES, RECENT)
        )
        return cls(records(Common), records(ChannelState, channels), stacks, recent)
