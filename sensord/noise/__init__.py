"""The one model of a tuning's noise, R(t, f) = level(t) N(f), as ``docs/detection.md`` states it.

``model`` takes samples of the stream, and a ``survey`` of each gives N(f), its error, and what
stands on it. Readers take N from there, then sharpen it and follow the level in their own quiet
time: ``background`` in the channels, over which ``outlook`` integrates it, and ``bins`` in the
spectrogram. Neither feeds back, so channels do not depend on whether signals are sought.
"""

from sensord.noise.model import NoiseModel, survey_samples
from sensord.noise.survey import Survey

__all__ = ["NoiseModel", "Survey", "survey_samples"]
