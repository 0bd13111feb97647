"""The receiver's own noise in each channel: learning it, and measuring windows against it.

The noise covariance of channel c at time t is modelled as

    R(c, t) = exp(level(t)) N(c)

with one level for all the channels of a filter bank. ``band`` measures that level in each window,
``drift`` follows it, and ``jumps`` explains its jumps. ``shape`` learns N and its spectrum,
``scatter`` how unsteady the power is, and ``gate`` which windows may be learnt from. ``tracker``
takes each window through them all. ``start`` and ``review`` settle, with a survey of the band, what
a channel's own past cannot; ``warm_up`` and ``coherence`` serve them.

The background listens to no detector, so every detector sees the same input, and none can talk it
into believing a mistake.
"""

from sensord.noise.background.background import Background, LearntNoise

__all__ = ["Background", "LearntNoise"]
