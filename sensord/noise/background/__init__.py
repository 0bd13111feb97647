"""The noise model in the channels c of one filter bank: R(c, t) = exp(level(t)) N(c).

It listens to no detector, so all detectors see the same input, and none can teach it a mistake.
"""

from sensord.noise.background.background import Background

__all__ = ["Background"]
