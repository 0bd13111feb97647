"""A gain that recovers. An AGC turns the noise down under a loud signal, and up again after it.

The power cannot come back to more than that signal had. It comes back at once, or in a ramp with
no edge, whereas a transmitter that fills the band starts with an edge at a time of its own.
"""

import math

from sensord.jit import noalloc_kernel
from sensord.jit.records import Records

LOUD = 10 / 10 * math.log(10)
"""A signal of 10 dB may make a receiver turn its gain down."""

_HANG_S = 0.5
"""The longest that the usual settings of an AGC wait, or take for 1 dB."""
_PROGRESS = 1 / 10 * math.log(10)
"""That 1 dB."""
_RATE_PER_S = 100 / 10 * math.log(10)
"""Over one window, a faster ramp is as good as an edge."""
_EDGE_WINDOWS = 2
"""The end of a signal lies in one, and the next is the first without it."""


class Agc:
    """Levels are natural logs of power."""

    ducked: bool
    """The floor was measured under a loud signal, so its level without one is not known."""
    ceiling: float
    mark: float
    left_s: float
    """Until the gain is taken to have settled."""
    windows: int
    """Since that signal was on."""


def start(state: Records, power: float) -> None:
    """The floor has been surveyed under so much power, over the noise."""
    state[...] = 0
    if math.log(power) > LOUD:
        state["ducked"], state["left_s"], state["ceiling"] = True, _HANG_S, -math.inf


@noalloc_kernel
def note(agc: Agc, power: float, level: float, window_s: float) -> None:
    """Take a window with this ``power`` in all, in which the noise is at this ``level``."""
    if power - level > LOUD:
        # The window on its end holds only a part of it.
        agc.ceiling = max(power, agc.ceiling - _PROGRESS) if agc.left_s > 0 else power
        agc.mark, agc.left_s, agc.windows = level, _HANG_S + window_s, 0
    elif agc.left_s > 0 and level > agc.mark + _PROGRESS:
        agc.mark, agc.left_s = level, _HANG_S + window_s
    agc.left_s, agc.windows = agc.left_s - window_s, agc.windows + 1
    agc.ducked &= agc.left_s > 0


@noalloc_kernel
def highest_level(agc: Agc, level: float, slack: float, window_s: float) -> float:
    """That the gain can bring the noise to from this ``level``, which may be ``slack`` out."""
    if agc.left_s <= 0:
        return -math.inf
    ramp = min(level + slack + _RATE_PER_S * window_s, agc.ceiling + _PROGRESS)
    at_once = agc.ducked and agc.windows <= _EDGE_WINDOWS
    return max(ramp, agc.ceiling - LOUD / 2) if at_once else ramp
