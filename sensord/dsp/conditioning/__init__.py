"""Taking out of the samples what the receiver put in, before any filter bank smears it."""

from sensord.dsp.conditioning.conditioner import Conditioner

__all__ = ["Conditioner"]
